"""The chart with no values, beside kube-controller-manager approving as it does under kubeadm."""

import json

import pytest

from lab import kubeadm, kubelet
from lab.api import path_of
from lab.daemon import run_command
from lab.kubelet import SECOND_IP, served_certificate
from lab.objects import Objects, api_endpoints, as_control_plane
from lab.plane import ControlPlane
from lab.processes import wait_for
from lab.release import Release, wait_for_the_head_start
from lab.servers import dns_server, new_kubelets
from tests import shapes

pytestmark = pytest.mark.sandboxed
make = Objects()


@pytest.fixture
def install(stack, tmp_path):
    def install(*signing):
        plane = stack.enter_context(ControlPlane(crds=()))
        plane.api.add(*kubeadm.AUTO_APPROVAL)
        release = stack.enter_context(Release(plane, {}))
        wait_for_the_head_start(plane)
        plane.signer(*signing, approving=True)
        daemon = stack.enter_context(release.run(tmp_path)).ready()
        daemon.logged("became the leader")
        return plane, release, daemon

    return install


def held_for(api, csr):
    return api.get(path_of(csr))["metadata"].get("annotations", {}).get("csr-approver/held")


def test_a_kubelet_joins_serves_renews_and_moves_with_no_alarm(install, tmp_path):
    plane, _, daemon = install("--cluster-signing-duration=90s")
    with kubelet.running(plane, "worker-1", tmp_path / "worker-1") as worker:
        first = worker.wait_until(lambda: served_certificate(plane, "worker-1"), "serving a certificate")
        daemon.logged("decision", verdict="approve", reason="HandshakeVerified")
        doctor = run_command("doctor", "--kubeconfig", plane.kubeconfig("admin"))
        assert "FAIL" not in doctor.stdout
        assert "The head start is on" in doctor.stdout
        daemon.logged("decision", verdict="approve", reason="CertificateRenewed")
        worker.wait_until(lambda: served_certificate(plane, "worker-1") not in (first, None), "serving the new one")

    def serves_its_new_address():
        certificate = served_certificate(plane, "worker-1", SECOND_IP)
        return certificate and ("IP Address", SECOND_IP) in certificate["subjectAltName"]

    with kubelet.running(plane, "worker-1", tmp_path / "worker-1", ip=SECOND_IP) as moved:
        moved.wait_until(serves_its_new_address, "serving a certificate for its new address")
    assert daemon.metric("csr_approver_foreign_approvals_total") == 0
    assert daemon.metric("csr_approver_unverified_approvals_total") == 0


def test_bad_requests_are_stopped_and_nodes_still_join_without_us(install, stack):
    kubelet.replace_etc({"resolv.conf": "nameserver 127.0.0.1\nsearch svc.cluster.local\n"})
    stack.enter_context(
        dns_server({"db.corp.example": ["192.0.2.99"], "vault.vault.svc.cluster.local": ["10.96.0.7"]}, port=53)
    )
    stack.enter_context(new_kubelets("0.0.0.0"))
    plane, release, daemon = install()
    api = plane.api

    api.add(*(local := [make.bootstrap("localhost") for _ in range(20)]))
    assert [wait_for(lambda csr=csr: api.verdict(csr), "a verdict") for csr in local] == [("Denied", "Localhost")] * 20

    api.add(gone := make.node("gone"), silent := make.node("silent"))
    api.add(*(takeovers := [make.bootstrap("gone"), make.bootstrap("silent")]), unknown := make.bootstrap("unknown"))
    assert wait_for(lambda: api.verdict(unknown), "the unknown node's join") == ("Approved", "AutoApproved")
    assert [held_for(api, csr) for csr in takeovers] == ["NodeExists"] * 2
    assert [api.verdict(csr) for csr in takeovers] == [None] * 2
    assert "kubectl certificate approve" in daemon.logged("join held", node="gone")["hint"]
    api.delete(gone)
    api.patch(silent, {"status": make.node("silent", ready=False)["status"]}, "/status")
    for csr in takeovers:
        assert wait_for(lambda csr=csr: api.verdict(csr), "the join going ahead") == ("Approved", "AutoApproved")

    api.add(make.node("neighbour", "192.0.2.20"), as_control_plane(make.node("cp")), api_endpoints("192.0.2.1"))
    for name, ip, outcome in (
        ("good", "192.0.2.21", ("approve", "HandshakeVerified")),
        ("takes-a-neighbours", "192.0.2.20", ("wait", "AddressConflict")),
        ("takes-the-servers", "192.0.2.1", ("wait", "AddressConflict")),
        ("takes-the-api-services", "10.96.0.1", ("deny", "ReservedName")),
        ("takes-a-services", "10.96.0.7", ("wait", "NoHost")),
        ("db.corp.example", "192.0.2.22", ("wait", "UnknownAddress")),
        ("vault.vault", "192.0.2.23", ("wait", "UnknownAddress")),
    ):
        api.add(make.node(name, ip, name), csr := make.serving(name, name, ip))
        daemon.decided(csr, *outcome)

    daemon.stop()
    api.add(while_down := make.bootstrap("while-down"))
    assert wait_for(lambda: api.verdict(while_down), "a join without the daemon") == ("Approved", "AutoApproved")
    release.__exit__()
    api.add(afterwards := make.bootstrap("afterwards"))
    assert wait_for(lambda: api.verdict(afterwards), "a join after the uninstall") == ("Approved", "AutoApproved")


def test_a_cloud_node_serves_all_its_addresses_after_the_one_setting_that_is_advised(install, stack, tmp_path):
    further, public, name = "198.51.100.11", "203.0.113.11", "worker-1.zone.internal"
    kubelet.replace_etc(
        {"resolv.conf": "nameserver 127.0.0.1\nsearch svc.cluster.local wild.example\n", "machine-id": "0" * 32}
    )
    stack.enter_context(dns_server({name: [kubelet.NODE_IP], f"{name}.wild.example": ["192.0.2.99"]}, port=53))
    plane, release, daemon = install()
    quick = {"nodeStatusUpdateFrequency": "1s", "nodeStatusReportFrequency": "1s"}
    with kubelet.running(plane, "worker-1", tmp_path / "w", flags=["--cloud-provider=external"], **quick) as worker:
        worker.wait_until(lambda: served_certificate(plane, "worker-1"), "serving its first certificate")
        as_a_cloud_lists_them = shapes.node(
            "worker-1", kubelet.NODE_IP, further, f"ExternalIP={public}", "worker-1", f"InternalDNS={name}"
        )
        plane.api.patch(
            as_a_cloud_lists_them, {"status": {"addresses": as_a_cloud_lists_them["status"]["addresses"]}}, "/status"
        )
        hint = daemon.logged("decision", verdict="wait", reason="NoHost", kind="serving")["hint"]
        assert 'policy.unreachableNetworks in the settings: "198.51.100.0/24", "public"' in hint

        audit = run_command("audit", "-o", "json", "--kubeconfig", plane.kubeconfig("admin"))
        (fix,) = (item["fix"]["settings"] for item in json.loads(audit.stdout)["items"])
        release.upgrade({"config": fix})
        daemon.stop()
        stack.enter_context(release.run(tmp_path / "upgraded"))

        def served():
            return {value for _, value in (served_certificate(plane, "worker-1") or {}).get("subjectAltName", ())}

        worker.wait_until(lambda: served() == {"worker-1", name, kubelet.NODE_IP, further, public}, "serving them all")


def test_a_zone_that_does_not_answer_holds_up_no_other(install, stack):
    kubelet.replace_etc({"resolv.conf": "nameserver 127.0.0.1\nsearch svc.cluster.local\n"})
    zone = {"*.dead.example": "silent", "db-0.db.shop.svc.cluster.local": ["10.244.3.7"]}
    stack.enter_context(dns_server(zone, port=53))
    stack.enter_context(new_kubelets("0.0.0.0"))
    plane, _, daemon = install()

    def ask(name, number):
        plane.api.add(make.node(name, ip := f"192.0.2.{number}", name), csr := make.serving(name, name, ip))
        return csr

    for number in range(20, 120):
        ask(f"n{number}.dead.example", number)
    daemon.decided(ask("w.live.example", 200), "approve")
    # In one queue, the dead zone's 100 lookups would all have ended before this one started.
    assert daemon.metric("csr_approver_source_calls_total", source="dns", result="error") < 100
    daemon.decided(ask("db-0.db.shop", 201), "wait", "UnknownAddress")
