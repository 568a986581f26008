"""The worst workload clusters at once, beside a healthy one. The benchmark measures what they cost."""

import time

import pytest

from lab import clusters, objects, rubbish
from lab.daemon import Daemon, run_command, save_settings
from lab.objects import Objects
from lab.plane import ControlPlane

make = Objects()
REFUSALS = {
    "silent": "its name does not resolve",
    "aliases": "in a fleet it may have 2,000 entries",
    "names": "in a fleet it may have 2,000 entries",
    "huge-event": "a watch event is over 4 MiB",
    "endless": "over 50 pages that are not full",
    "unreadable": "over 1,000 requests cannot be read",
    "wide-nodes": "names and addresses take over 4 MB",
}


@pytest.mark.sandboxed
def test_each_is_refused_by_name_and_the_healthy_cluster_is_served(stack, tmp_path):
    stack.enter_context(rubbish.silent_resolver())
    plane = stack.enter_context(ControlPlane((*objects.MACHINE_CRDS, clusters.CRD)))
    servers = {name: stack.enter_context(rubbish.Rubbish(plane.folder, *how)) for name, how in rubbish.kinds().items()}
    addresses = {name: server.url for name, server in servers.items()} | {"silent": f"https://{rubbish.SILENT_NAME}"}
    for name, address in addresses.items():
        plane.api.add(clusters.secret("other", name, plane, server=address), clusters.cluster("other", name))
    settings = save_settings(tmp_path, {"hostsConfigMap": "kube-system/csr-approver-hosts"})
    flags = ("--kubeconfig", plane.kubeconfig("admin"), "--config", settings)
    daemon, started = stack.enter_context(Daemon(tmp_path / "log", "--fleet", *flags)).ready(), time.monotonic()

    def refusals(name):
        return [line["error"] for line in daemon.lines("source unavailable", workload_cluster=f"other/{name}")]

    for name, cause in REFUSALS.items():
        daemon.wait_until(lambda: any(cause in error for error in refusals(name)), f"refusing {name}")  # noqa: B023

    # Its name must be looked up too, while the silent one's lookups still hang.
    healthy = clusters.secret("other", "healthy", plane, server=f"https://localhost:{plane.port}")
    plane.api.add(healthy, clusters.cluster("other", "healthy"), *make.joined("w1")[:1])
    plane.api.add(make.machine("m", "w1", cluster="healthy", namespace="other"), csr := make.serving("w1", "w1"))
    assert daemon.decided(csr, "approve")["workload_cluster"] == "other/healthy"
    assert refusals("healthy") == []

    seconds = time.monotonic() - started
    assert 50 < servers["endless"].calls < 30 + 10 * seconds
    assert 100 <= len(daemon.lines("object set aside")) <= 101 + seconds / 30
    assert "Traceback" not in daemon.output()
    assert REFUSALS["names"] in run_command("hosts", "--cluster", "other/names", *flags).stderr
