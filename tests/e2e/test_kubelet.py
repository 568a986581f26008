import pytest

from lab import kubelet
from lab.api import CSRS, verdict_of
from lab.daemon import Daemon, run_command, save_settings
from lab.kubelet import NODE_IP, SECOND_IP, served_certificate
from lab.objects import Objects
from lab.plane import ControlPlane
from lab.release import Release

pytestmark = pytest.mark.sandboxed
make = Objects()


def run(plane, folder, settings):
    flags = ("--kubeconfig", plane.kubeconfig("approver"), "--config", save_settings(folder, settings))
    return Daemon(folder / "daemon.log", *flags)


def test_a_kubelet_joins_and_one_named_localhost_does_not(tmp_path):
    with ControlPlane() as plane, plane.signer(), run(plane, tmp_path, {}) as daemon:
        plane.api.add(make.machine("m", "worker-1", NODE_IP, phase="Provisioned"))
        with kubelet.running(plane, "worker-1", tmp_path / "worker-1") as worker:
            certificate = worker.wait_until(lambda: served_certificate(plane, "worker-1"), "serving a certificate")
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
            worker.wait_until(lambda: served_certificate(plane, "worker-1"), "serving a certificate")
        with run(plane, tmp_path, {"kubeletCA": {"file": str(plane.ca_file)}}) as daemon:
            before = served_certificate(plane, "worker-1")["serialNumber"]
            assert daemon.logged("decision", verdict="approve", reason="CertificateRenewed")["node"] == "worker-1"
            worker.wait_until(
                lambda: served_certificate(plane, "worker-1")["serialNumber"] != before, "serving the new one"
            )


def test_a_token_admits_its_own_kubelet_only_and_admit_gets_that_its_serving_certificate(tmp_path):
    values = {"config": {"policy": {"verifyByHandshake": False}}}
    with (
        ControlPlane(crds=()) as plane,
        plane.signer(),
        Release(plane, values) as release,
        release.run(tmp_path) as daemon,
    ):
        admin = ("--kubeconfig", plane.kubeconfig("admin"))
        (bootstrap := tmp_path / "bootstrap").write_text(
            run_command(
                "token", "worker-1", "-o", "kubeconfig", f"--server=https://127.0.0.1:{plane.port}", *admin
            ).stdout
        )
        with kubelet.running(plane, "worker-1", tmp_path / "worker-1", bootstrap) as worker:
            daemon.logged("decision", verdict="approve", reason="CredentialVerified")
            daemon.logged("decision", kind="serving", verdict="wait", reason="NoHost")
            assert served_certificate(plane, "worker-1") is None
            assert run_command("admit", "--all", "--yes", "--reason", "mine", *admin).returncode == 0
            worker.wait_until(lambda: served_certificate(plane, "worker-1"), "serving a certificate")

            with kubelet.running(
                plane, "worker-2", tmp_path / "worker-2", bootstrap, SECOND_IP, serverTLSBootstrap=False
            ) as second:
                daemon.logged("decision", node="worker-2", verdict="wait", reason="CredentialMismatch")
                assert [node["metadata"]["name"] for node in plane.api.items("/api/v1/nodes")] == ["worker-1"]

                assert run_command("admit", "worker-2", "--yes", *admin).returncode == 0
                (waiting,) = (csr for csr in plane.api.items(CSRS) if not verdict_of(csr))
                plane.api.approve(waiting)
                second.wait_until(lambda: plane.api.exists("/api/v1/nodes/worker-2"), "registering")
                second.wait_until(lambda: "SelfSigned" in run_command("certificates", *admin).stdout, "serving")
                report = run_command("doctor", "--kubelets", *admin).stdout
    assert "These kubelets do not ask for a serving certificate: worker-2\n" in report
    assert "serverTLSBootstrap: true" in report
