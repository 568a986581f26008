"""Taking an identity back, tried with the node's own client certificate."""

import json
import subprocess
from uuid import uuid4

import pytest

from lab import objects
from lab.api import CSRS, RefusedError, in_parallel, path_of
from lab.objects import Objects, plain
from lab.processes import COMMAND, isolated_environment, wait_for
from lab.proxy import Refuse

make = Objects()
POLICY = "/apis/admissionregistration.k8s.io/v1/validatingadmissionpolicies/csr-approver-revoked-nodes"
BINDING = POLICY.replace("policies", "policybindings")
SETTINGS = {"machines": [], "hostsConfigMap": "other/hosts"}
MERGE = [("Content-Type", "application/merge-patch+json")]
FINALIZED = {"metadata": {"finalizers": ["example.com/forever"]}}


class Worker:
    """A node with a Lease, and a pod that has a Secret. Its name is new, as the API server forgets a list slowly."""

    def __init__(self, plane, name=""):
        self.name = name = name or f"w-{uuid4().hex[:6]}"
        self.api, self.kubelet = plane.api, plane.as_node(name)
        self.node, self.lease = make.node(name), make.lease(name, 0)
        self.secret, self.account = plain("v1", "Secret", name, "other"), plain("v1", "ServiceAccount", name, "other")
        container = {"name": "c", "image": "none", "envFrom": [{"secretRef": {"name": name}}]}
        spec = {"nodeName": name, "serviceAccountName": name, "containers": [container]}
        self.pod = plain("v1", "Pod", name, "other", spec=spec)
        self.api.add(self.node, self.lease, self.secret, self.account)
        self.bind_pod()

    def bind_pod(self):
        self.uid = self.api.create(self.pod)["metadata"]["uid"]
        wait_for(lambda: self.kubelet.exists(path_of(self.secret)), "the right to read its Secret")

    def can(self):
        bound = {"spec": {"boundObjectRef": {"apiVersion": "v1", "kind": "Pod", "name": self.name, "uid": self.uid}}}
        touch = {"metadata": {"annotations": {"a": "b"}}}
        calls = {
            "node": ("PATCH", path_of(self.node), touch, MERGE),
            "register": ("POST", "/api/v1/nodes?dryRun=All", self.node),
            "status": ("PATCH", f"{path_of(self.node)}/status", touch, MERGE),
            "lease": ("PATCH", path_of(self.lease), touch, MERGE),
            "csr": ("POST", f"{CSRS}?dryRun=All", make.renewal(self.name)),
            "token": ("POST", f"{path_of(self.account)}/token", bound),
            "secret": ("GET", path_of(self.secret)),
            "services": ("GET", "/api/v1/services"),
            "csrs": ("GET", CSRS),
        }
        return {what for what, call in calls.items() if self._works(*call)}

    def _works(self, *call):
        try:
            return bool(self.kubelet.send(*call))
        except RefusedError as error:
            return error.status == 409

    def is_gone(self):
        return not any(self.api.exists(path_of(obj)) for obj in (self.node, self.pod, self.lease))


READS = {"services", "csrs"}
EVERYTHING = READS | {"node", "register", "status", "lease", "csr", "token", "secret"}


@pytest.fixture
def admin(plane, cli, save):
    config = save(SETTINGS, "config.yaml")
    return lambda *arguments, user="admin", via="": cli(
        *arguments, "--config", config, "--kubeconfig", plane.kubeconfig(user, via)
    )


def listed(admin):
    return json.loads(admin("revoke", "--list", "-o", "json", user="auditor").out)["items"]


def test_what_a_revoked_node_can_do_after_each_step_and_that_its_neighbours_are_untouched(plane, proxy, admin):
    worker = Worker(plane)
    longer, shorter = Worker(plane, f"{worker.name}0"), Worker(plane, worker.name[:-1])
    worker.kubelet.patch(worker.node, FINALIZED)
    worker.kubelet.patch(worker.lease, FINALIZED)
    worker.kubelet.patch(worker.pod, FINALIZED, "/status")
    assert worker.can() == EVERYTHING

    proxy.fault = lambda call: Refuse(500) if call.method == "DELETE" else None
    stopped = admin("revoke", worker.name, "--yes", "--reason", 'a "b"\n]', via=proxy.url)
    assert (stopped.status, f"Secrets to rotate:\n  other/{worker.name}\n" in stopped.out) == (1, True)
    assert worker.can() == READS | {"secret"}
    assert f"Revoked, and still has a Node: {worker.name}" in admin("doctor").out

    result = json.loads(admin("revoke", worker.name, "--yes", "-o", "json").out)
    assert (result["secrets"], result["confirmed"], result["notDone"]) == ([f"other/{worker.name}"], True, [])
    assert (worker.is_gone(), worker.can()) == (True, READS)
    assert longer.can() == shorter.can() == EVERYTHING
    (item,) = listed(admin)
    assert (item["node"], item["revokedBy"], item["reason"]) == (worker.name, "admin", 'a "b"\n]')

    worker.bind_pod()
    assert worker.can() == READS | {"secret"}
    assert f"bound to its name: other/{worker.name}." in " ".join(admin("doctor").out.split())
    plane.api.send("DELETE", BINDING)
    assert "Revoked nodes can write again" in admin("doctor").out
    assert admin("revoke", worker.name, "--yes").status == 0
    assert worker.can() == READS

    assert "Every unexpired certificate" in admin("revoke", "--undo", worker.name, "--yes").out
    wait_for(lambda: {"register", "csr"} <= worker.can(), "the identity to work again")
    assert not plane.api.exists(POLICY)
    assert not plane.api.exists(BINDING)


def test_a_command_that_is_killed_after_any_write_is_finished_by_the_next(plane, proxy, admin, save):
    def writes(name, kill_after):
        """Run the command, and kill it as it is about to make one more write."""
        seen, flags = (
            [],
            ["--config", save(SETTINGS, "config.yaml"), "--kubeconfig", plane.kubeconfig("admin", proxy.url)],
        )

        def count(call):
            if call.method != "GET" and "reviews" not in call.path and "dryRun" not in call.path:
                seen.append(call)
                if len(seen) > kill_after:
                    child.kill()
                    return Refuse(500)
            return None

        proxy.fault = count
        child = subprocess.Popen(
            [*COMMAND, "revoke", name, "--yes", *flags], env=isolated_environment(), stdout=subprocess.PIPE
        )
        return child.communicate()[0].decode(), child.returncode

    workers = [Worker(plane) for _ in range(7)]
    for worker in workers:
        assert admin("token", worker.name, "--address", worker.name).status == 0
    # The writes are the list, the binding, the Node, the pod, the Lease, the token and the entry.
    for done, worker in enumerate(workers):
        printed, status = writes(worker.name, kill_after=done)
        assert (status, f"other/{worker.name}" in printed) == (-9, done >= 2)
    assert admin("revoke", *(worker.name for worker in workers), "--yes").status == 0
    assert [(worker.is_gone(), worker.can()) for worker in workers] == [(True, READS)] * 7
    assert plane.api.get("/api/v1/namespaces/other/configmaps/hosts")["data"]["hosts.yaml"].strip() == "[]"
    assert not any(w.name in str(plane.api.get("/api/v1/namespaces/kube-system/secrets")) for w in workers)


def test_several_at_once_lose_no_name(live, admin):
    names = [f"at-once-{number}" for number in range(4)]
    results = in_parallel(lambda name: live("revoke", name, "--yes", user="admin"), names)
    assert [(result.status, "Check the name for a typo" in result.err) for result in results] == [(0, True)] * 4
    assert [item["node"] for item in listed(admin)] == names


def test_a_list_in_a_later_format_is_not_overwritten(plane, admin):
    assert admin("revoke", "first", "--yes").status == 0
    plane.api.send("PATCH", POLICY, {"metadata": {"annotations": {"csr-approver/format": "2"}}}, MERGE)
    refused = admin("revoke", "second", "--yes")
    assert (refused.status, "Upgrade csr-approver" in refused.err, len(listed(admin))) == (2, True, 1)


def test_a_full_list_of_the_longest_names_refuses_each_of_them_and_nobody_else(plane, admin):
    def name(number):
        return f"{number:05}.{'.'.join(['x' * 61] * 4)}"

    assert admin("revoke", *map(name, range(0, 10_000, 2)), "--yes").status == 0
    conditions = plane.api.get(POLICY)["spec"]["matchConditions"]
    edges = [int(condition["expression"].split('"system:node:')[1][:5]) for condition in conditions[1:]]

    def is_refused(number):
        headers = [("Impersonate-User", f"system:node:{name(number)}"), ("Impersonate-Group", "system:nodes")]
        try:
            return not plane.api.send("POST", "/api/v1/nodes?dryRun=All", {"metadata": {"name": name(number)}}, headers)
        except RefusedError as error:
            return "This node is revoked" in str(error)

    tried = [0, 1, 9998, 9999, *(edge + step for edge in edges for step in (-2, -1, 0, 1))]
    assert (len(edges) > 10, [n for n in tried if is_refused(n) != (n % 2 == 0)]) == (True, [])
    refused = admin("revoke", "one-more", "--yes")
    assert (refused.status, "The list holds 5,000 names" in refused.err, len(listed(admin))) == (2, True, 5000)


def test_nothing_changes_without_a_yes_the_rights_a_real_name_or_force(plane, admin, live):
    worker, master = Worker(plane), objects.as_control_plane(make.node("cp-9"))
    plane.api.add(master)
    refusals = {
        "Not confirmed": live("revoke", worker.name, user="admin", input="n\n"),
        '"resources": ["pods"], "verbs": ["get", "list", "patch", "delete"]': admin(
            "revoke", worker.name, "-y", user="approver"
        ),
        "takes no globs": admin("revoke", "w-*", "--yes"),
        "cannot be a node's name": admin("revoke", 'a"] || true || ["', "--yes"),
        "holds the CA's key": admin("revoke", worker.name, "cp-9", "--yes"),
        "Not revoked: typo": admin("revoke", "--undo", "typo", "--yes"),
    }
    assert [text for text, result in refusals.items() if result.status != 2 or text not in result.err] == []
    assert "keeps its pods running" in refusals["Not confirmed"].out
    assert json.loads(admin("revoke", worker.name, "--dry-run", "-o", "json").out)["secrets"] == [
        f"other/{worker.name}"
    ]
    assert (plane.api.exists(POLICY), worker.can()) == (False, EVERYTHING)
    assert (admin("revoke", "cp-9", "--yes", "--force").status, plane.api.exists(path_of(master))) == (0, False)


def test_without_impersonation_it_says_so_and_a_volumes_secret_is_named_too(plane, admin):
    worker, user = Worker(plane), f"revoker-{uuid4().hex[:6]}"
    rules = (",admissionregistration.k8s.io,coordination.k8s.io,apps,batch", "*", "get,list,create,update,patch,delete")
    plane.api.add(
        objects.role(user, rules),
        objects.binding(user, user, "ServiceAccount", worker.name)
        | {"subjects": [{"kind": "ServiceAccount", "name": worker.name, "namespace": "other"}]},
    )
    driver = {"driver": "d", "volumeHandle": "h", "nodeStageSecretRef": {"name": "disk", "namespace": "storage"}}
    driver["controllerPublishSecretRef"] = {"name": "not-for-nodes", "namespace": "storage"}
    spec = {"csi": driver, "capacity": {"storage": "1Gi"}, "accessModes": ["ReadWriteOnce"]}
    plane.api.add(plain("v1", "PersistentVolume", user, spec=spec | {"claimRef": {"namespace": "other", "name": user}}))
    volumes = [{"name": "v", "persistentVolumeClaim": {"claimName": user}}]
    plane.api.add(plain("v1", "Pod", user, "other", spec=worker.pod["spec"] | {"volumes": volumes}))
    result = admin(
        "revoke", worker.name, "--yes", "-o", "json", user={"token": plane.account_token("other", worker.name)}
    )
    assert (result.status, "Not confirmed" in result.err, worker.can()) == (0, True, READS)
    assert json.loads(result.out)["secrets"] == [f"other/{worker.name}", "storage/disk"]


def test_the_daemon_and_every_command_know_of_it(plane, admin, start, cli, tmp_path):
    name = f"w-{uuid4().hex[:6]}"
    daemon = start(settings=SETTINGS | {"hosts": [{"name": name}]})
    assert admin("revoke", name, "--yes", "--reason", "stolen").status == 0
    plane.api.add(join := make.bootstrap(name))
    assert "by admin at 20" in daemon.decided(join, "wait", "Revoked")["message"]
    daemon.reaches("csr_approver_pending_csrs", 1, reason="Revoked")
    assert daemon.series("csr_approver_stuck_nodes") == [0]

    assert admin("explain", f"node/{name}").out.startswith(f"{name} is revoked")
    assert f"`csr-approver revoke --list` shows: {name}." in admin("hosts").err
    for command in (("admit", name, "--yes"), ("token", name)):
        result = admin(*command)
        assert (result.status, "stolen" in result.out + result.err) == (1, True)
    assert admin("snapshot", tmp_path / "snapshot.json").status == 0
    assert (
        json.loads(cli("audit", "-f", tmp_path / "snapshot.json", "-o", "json").out)["items"][0]["reason"] == "Revoked"
    )

    assert admin("revoke", "--undo", name, "--yes").status == 0
    daemon.decided(join, "approve")

    # Its Node comes back once after a new bootstrap, and once without.
    for node in (name, "by-itself"):
        plane.api.add(make.node(node))
        plane.api.delete(make.node(node))
    plane.api.add(again := make.bootstrap(name))
    plane.api.approve(again)
    plane.api.add(make.node(name), make.node("by-itself"))
    assert (
        "revoke by-itself" in daemon.logged("a deleted Node came back with no new bootstrap", node="by-itself")["hint"]
    )
    assert daemon.lines("a deleted Node came back with no new bootstrap", node=name) == []
