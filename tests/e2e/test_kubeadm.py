"""A cluster with no inventory, as its operator runs it: one token, the real kubeadm, and the guard."""

import pytest

from lab import kubeadm, kubelet
from lab.daemon import run_command
from lab.kubelet import NODE_IP, SECOND_IP, served_certificate
from lab.objects import Objects
from lab.plane import ControlPlane
from lab.release import Release, wait_for_the_guard

GROUP = {"name": "workers", "nodes": ["worker-*"], "networks": ["192.0.2.0/24"], "join": "token", "maxNodes": 5}


@pytest.mark.sandboxed
def test_a_node_joins_and_changes_its_address_with_no_other_command(stack, tmp_path):
    plane = stack.enter_context(ControlPlane(crds=()))
    kubeadm.prepare(plane)
    release = stack.enter_context(Release(plane, {"guard": {"enabled": True}, "config": {"nodeGroups": [GROUP]}}))
    wait_for_the_guard(plane)
    manager = plane.signer("--controllers=bootstrap-signer-controller", approving=True)
    daemon, home = stack.enter_context(release.run(tmp_path)).ready(), tmp_path / "worker-1"
    line = run_command("token", "--group", "workers", "-o", "join", "--kubeconfig", plane.kubeconfig("admin")).stdout

    with kubeadm.joining(plane, line, "stranger", tmp_path / "stranger"):
        daemon.logged("decision", node="stranger", verdict="wait", reason="CredentialMismatch")
        manager.wait_until(lambda: "denied request" in manager.output(), "being refused")

    with kubeadm.joining(plane, line, "worker-1", home) as join:
        join.wait_until(lambda: "This node has joined the cluster" in join.output(), "joining")
        daemon.wait_until(lambda: served_certificate(plane, "worker-1"), "the first serving certificate")
    assert [node["metadata"]["name"] for node in plane.api.items("/api/v1/nodes")] == ["worker-1"]

    def serves_its_new_address():
        certificate = served_certificate(plane, "worker-1", SECOND_IP)
        return certificate and ("IP Address", SECOND_IP) in certificate["subjectAltName"]

    with kubelet.running(plane, "worker-1", home, ip=SECOND_IP) as moved:
        moved.wait_until(serves_its_new_address, "serving a certificate for its new address")
    approvals = [(line["kind"], line["reason"]) for line in daemon.lines("decision", verdict="approve")]
    assert approvals[:3] == [("bootstrap", "GroupVerified"), *[("serving", "GroupVerified")] * 2]

    plane.api.add(Objects().node("worker-2", NODE_IP))
    with kubelet.running(plane, "worker-1", home, ip=NODE_IP):
        assert "Node worker-2" in daemon.logged("decision", node="worker-1", reason="AddressConflict")["message"]
