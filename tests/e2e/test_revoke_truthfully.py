"""What `revoke` does when something is in its way, and what it tells the operator afterwards."""

import json

import pytest

from lab.api import path_of
from lab.objects import Objects, plain
from lab.proxy import Refuse
from tests.e2e.test_revoke import MERGE, POLICY, READS, Worker

make = Objects()


@pytest.fixture
def run(plane, cli):
    return lambda *arguments, via="": cli(*arguments, "--kubeconfig", plane.kubeconfig("admin", via))


def edit_the_list(api, old, new):
    (condition,) = api.get(POLICY)["spec"]["matchConditions"]
    edited = condition | {"expression": condition["expression"].replace(old, new, 1)}
    api.send("PATCH", POLICY, {"spec": {"matchConditions": [edited]}}, MERGE)


def test_the_steps_are_safe_in_their_order_and_name_the_lasting_tokens(plane, run, save):
    config = save({"nodeGroups": [{"name": "g", "nodes": ["w*"], "join": "token", "maxNodes": 5}]}, "config.yaml")
    token = run("token", "--group", "g", "--ttl", "0", "--config", config).out
    said = run("revoke", name := Worker(plane).name, "--yes").out
    assert said.index("Restart every API server") < said.index("Rotate the Secrets")
    assert "verified outside" in said
    assert f"kubectl -n kube-system delete secret bootstrap-token-{token[:6]}" in said
    assert "restart any that still runs" in run("revoke", "--undo", name, "--yes").out


def test_one_refused_deletion_stops_no_other(plane, api, proxy, run):
    worker = Worker(plane)
    api.add(
        *(others := [plain("v1", "Pod", f"{worker.name}-{n}", "other", spec=worker.pod["spec"]) for n in range(40)])
    )
    protected = (path_of(worker.node), path_of(others[0]))
    proxy.fault = lambda call: Refuse(403) if call.method == "DELETE" and call.path.split("?")[0] in protected else None
    result = run("revoke", worker.name, "--yes", "-o", "json", via=proxy.url)
    assert result.status == 1
    assert [fault.split()[0] for fault in json.loads(result.out)["notDone"]] == ["Node", "Pod"]
    assert [pod for pod in others if api.exists(path_of(pod))] == others[:1]


def test_a_job_that_will_bring_its_pod_back_is_named(plane, api, run):
    worker = Worker(plane)
    template = {"spec": worker.pod["spec"] | {"restartPolicy": "Never"}}
    api.add(plain("batch/v1", "Job", worker.name, "other", spec={"template": template}))
    result = run("revoke", worker.name, "--yes")
    assert result.status == 1
    assert f"NOT DONE: Job other/{worker.name} will bind new pods" in result.out


def test_it_needs_no_settings_and_clears_the_list_that_an_uninstall_left(plane, api, run, save):
    worker = Worker(plane)
    api.add(
        hosts := plain("v1", "ConfigMap", "csr-approver-hosts", "other", data={"hosts.yaml": f"- name: {worker.name}"})
    )
    assert run("revoke", worker.name, "--yes", "--config", save("polcy: [", "config.yaml")).status == 0
    assert worker.can() == READS
    assert api.get(path_of(hosts))["data"]["hosts.yaml"].strip() == "[]"


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("[\n", "['system:node:by-hand',\n"),
        ("request", 'request.userInfo.username == "system:node:by-hand" || request'),
    ],
)
def test_a_name_that_was_added_by_hand_is_kept(api, run, old, new):
    run("revoke", "first", "--yes")
    edit_the_list(api, old, new)
    run("revoke", "second", "--yes")
    assert [item["node"] for item in json.loads(run("revoke", "--list", "-o", "json").out)["items"]] == [
        "by-hand",
        "first",
        "second",
    ]


def test_an_edit_that_cannot_be_kept_is_refused_with_the_cause(api, run):
    run("revoke", "first", "--yes")
    edit_the_list(api, "[\n", '["alice",\n')
    assert "alice" in run("revoke", "second", "--yes").err


@pytest.mark.parametrize(
    "change",
    [{"validations": [{"expression": "true"}]}, {"matchConstraints": {"objectSelector": {"matchLabels": {"a": "b"}}}}],
)
def test_doctor_fails_a_list_that_was_narrowed(api, run, change):
    run("revoke", "first", "--yes")
    assert "can write again" not in run("doctor").out
    api.send("PATCH", POLICY, {"spec": change}, MERGE)
    assert "FAIL Revoked nodes can write again" in run("doctor").out


def test_an_object_whose_namespace_is_gone_can_still_be_deleted(plane, api, run):
    run("revoke", "first", "--yes")
    orphan = plain("v1", "ConfigMap", "orphan", "gone")
    plane.plant([orphan])
    api.delete(orphan)
    assert not api.exists(path_of(orphan))


def test_a_lifted_revocation_is_reported_and_comes_back_from_a_saved_list(api, run, save, start):
    daemon = start()
    run("revoke", "stolen-1", "--reason", "stolen", "--yes")
    daemon.logged("node revoked", node="stolen-1", revoked_by="admin")
    saved = run("revoke", "--list", "-o", "json").out
    api.send("DELETE", POLICY)
    daemon.logged("revocation lifted", node="stolen-1", reason="stolen")
    assert daemon.metric("csr_approver_lifted_revocations_total") == 1
    assert run("revoke", "--from", save(saved.encode("utf-16"), "saved.json"), "--yes").status == 0
    assert run("revoke", "--list", "-o", "json").out == saved


def test_what_was_settled_while_no_replica_ran_is_logged_and_reviewed(plane, start):
    plane.plant([csr := make.settled(make.bootstrap("localhost", age=1800), "Approved", age=1800)])
    line = start().logged("settled", uid=csr["metadata"]["uid"])
    assert line["review"] == "wrong"
