"""The guard, against kube-controller-manager approving as it does under kubeadm."""

from lab import kubeadm, objects
from lab.api import Api, RefusedError
from lab.daemon import run_command
from lab.objects import Objects
from lab.plane import ControlPlane
from lab.processes import wait_for
from lab.release import Release

make = Objects()
DENIED = {"status": {"conditions": [{"type": "Denied", "status": "True"}]}}


def refusal(api, other, csr):
    """Let another approver try, and return what it is told."""
    api.add(csr)
    try:
        other.approve(csr)
    except RefusedError as error:
        return str(error)
    return ""


def test_only_our_verdict_counts_and_nobody_is_locked_out(tmp_path):
    values = {"hosts": [{"name": "known"}], "headStart": False, "guard": {"enabled": True, "mode": "Audit"}}
    with ControlPlane(crds=()) as plane, plane.signer(approving=True) as manager, Release(plane, values) as release:
        api, other = plane.api, Api(plane.port, plane.ca_file, plane.tokens["nobody"])
        api.add(*kubeadm.AUTO_APPROVAL, objects.binding("other", "cluster-admin", "User", "nobody"), make.node("old"))

        def command(*arguments):
            done = run_command(*arguments, "--kubeconfig", plane.kubeconfig("admin"))
            return " ".join((done.stdout + done.stderr).split())

        with release.run(tmp_path) as daemon:
            daemon.logged("caches synced")
            daemon.logged("became the leader")
            api.add(stranger := make.bootstrap("stranger-1"))
            line = daemon.logged("settled", csr=stranger["metadata"]["name"])
            assert (line["outcome"], line["settled_as"], line["reason"]) == ("approved", "AutoApproved", "NoHost")
            assert daemon.metric("csr_approver_unverified_approvals_total", reason="NoHost") == 1
            assert "Open: The ClusterRoleBinding kubeadm:node-autoapprove-bootstrap" in command("doctor", "-v")
            assert "this token works for any name" in command("token", "w1")

            release.upgrade(values | {"guard": {"enabled": True}})
            message = wait_for(lambda: refusal(api, other, make.bootstrap("probe")), "the guard")
            assert "Only csr-approver approves" in message
            assert "csr-approver explain" in message
            api.add(stranger := make.bootstrap("stranger-2"), known := make.bootstrap("known"))
            daemon.decided(known, "approve", "HostVerified")
            manager.wait_until(lambda: "Only csr-approver approves" in manager.output(), "being refused")
            daemon.decided(stranger, "wait", "NoHost")
            assert api.verdict(stranger) is None
            assert "Guarded" in command("doctor", "-v")
            assert "Warning" not in command("token", "w1")

        api.add(renewal := make.renewal("old"))
        assert wait_for(lambda: api.verdict(renewal), "the renewal") == ("Approved", "AutoApproved")
        assert refusal(api, other, make.serving("old", "old"))
        assert not refusal(api, other, make.bootstrap("w1", signerName="example.com/other"))
        api.add(unwanted := make.bootstrap("unwanted"))
        other.patch(unwanted, DENIED, "/approval")
        api.approve(stranger)

        release.upgrade(values | {"guard": {"enabled": True, "allowedUsers": ["nobody"]}})
        wait_for(lambda: not refusal(api, other, make.serving("old", "old")), "an allowed user")
        release.__exit__()
        assert api.items("/apis/admissionregistration.k8s.io/v1/validatingadmissionpolicies") == []
        assert api.items("/apis/admissionregistration.k8s.io/v1/validatingadmissionpolicybindings") == []
