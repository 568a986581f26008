import pytest

from approver.kube.csr import read_request
from approver.model.sources import Failed, Listed, Loading
from approver.policy.inquiry import Inquiry
from approver.telling.review.conditions import Condition
from approver.telling.review.diagnosis import diagnose
from approver.telling.review.history import History
from approver.telling.review.risk import risk_to
from approver.telling.review.stuck import Waiting, stuck_nodes
from approver.telling.trial import Trial
from lab.objects import revoked
from lab.objects import revoked as revoked_list
from tests.world import NOW, World, make

SOURCE = "revoked-nodes"
GROUPS = [{"name": "g", "nodes": ["w*"], "networks": ["192.0.2.0/24"], "join": "any", "maxNodes": 9}]
GOOD = {
    "a Machine's join": ([make.machine("m", "w1", phase="Provisioned")], {}, make.bootstrap("w1")),
    "its own token": ([], {}, make.with_token("w1", "abcdef", "w1")),
    "a group's join": ([], {"nodeGroups": GROUPS}, make.bootstrap("w1")),
    "a renewal": ([make.node("w1")], {}, make.renewal("w1")),
    "serving": (make.joined("w1", "192.0.2.1"), {}, make.serving("w1", "w1", "192.0.2.1")),
}


@pytest.mark.parametrize(("objects", "settings", "csr"), GOOD.values(), ids=GOOD)
def test_only_the_very_name_waits_and_it_is_never_denied_or_offered_a_fix(objects, settings, csr):
    assert World(objects, revoked("w", "w10"), **settings).decide(csr).verdict == "approve"
    policy = {"recovery": {"enabled": True}, "denyAfter": "1m"}
    decision = World(objects, revoked("w1"), **settings, policy=policy).decide(csr, NOW + 86400)
    assert (decision.verdict, [f.reason for f in decision.findings]) == ("wait", ["Revoked"])
    assert (decision.fix, decision.needs, decision.admission) == (None, (), None)


def test_what_no_kubelet_sends_is_still_denied():
    assert World(revoked("w1")).outcome(make.serving("w1", "localhost")) == "deny Localhost"


def test_revoking_and_lifting_wake_the_request():
    world, csr = World(make.node("w1"), revoked("w1")), make.renewal("w1")
    assert set(world.decide(csr).keys) & world.index.apply(Listed(SOURCE, {}))
    assert world.outcome(csr) == "approve NodeRenewed"


@pytest.mark.parametrize(
    ("update", "outcome"),
    [
        (Failed(SOURCE, "forbidden (HTTP 403)"), "approve NodeRenewed"),
        (Loading(SOURCE), "wait SourceUnavailable"),
        (Failed(SOURCE, "etcd is down (HTTP 500)"), "wait SourceUnavailable"),
    ],
)
def test_a_list_that_we_may_not_read_is_left_to_the_api_server_and_one_that_fails_is_waited_for(update, outcome):
    world = World(make.node("w1"))
    world.index.apply(update)
    assert world.outcome(make.renewal("w1")) == outcome


@pytest.mark.parametrize("is_revoked", [False, True])
def test_it_is_neither_stuck_nor_at_risk(is_revoked):
    node = make.node("w1", "192.0.2.9")
    world = World(make.machine("m", "w1", link="w1"), node, [revoked("w1")] * is_revoked)
    waiting = [Waiting(read_request(make.serving("w1", "192.0.2.9", age=700)), "Any")]
    inquiry, cluster = Inquiry(world.index, world.settings, NOW), Trial(world.index, world.settings, NOW)
    assert bool(list(stuck_nodes(waiting, History(world.settings), inquiry))) is not is_revoked
    assert bool(risk_to(world.index.node("w1"), cluster)) is not is_revoked
    assert (diagnose("w1", [], {}, cluster).condition is Condition.REVOKED) is is_revoked


def test_in_a_fleet_the_hint_names_the_cluster():
    world = World(revoked("w1"))
    world.settings = world.settings.for_workload_cluster("team/prod")
    assert "revoke --undo --cluster team/prod w1" in world.decide(make.renewal("w1")).hint


@pytest.mark.parametrize("csr", [make.bootstrap("metal-1.corp"), make.serving("metal-1.corp", "metal-1.corp")])
def test_a_host_that_has_a_revoked_name_vouches_for_nothing(csr):
    hosts = [{"name": "metal-1", "addresses": ["metal-1.corp"]}]
    assert "Revoked" in World(revoked_list("metal-1"), hosts=hosts).reasons(csr)


def test_no_proof_gives_a_revoked_name_to_another_node():
    world = World(revoked_list("w1"), make.node("w1.corp"), nodeGroups=[{"name": "g", "nodes": ["w*"]}])
    assert world.outcome(make.serving("w1.corp", "w1")) == "wait Revoked"
