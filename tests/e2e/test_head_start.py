"""The head start's policy on a real API server, and the chart's daemon against the real kube-controller-manager."""

import json
import signal
import subprocess
import time

import pytest
import yaml

from lab import kubeadm, pki, tools
from lab.api import Api, RefusedError, in_parallel, path_of
from lab.deploy import RELEASES
from lab.objects import Objects, as_control_plane, as_not_ready, binding, plain
from lab.plane import ControlPlane
from lab.processes import wait_for
from lab.release import Release, wait_for_the_head_start

make = Objects()
HELD, CLEARED = "csr-approver/held", "csr-approver/cleared"
POLICY = plain("admissionregistration.k8s.io/v1", "ValidatingAdmissionPolicy", "csr-approver.head-start")
APPROVED = ("Approved", "AutoApproved")


@pytest.fixture
def installed(stack):
    plane = stack.enter_context(ControlPlane(crds=()))
    plane.api.add(*kubeadm.AUTO_APPROVAL, as_control_plane(make.node("cp")))
    release = stack.enter_context(Release(plane, {}))
    wait_for_the_head_start(plane)
    return plane, release


def annotated(csr, annotations):
    csr["metadata"]["annotations"] = annotations
    return csr


def filled(csr):
    return annotated(csr, {"a": "x" * (262_144 - 1)})


def annotations_of(api, csr):
    return api.get(path_of(csr))["metadata"].get("annotations", {})


def is_stopped(api, csr):
    return HELD in annotations_of(api, csr) or (api.verdict(csr) or "-")[0] == "Denied"


def may_be_approved(plane, csr):
    manager = Api(plane.port, plane.ca_file, plane.tokens["controller-manager"])
    approved = {"status": {"conditions": [{"type": "Approved", "status": "True"}]}}
    try:
        manager.patch(csr, approved, "/approval?dryRun=All")
    except RefusedError as error:
        if "csr-approver" not in str(error):
            raise
        return False
    return True


def test_the_policy_passes_only_what_is_cleared_or_old_and_not_held(installed):
    plane, _ = installed

    def join(age=0, *, cleared=False, change=lambda csr: csr, requester=(), **more):
        csr = change(
            make.bootstrap_as("w1", *requester, age=age) if requester else make.bootstrap("w1", age=age, **more)
        )
        if cleared:
            csr["metadata"].setdefault("annotations", {})[CLEARED] = csr["metadata"]["uid"]
        return csr

    def held(csr):
        return annotated(csr, {HELD: ""})

    cases = {
        "new, with no annotations or conditions": (join(), False),
        "nearly old enough": (join(12), False),
        "old": (join(21), True),
        "cleared": (join(cleared=True), True),
        "cleared with another uid": (join(change=lambda csr: annotated(csr, {CLEARED: "guess"})), False),
        "cleared with nothing": (join(change=lambda csr: annotated(csr, {CLEARED: ""})), False),
        "held and old": (join(99, change=held), False),
        "held and cleared": (join(cleared=True, change=held), False),
        "new and of the largest size": (
            filled(join(pem=b"x" * 800_000 + b"\n" + pki.request_pem(pki.node_subject("w1")))),
            False,
        ),
        "old and full": (join(21, change=filled), True),
        "old, with a name too long for us to read": (join(21, name="n" * 1025), False),
        "new, by a user with no groups": (
            join(requester=("x",), change=lambda csr: csr["spec"].pop("groups") and csr),
            False,
        ),
        "new, by a user in the nodes' group": (join(requester=("x", "system:nodes")), False),
        "a node's renewal": (make.renewal("w1"), True),
    }
    for csr, _ in cases.values():
        plane.plant([csr])
    assert {name: may_be_approved(plane, csr) for name, (csr, _) in cases.items()} == {
        name: expected for name, (_, expected) in cases.items()
    }
    plane.api.add(forged := join(cleared=True))  # The API server replaces the uid that the requester chose.
    assert not may_be_approved(plane, forged)


def test_no_bad_join_gets_in_through_its_size_its_user_a_flood_or_a_failover(installed, stack, tmp_path):
    plane, release = installed
    api = plane.api
    plane.signer(approving=True)
    leader = stack.enter_context(release.run(tmp_path / "a")).ready()
    leader.logged("became the leader")
    standby = stack.enter_context(release.run(tmp_path / "b")).ready()
    api.add(binding("enrollers-join", kubeadm.AUTO_APPROVAL[0]["roleRef"]["name"], "Group", "enrollers"))
    api.add(binding("enrollers-ask", "system:node-bootstrapper", "Group", "enrollers"), as_not_ready(make.node("sick")))

    api.add(
        *(
            good := [
                make.bootstrap("new"),
                filled(make.bootstrap("full")),
                make.bootstrap_as("n", "enroller", "enrollers"),
            ]
        )
    )
    assert [wait_for(lambda csr=csr: api.verdict(csr), "a good join") for csr in good] == [APPROVED] * 3
    assert [CLEARED in annotations_of(api, csr) for csr in good] == [True] * 3

    bad = [filled(make.bootstrap("cp")), filled(make.bootstrap("localhost")), make.bootstrap("sick")]
    bad += [make.bootstrap_as(name, "enroller", "enrollers") for name in ("cp", "localhost")]
    bad += [make.bootstrap("cp") for _ in range(100)]
    in_parallel(api.create, bad)
    wait_for(lambda: all(is_stopped(api, csr) for csr in bad), "the holds")
    leader.stop(signal.SIGKILL)
    for _ in range(10):
        api.add(*(pair := [make.bootstrap("cp"), make.bootstrap("localhost")]))
        bad += pair
        time.sleep(1)
    standby.logged("became the leader")
    wait_for(lambda: all(is_stopped(api, csr) or api.verdict(csr) for csr in bad[-20:]), "the new leader's answers")
    assert [csr["metadata"]["name"] for csr in bad if api.verdict(csr) == APPROVED] == []
    assert standby.metric("csr_approver_unverified_approvals_total") == 0
    assert standby.metric("csr_approver_foreign_approvals_total") == 0


def test_doctor_tries_the_policy_and_says_how_to_end_holds_with_no_leader(installed, tmp_path, cli):
    plane, release = installed
    api, kubeconfig = plane.api, plane.kubeconfig("admin")

    def doctor(words):
        items = json.loads(cli("doctor", "-o", "json", "--kubeconfig", kubeconfig).out)["items"]
        return next((item for item in items if words in item["message"]), None)

    with release.run(tmp_path).ready() as daemon:
        api.add(join := make.bootstrap("cp"))
        daemon.logged("join held")
        assert doctor("could not approve the held join")["status"] == "ok"
        assert not doctor("stay held")
        assert api.verdict(join) is None

        spec = api.get(path_of(POLICY))["spec"]
        broken = [{"expression": "oldObject.metadata.noSuchField == 1"}]
        api.patch(POLICY, {"spec": {"validations": broken}})
        wait_for(lambda: may_be_approved(plane, join), "the broken policy")
        assert doctor("The head start does not work")["status"] == "fail"
        api.patch(POLICY, {"spec": spec})
        daemon.stop()
    command = doctor("stay held")["remedy"].splitlines()[1].split()
    subprocess.run([tools.find("kubectl"), *command[1:], "--kubeconfig", kubeconfig], check=True)
    assert HELD not in annotations_of(api, join)


def test_this_daemon_works_with_the_last_releases_policy(installed, tmp_path, stack, cli):
    plane, release = installed
    api = plane.api
    api.patch(POLICY, {"spec": yaml.safe_load((RELEASES / "59abd6f/head-start.yaml").read_text())})
    plane.plant([probe := make.bootstrap("probe", age=6)])
    wait_for(lambda: may_be_approved(plane, probe), "the old policy")
    plane.signer(approving=True)
    stack.enter_context(release.run(tmp_path)).ready().logged("became the leader")
    api.add(bad := make.bootstrap("cp"), good := make.bootstrap("new"))
    assert wait_for(lambda: api.verdict(good), "the good join") == APPROVED
    assert is_stopped(api, bad)
    assert "is from an earlier release" in cli("doctor", "--kubeconfig", plane.kubeconfig("admin")).out
