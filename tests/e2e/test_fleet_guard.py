"""The guard in a fleet's workload cluster, against kube-controller-manager approving as it does under kubeadm."""

import json
import signal

import pytest
import yaml

from lab import clusters, objects
from lab.api import CSRS, path_of
from lab.daemon import Daemon, run_command
from lab.deploy import helm, render
from lab.objects import Objects
from lab.plane import ControlPlane
from lab.processes import wait_for
from lab.release import Release, guard_refusal, wait_for_the_guard

pytestmark = pytest.mark.xdist_group("fleet-guard")
make = Objects()
API = "/apis/admissionregistration.k8s.io/v1"
NAME, PROD = "csr-approver-fleet.csr-approver.csr-approver", "other/prod"
POLICY, BINDING = (f"{API}/validatingadmission{kind}/{NAME}" for kind in ("policies", "policybindings"))
NODE_CLIENT = "system:certificates.k8s.io:certificatesigningrequests:nodeclient"
MERGE = [("Content-Type", "application/merge-patch+json")]


def values(guard, selector="shard!=b"):
    return {"fleet": {"enabled": True, "namespaces": ["other"], "selector": selector, "guard": guard}}


@pytest.fixture(scope="module")
def shared_workload():
    with ControlPlane(crds=()) as workload:
        workload.api.add(objects.binding("daemon", "cluster-admin", "User", "approver", "nobody"))
        yield workload


@pytest.fixture(scope="module")
def shared_management():
    with ControlPlane((*objects.MACHINE_CRDS, clusters.CRD)) as management:
        yield management


@pytest.fixture
def planes(shared_management, shared_workload):
    """A management cluster, and the one workload cluster in it."""
    management, workload = shared_management, shared_workload
    own = (clusters.cluster("other", "prod"), clusters.secret("other", "prod", workload))
    management.api.add(*own)
    yield management, workload
    for obj in (obj for obj in own if management.api.exists(path_of(obj))):
        management.api.delete(obj)
    for kind in ("policybindings", "policies"):
        workload.api.send("DELETE", f"{API}/validatingadmission{kind}")
    management.clear()
    workload.clear()


def guards(plane):
    found = plane.api.items(f"{API}/validatingadmissionpolicies") + plane.api.items(
        f"{API}/validatingadmissionpolicybindings"
    )
    return sorted(obj["metadata"]["name"] for obj in found)


def test_a_stranger_stays_out_and_the_guard_comes_back_and_goes_when_it_should(planes, stack, tmp_path):
    management, workload = planes
    workload.api.add(objects.binding("kubeadm", NODE_CLIENT, "Group", "system:bootstrappers"))
    management.api.add(make.machine("m", "worker-1", cluster="prod", namespace="other"))
    manager, release = (
        stack.enter_context(workload.signer(approving=True)),
        stack.enter_context(Release(management, values("Deny"))),
    )

    def command(*arguments):
        return run_command(*arguments, "--kubeconfig", management.kubeconfig("admin"))

    def states():
        return [
            item["message"] for item in json.loads(command("doctor", "-o", "json").stdout)["items"] if item["cluster"]
        ]

    with release.run(tmp_path) as daemon:
        daemon.ready().reaches("csr_approver_cluster_guarded", 1, workload_cluster=PROD)
        wait_for_the_guard(workload)
        assert f"kubectl delete validatingadmissionpolicybinding,validatingadmissionpolicy {NAME}" in guard_refusal(
            workload
        )
        workload.api.add(stranger := make.bootstrap("stranger"), own := make.bootstrap("worker-1"))
        daemon.decided(own, "approve", "HostVerified")
        manager.wait_until(lambda: "Only csr-approver approves" in manager.output(), "being refused")
        assert workload.api.verdict(stranger) is None
        assert states() == [f"{PROD} can be reached", f"{PROD} is Guarded"]

        specs = [workload.api.get(path)["spec"] for path in (POLICY, BINDING)]
        loophole = {"spec": {"matchConstraints": {"objectSelector": {"matchLabels": {"no": "request"}}}}}
        for method, path, body in (("PATCH", POLICY, loophole), ("DELETE", BINDING, None), ("DELETE", POLICY, None)):
            workload.api.send(method, path, body, MERGE if body else ())
            wait_for(lambda: guards(workload) == [NAME] * 2, "both objects")
            wait_for(lambda: [workload.api.get(one)["spec"] for one in (POLICY, BINDING)] == specs, "the old specs")
        assert len(daemon.lines("guard written")) == 5

        # A credential of another user is taken up with no new list, and the guard lets that user approve.
        workload.forget_requests()
        rotated = clusters.secret("other", "prod", workload, "nobody")
        management.api.send("PUT", path_of(rotated), rotated)
        wait_for(lambda: '"nobody"' in workload.api.get(POLICY)["spec"]["variables"][0]["expression"], "the new user")
        workload.api.add(make.node("worker-1"), serving := make.serving("worker-1", "worker-1"))
        daemon.decided(serving, "approve")
        calls = [call["requestURI"] for call in workload.requests_by("nobody")]
        assert [call for call in calls if "/approval" in call]
        assert [call for call in calls if call.startswith(CSRS) and "limit=" in call] == []
        assert daemon.metric("csr_approver_decisions_total", verdict="approve") == 2

        # The hook, under the chart's own account, while the daemon still runs.
        (job,) = (obj for obj in render(values("Deny")) if obj["kind"] == "Job")
        assert job["metadata"]["annotations"]["helm.sh/hook"] == "pre-delete"
        pod = job["spec"]["template"]["spec"]
        account = management.kubeconfig({"token": management.account_token("csr-approver", pod["serviceAccountName"])})
        done = run_command(*pod["containers"][0]["args"], "--kubeconfig", account)
        assert (done.returncode, f"{PROD}: removed the guard" in done.stdout) == (0, True), done.stderr
        daemon.reaches("csr_approver_cluster_guarded", 0)
        assert (guards(workload), daemon.metric("csr_approver_leader")) == ([], 0)
        management.api.send("DELETE", "/apis/coordination.k8s.io/v1/namespaces/csr-approver/leases/csr-approver")

    with release.run(tmp_path) as daemon:
        wait_for(lambda: guards(workload) == [NAME] * 2, "the guard")
        daemon.stop(signal.SIGTERM)
    release.upgrade(yaml.safe_load("fleet: {enabled: true, namespaces: [other], guard: Off}"))
    assert "kind: Job" not in helm(
        "get", "hooks", "csr-approver", "-n", "csr-approver", "--kubeconfig", management.kubeconfig("admin")
    )
    with release.run(tmp_path):
        wait_for(lambda: guards(workload) == [], "the guard to go")
        assert "is Open" in states()[1]


def test_shards_hand_a_cluster_over_and_leave_each_others_guards_alone(planes, stack, tmp_path):
    management, workload = planes
    shards = {}
    for name, selector in (("a", "shard!=b"), ("b", "shard=b")):
        (tmp_path / name).mkdir()
        shards[name] = stack.enter_context(Release(management, values("Deny", selector), name))
    of_a, of_b = ([f"csr-approver-fleet.{name}.csr-approver"] * 2 for name in "ab")

    def move_to(shard):
        management.api.patch(clusters.cluster("other", "prod"), {"metadata": {"labels": {"shard": shard}}})

    with shards["a"].run(tmp_path / "a") as a:
        with shards["b"].run(tmp_path / "b") as b:
            wait_for(lambda: guards(workload) == of_a, "the first shard's guard")
            move_to("b")
            wait_for(lambda: guards(workload) == of_b, "the second shard's alone")
            b.stop(signal.SIGTERM)
        move_to("a")
        wait_for(lambda: guards(workload) == of_a + of_b, "both")
        # The cluster left while that shard was down.
        with shards["b"].run(tmp_path / "b") as b:
            b.logged("guard removed")
            assert guards(workload) == of_a

        # As `clusterctl move` does: the Cluster is paused, and then it and its Secret go, but the cluster lives on.
        management.api.patch(cluster := clusters.cluster("other", "prod"), {"spec": {"paused": True}})
        management.api.delete(clusters.secret("other", "prod", workload))
        management.api.delete(cluster)
        assert a.logged("guard may be left behind")["hint"].endswith(f"validatingadmissionpolicy {of_a[0]}")
        assert guards(workload) == of_a


def test_a_guard_that_a_new_user_may_not_touch_is_neither_taken_for_none_nor_left_unsaid(planes, stack, tmp_path):
    management, workload = planes
    management.api.add(make.machine("m", "worker-1", cluster="prod", namespace="other"))
    rights = objects.role("no-policies", (",certificates.k8s.io,discovery.k8s.io", "*", "*"))
    workload.api.add(rights, objects.binding("no-policies", "no-policies", "User", "auditor"))
    flags = ("--fleet", "--kubeconfig", management.kubeconfig("admin"))
    with Daemon(tmp_path / "first", *flags, "--fleet-guard=Deny") as daemon:
        daemon.ready().reaches("csr_approver_cluster_guarded", 1)
        wait_for_the_guard(workload)
    name, weaker = guards(workload)[0], clusters.secret("other", "prod", workload, "auditor")
    management.api.send("PUT", path_of(weaker), weaker)
    workload.api.add(make.bootstrap("worker-1"))

    with Daemon(tmp_path / "deny", *flags, "--fleet-guard=Deny") as daemon:
        assert daemon.logged("guard not in place")["hint"].endswith(name)
        assert daemon.series("csr_approver_cluster_guarded") == []
    with Daemon(tmp_path / "off", *flags, "--fleet-guard=Off") as daemon:
        assert daemon.logged("guard may be left behind")["hint"].endswith(name)
        assert daemon.logged("cannot write the verdict")["guard"] == name
    assert "may have a guard that refuses" in run_command("doctor", *flags).stdout
    assert run_command("remove-guards", *flags).returncode == 1


def test_no_denying_guard_goes_in_while_nobody_would_approve(planes, stack, tmp_path):
    management, workload = planes
    blind = objects.role("blind", ("cluster.x-k8s.io", "clusters", "list,watch"), ("", "secrets,events", "get,create"))
    management.api.add(blind, objects.binding("blind", "blind", "User", "nobody"))
    (no_clients := tmp_path / "settings").write_text("nodeClientCert: {disabled: true}")
    ways = {"dry": ("admin", "--dry-run"), "no-machines": ("nobody",), "no-clients": ("admin", "--config", no_clients)}
    daemons = {
        name: stack.enter_context(
            Daemon(
                tmp_path / name, "--fleet", "--fleet-guard=Deny", "--kubeconfig", management.kubeconfig(user), *flags
            )
        )
        for name, (user, *flags) in ways.items()
    }
    assert "keep every node out" in daemons["no-clients"].logged("guard not in place")["error"]
    for daemon in daemons.values():
        daemon.ready().reaches("csr_approver_cluster_up", 1)
    assert guards(workload) == []

    management.api.add(objects.binding("sighted", "cluster-admin", "User", "nobody"))
    daemons["no-machines"].reaches("csr_approver_cluster_guarded", 1)
    assert [len(daemon.lines("guard written")) for daemon in daemons.values()] == [0, 2, 0]
