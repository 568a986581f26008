"""The walkthrough's own commands, with real kubelets. All else that happens here is what the computers do."""

import re
import shutil
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import pytest
import yaml

from lab import alerts, kubeadm, kubelet, tools
from lab.deploy import chart_with_the_values_of, helm
from lab.kubelet import IPS, served_certificate
from lab.objects import Objects
from lab.plane import ControlPlane
from lab.processes import isolated_environment, wait_for
from lab.release import run_as_pod, wait_for_the_guard
from tests.world import ROOT

make = Objects()
NAMESPACE = "csr-approver"


class Operator:
    """Reads the page from top to bottom, and runs each block once."""

    def __init__(self, plane, folder):
        self.plane, self.folder, self.pod = plane, folder, ExitStack()
        sections = (ROOT / "docs/operations.md").read_text().split("\n## ")[1:]
        self.blocks = [(s.partition("\n")[0], b) for s in sections for b in re.findall(r"(?s)```sh\n(.*?)```", s)]
        programs = [Path(sys.executable).parent, tools.find("helm").parent, tools.find("kubectl").parent, "/usr/bin"]
        own = {"PATH": ":".join(map(str, programs)), "KUBECONFIG": str(plane.kubeconfig("admin")), "HOME": str(folder)}
        self.environment = isolated_environment() | own
        (folder / "deploy").symlink_to(ROOT / "deploy")

    def shell(self, command, status=0):
        flags = {"cwd": self.folder, "env": self.environment, "capture_output": True, "text": True, "input": "y\n"}
        done = subprocess.run(["bash", "-c", command], **flags)
        assert done.returncode == status, f"{command}\n{done.stdout}{done.stderr}"
        return done.stdout

    def follow(self, section):
        """Return what the block's last command prints."""
        heading, block = self.blocks.pop(0)
        assert heading == section
        for command in block.splitlines():
            printed = self.shell(command)
            if command.startswith("helm"):
                self.roll_the_pod()
        return printed

    def roll_the_pod(self):
        self.pod.close()
        (self.folder / "pod.log").unlink(missing_ok=True)
        self.daemon = self.pod.enter_context(run_as_pod(self.plane, NAMESPACE, self.folder))
        self.pod.callback(self.daemon.stop)
        self.daemon.ready().logged("became the leader")

    def next_step(self, node, reason):
        """Return the commands that `explain` names for a node that waits."""
        self.daemon.logged("decision", node=node, reason=reason)
        assert "CSRApproverNodeStuck" in alerts.would_fire(self.daemon.metrics(), self.folder)
        advice = self.shell(f"csr-approver explain node/{node}", status=1)
        assert len(advice.splitlines()) <= 4
        return re.findall(r"`(.*?)`", advice)

    def all_is_well(self, **ips):
        for name, ip in ips.items():
            wanted = ("IP Address", ip)
            self.daemon.wait_until(
                lambda: wanted in (served_certificate(self.plane, name, ip) or {}).get("subjectAltName", ()),  # noqa: B023
                f"a certificate for {name} at {ip}",
            )
        self.daemon.reaches("csr_approver_stuck_nodes", 0)
        assert alerts.would_fire(self.daemon.metrics(), self.folder) == ""


@pytest.mark.sandboxed
def test_from_the_first_certificates_on(stack, tmp_path):
    plane = stack.enter_context(ControlPlane(crds=()))
    kubeadm.prepare(plane)
    plane.signer("--controllers=bootstrap-signer-controller", approving=True)
    you, home = Operator(plane, tmp_path), tmp_path / "worker-2"
    stack.enter_context(you.pod)
    first_join = you.shell(f"{tools.find('kubeadm')} token create --kubeconfig $KUBECONFIG").strip()
    for name, ip in (("cp-1", IPS[0]), ("worker-1", IPS[1])):
        stack.enter_context(kubelet.running(plane, name, tmp_path / name, plane.kubeconfig({"token": first_join}), ip))
    wait_for(lambda: sum(bool(n["status"].get("addresses")) for n in plane.api.items("/api/v1/nodes")) == 2, "Nodes")
    plane.api.patch(make.node("cp-1"), {"metadata": {"labels": {"node-role.kubernetes.io/control-plane": ""}}})

    you.follow("Install")
    you.all_is_well(**{"cp-1": IPS[0], "worker-1": IPS[1]})
    assert "Summary: 2 Valid" in you.follow("Install")

    assert you.follow("Turn the guard on").startswith("The daemon can do its job. Checks passed")
    wait_for_the_guard(plane)

    line = you.follow("A new node")
    with kubeadm.joining(plane, line, "worker-2", home, IPS[2]) as join:
        join.wait_until(lambda: "This node has joined the cluster" in join.output(), "joining")
        you.all_is_well(**{"worker-2": IPS[2]})

    with kubelet.running(plane, "worker-2", home, ip=IPS[3]):
        you.all_is_well(**{"worker-2": IPS[3]})
        assert you.follow("A new lease") == "worker-2 waits for nothing.\nNext:  Nothing to do.\n"

    shutil.rmtree(home)
    with kubeadm.joining(plane, line, "worker-2", home, IPS[2]):
        assert you.next_step("worker-2", "NodeExists")[0] == you.blocks[0][1].strip()
        you.follow("A reinstall")
        you.all_is_well(**{"worker-2": IPS[2]})

    # A year passes: its certificates have expired, and its Lease is old.
    shutil.rmtree(home)
    plane.api.patch(make.lease("worker-2", 0), {"spec": make.lease("worker-2", 365 * 86400)["spec"]})
    you.follow("A long shutdown")
    you.roll_the_pod()
    with kubelet.running(plane, "worker-2", home, tmp_path / "bootstrap-kubelet.conf", IPS[3]):
        assert you.next_step("worker-2", "NodeExists")[1:] == you.blocks[0][1].splitlines()
        assert "Recovered" in you.follow("A long shutdown")
        you.all_is_well(**{"worker-2": IPS[3]})

        # The same cluster, had it been installed with the last release's chart.
        values = yaml.safe_load((tmp_path / "values.yaml").read_text())
        target = ("--namespace", NAMESPACE, "--kubeconfig", plane.kubeconfig("admin"))
        helm("upgrade", "csr-approver", chart_with_the_values_of("ec4f4a9", tmp_path), *target, values=values)
        assert you.follow("An upgrade").startswith("The daemon can do its job. Checks passed")
        you.all_is_well(**{"cp-1": IPS[0], "worker-1": IPS[1], "worker-2": IPS[3]})

        # Its kubelet still runs.
        assert "Confirmed: the API server refuses its writes." in you.follow("Retirement")

    with kubelet.running(plane, "worker-2", home, ip=IPS[3]) as restarted:
        restarted.wait_until(lambda: "Unable to register node" in restarted.output(), "being refused")
        assert not plane.api.exists("/api/v1/nodes/worker-2")
        you.all_is_well(**{"cp-1": IPS[0], "worker-1": IPS[1]})

    assert you.blocks == []
