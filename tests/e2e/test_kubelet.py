import socket
import ssl

import pytest

from lab import kubelet
from lab.daemon import Daemon, save_settings
from lab.kubelet import NODE_IP
from lab.objects import Objects
from lab.plane import ControlPlane

pytestmark = pytest.mark.sandboxed
make = Objects()


def served_certificate(plane):
    """Return what the kubelet serves, if it verifies for the node's name against the cluster's CA."""
    context = ssl.create_default_context(cafile=plane.ca_file)
    try:
        with socket.create_connection((NODE_IP, 10250), 5) as plain:
            return context.wrap_socket(plain, server_hostname="worker-1").getpeercert()
    except OSError:
        return None


def run(plane, folder, settings):
    flags = ("--kubeconfig", plane.kubeconfig("approver"), "--config", save_settings(folder, settings))
    return Daemon(folder / "daemon.log", *flags)


def test_a_kubelet_joins_and_one_named_localhost_does_not(tmp_path):
    with ControlPlane() as plane, plane.signer(), run(plane, tmp_path, {}) as daemon:
        plane.api.add(make.machine("m", "worker-1", NODE_IP, phase="Provisioned"))
        with kubelet.running(plane, "worker-1", tmp_path / "worker-1") as worker:
            certificate = worker.wait_until(lambda: served_certificate(plane), "serving a certificate")
        assert dict(field for (field,) in certificate["subject"])["commonName"] == "system:node:worker-1"
        assert certificate["subjectAltName"] == (("DNS", "worker-1"), ("IP Address", NODE_IP))
        assert [line["kind"] for line in daemon.lines("decision", verdict="approve")] == ["bootstrap", "serving"]

        plane.api.add(make.machine("unnamed", "localhost", phase="Provisioned"))
        with kubelet.running(plane, "localhost", tmp_path / "localhost") as local:
            local.wait_until(lambda: len(daemon.lines("decision", verdict="deny", reason="Localhost")) >= 2, "a retry")
        assert [node["metadata"]["name"] for node in plane.api.items("/api/v1/nodes")] == ["worker-1"]
        assert [event["reason"] for event in plane.api.events()] == ["Localhost"]


def test_a_kubelet_with_no_machine_renews_by_its_current_certificate(tmp_path):
    # The kubelet renews at 70 to 90% of a lifetime that the signer backdates by 5 minutes, so within a minute.
    with ControlPlane() as plane, kubelet.running(plane, "worker-1", tmp_path / "worker-1") as worker:
        plane.signer("--cluster-signing-duration=90s")
        with run(plane, tmp_path, {"hosts": [{"name": "worker-1", "addresses": [NODE_IP]}]}):
            worker.wait_until(lambda: served_certificate(plane), "serving a certificate")
        with run(plane, tmp_path, {"kubeletCA": {"file": str(plane.ca_file)}}) as daemon:
            before = served_certificate(plane)["serialNumber"]
            assert daemon.logged("decision", verdict="approve", reason="CertificateRenewed")["node"] == "worker-1"
            worker.wait_until(lambda: served_certificate(plane)["serialNumber"] != before, "serving the new one")
