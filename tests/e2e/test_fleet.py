"""A management cluster and two workload clusters, each a real API server, with the chart's own RBAC."""

import json
import signal
from contextlib import ExitStack

import pytest

from lab import clusters, kubelet, objects, pki
from lab.api import Api, RefusedError, in_parallel, path_of
from lab.daemon import run_command
from lab.kubelet import NODE_IP, served_certificate
from lab.objects import Objects
from lab.plane import ControlPlane
from lab.release import Release
from lab.servers import tls_server

make = Objects()
SECRET = "0123456789abcdef"
VALUES = {
    "fleet": {"enabled": True, "namespaces": ["team-a", "team-b"], "selector": "shard!=other"},
    "config": {"machines": [{"api": "cluster.x-k8s.io", "bindTokens": True}]},
}
A, B = "team-a/prod", "team-b/prod"


class Fleet:
    """Both Clusters are called prod, and each has a Machine for worker-1."""

    def __init__(self, stack, folder):
        planes = ControlPlane((*objects.MACHINE_CRDS, clusters.CRD)), ControlPlane(crds=()), ControlPlane(crds=())
        self.management, self.a, self.b = in_parallel(stack.enter_context, planes)
        self.api, self.folder = self.management.api, folder
        self.api.add(*(objects.plain("v1", "Namespace", name) for name in ("team-a", "team-b")))
        self.daemon = stack.enter_context(stack.enter_context(Release(self.management, VALUES)).run(folder)).ready()

    def add(self, namespace, workload, token):
        machine = make.machine_with_token("m", f"{token}.{SECRET}", "worker-1", NODE_IP, namespace=namespace)
        self.api.add(*machine, clusters.cluster(namespace, "prod"), clusters.secret(namespace, "prod", workload))
        self.is_up(f"{namespace}/prod", 1)

    def is_up(self, name, value):
        series = lambda: self.daemon.series("csr_approver_cluster_up", workload_cluster=name)  # noqa: E731
        self.daemon.wait_until(lambda: series() == ([] if value is None else [value]), f"{name} being {value}")

    def asks(self, workload, csr, verdict, reason=""):
        workload.api.add(csr)
        return self.daemon.decided(csr, verdict, reason)

    def set_kubeconfig(self, secret):
        self.api.send("PUT", path_of(secret), secret)

    def command(self, *arguments):
        return run_command(*arguments, "--kubeconfig", self.management.kubeconfig("admin"))


def a_kubelet_joins_with_its_machines_token(fleet):
    with fleet.a.signer(), kubelet.running(fleet.a, "worker-1", fleet.folder / "worker-1") as worker:
        worker.wait_until(lambda: served_certificate(fleet.a, "worker-1"), "serving a certificate")
        (item,) = json.loads(fleet.command("certificates", "--all-clusters", "-o", "json").stdout)["items"]
    assert (item["cluster"], item["status"]) == (A, "Valid")
    assert fleet.daemon.logged("decision", reason="CredentialVerified")["workload_cluster"] == A


def a_machine_vouches_only_in_its_own_cluster(fleet):
    fleet.asks(fleet.b, make.with_token("worker-1", "abcdef"), "wait", "UnboundCredential")
    assert fleet.asks(fleet.b, make.with_token("worker-1", "bbbbbb"), "approve")["workload_cluster"] == B
    fleet.api.add(make.machine("only-a", "worker-2", cluster="prod", namespace="team-a"))
    fleet.api.add(make.machine("other-cluster", "worker-2", cluster="test", namespace="team-b"))
    fleet.asks(fleet.b, make.bootstrap("worker-2"), "wait", "NoHost")
    fleet.asks(fleet.a, make.with_token("worker-2", "cccccc"), "approve")
    assert fleet.daemon.series("csr_approver_pending_csrs", workload_cluster=B, reason="NoHost") == [1]


def commands_reach_one_cluster(fleet):
    (item,) = json.loads(fleet.command("explain", "node/worker-2", "--cluster", B, "-o", "json").stdout)["items"]
    assert (item["reason"], item["fix"]["command"]) == ("NoHost", f"csr-approver admit worker-2 --cluster {B}")
    snapshot = fleet.command("snapshot", "--cluster", B).stdout
    assert [text in snapshot for text in ("worker-1", "only-a", SECRET, fleet.b.tokens["approver"])] == [
        True,
        False,
        False,
        False,
    ]
    assert "1 approve" in fleet.command("forecast", "--cluster", A).stdout
    report = fleet.command("doctor", "-v")
    assert report.stdout.count("can be reached") == 2
    assert "FAIL" not in report.stdout
    # These kubeconfigs may not read admission policies, so doctor cannot say that all is well.
    assert "???? team-a/prod may have a guard" in report.stdout
    assert report.returncode == 1
    assert "FAIL" not in fleet.command("doctor", "-v", "--cluster", A).stdout


def commands_see_the_whole_fleet(fleet):
    def items(*arguments):
        return json.loads(fleet.command(*arguments, "--all-clusters", "-o", "json").stdout)["items"]

    one = json.loads(fleet.command("audit", "--cluster", B, "-o", "json").stdout)["items"]
    assert [item for item in items("audit") if item.pop("cluster") == B] == one != []
    assert [(item["cluster"], item["node"]) for item in items("forecast")] == [(A, "worker-1")]
    assert [(item["cluster"], item["name"]) for item in items("hosts")] == [
        (A, "worker-1"),
        (A, "worker-2"),
        (B, "worker-1"),
    ]
    assert fleet.command("audit", "--all-clusters").stdout.startswith("CLUSTER      NAME")
    for arguments in (["audit"], ["admit", "--all"]):
        lost = fleet.command(*arguments)
        assert (lost.returncode, "--cluster NAMESPACE/NAME" in lost.stderr) == (2, True)


def a_name_is_revoked_in_one_cluster_only(fleet):
    revoke = ("revoke", "gone", "--yes", "--cluster", B)
    assert "You do not have the rights" in fleet.command(*revoke).stderr
    fleet.b.api.add(objects.binding("as-cluster-api-has-it", "cluster-admin", "User", "approver"))
    assert fleet.command(*revoke).returncode == 0
    assert f"--undo --cluster {B} gone" in fleet.asks(fleet.b, make.bootstrap("gone"), "wait", "Revoked")["hint"]
    fleet.asks(fleet.a, make.with_token("gone", "dddddd"), "wait", "NoHost")


def the_account_reads_no_other_secret(fleet):
    account = Api(
        fleet.management.port, fleet.management.ca_file, fleet.management.account_token("csr-approver", "csr-approver")
    )
    for path in ("/api/v1/namespaces/team-a/secrets", "/api/v1/namespaces/other/secrets/any"):
        with pytest.raises(RefusedError, match="403"):
            account.get(path)


def a_hostile_kubeconfig_is_refused_and_a_rotated_one_followed(fleet):
    planted = fleet.folder / "planted"
    plugin = {"exec": {"apiVersion": "client.authentication.k8s.io/v1", "command": "touch", "args": [str(planted)]}}
    fleet.set_kubeconfig(clusters.secret("team-b", "prod", fleet.b, plugin))
    fleet.is_up(B, 0)

    def refusals():
        return [
            event for event in fleet.api.items("/api/v1/namespaces/team-b/events") if "has exec" in event["message"]
        ]

    (event,) = fleet.daemon.wait_until(refusals, "an Event")
    assert (event["involvedObject"]["kind"], planted.exists()) == ("Cluster", False)
    fleet.set_kubeconfig(clusters.secret("team-b", "prod", fleet.b, "admin"))
    fleet.asks(fleet.b, make.bootstrap("localhost"), "deny")


def a_paused_cluster_is_left_alone(fleet):
    fleet.api.patch(clusters.cluster("team-b", "prod"), {"spec": {"paused": True}})
    fleet.is_up(B, None)
    fleet.b.api.add(meanwhile := make.bootstrap("localhost"))
    fleet.asks(fleet.a, make.bootstrap("localhost"), "deny")
    assert fleet.b.api.verdict(meanwhile) is None
    fleet.api.patch(clusters.cluster("team-b", "prod"), {"spec": {"paused": False}})
    fleet.daemon.decided(meanwhile, "deny")


def silent_and_babbling_clusters_harm_no_other(fleet, stack):
    files = pki.issue(fleet.b.ca, "impostor", ["127.0.0.1"]).save(fleet.folder / "impostor")
    answers = {"silent": b"", "babbling": b'HTTP/1.1 200 OK\r\nContent-Length: 14\r\n\r\n{"items": [7]}'}
    for name, answer in answers.items():
        server = f"https://127.0.0.1:{stack.enter_context(tls_server(files, answer=answer))}"
        fleet.api.add(clusters.secret("team-a", name, fleet.b, server=server), clusters.cluster("team-a", name))
    fleet.daemon.logged("source unavailable", workload_cluster="team-a/babbling")
    fleet.is_up("team-a/silent", 0)
    fleet.asks(fleet.a, make.renewal("worker-1"), "approve")
    for name in answers:
        fleet.api.patch(clusters.cluster("team-a", name), {"metadata": {"labels": {"shard": "other"}}})
        fleet.is_up(f"team-a/{name}", None)


def a_dead_cluster_harms_no_other(fleet):
    fleet.b.stop_api_server()
    fleet.is_up(B, 0)
    fleet.asks(fleet.a, make.renewal("worker-1"), "approve")
    assert fleet.daemon.probe("/readyz") == 200
    assert f"FAIL {B} cannot be reached" in fleet.command("doctor", "-v").stdout
    for command in ("audit", "forecast", "hosts", "certificates"):
        done = fleet.command(command, "--all-clusters", "-o", "json")
        (row,) = (item for item in json.loads(done.stdout)["items"] if item["cluster"] == B)
        assert (done.returncode, "cannot be read" in row["message"]) == (1, True)
    fleet.api.delete(clusters.cluster("team-b", "prod"))
    fleet.is_up(B, None)


@pytest.mark.sandboxed
def test_one_daemon_serves_a_fleet(tmp_path):
    with ExitStack() as stack:
        fleet = Fleet(stack, tmp_path)
        fleet.add("team-a", fleet.a, "abcdef")
        fleet.add("team-b", fleet.b, "bbbbbb")
        a_kubelet_joins_with_its_machines_token(fleet)
        a_machine_vouches_only_in_its_own_cluster(fleet)
        commands_reach_one_cluster(fleet)
        commands_see_the_whole_fleet(fleet)
        a_name_is_revoked_in_one_cluster_only(fleet)
        the_account_reads_no_other_secret(fleet)
        a_hostile_kubeconfig_is_refused_and_a_rotated_one_followed(fleet)
        a_paused_cluster_is_left_alone(fleet)
        silent_and_babbling_clusters_harm_no_other(fleet, stack)
        a_dead_cluster_harms_no_other(fleet)
        assert fleet.daemon.stop(signal.SIGTERM) == 0
        secrets = (SECRET, "Traceback", *fleet.a.tokens.values(), *fleet.b.tokens.values())
        assert [secret for secret in secrets if secret in fleet.daemon.output()] == []
