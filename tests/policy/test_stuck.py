import pytest

from approver.kube.csr import read_request
from approver.model.sources import Changed
from approver.policy.inquiry import Inquiry
from approver.telling.review.history import History
from approver.telling.review.stuck import Waiting, stuck_nodes
from tests.world import NOW, World, instance, make

HOST = make.joined("w1")
MINUTE = 60


def asking(minutes, **more):
    return make.serving("w1", "192.0.2.9", age=minutes * MINUTE, **more)


def stuck(world, *csrs, deleted=None):
    history, entries = History(world.settings), []
    for csr in csrs:
        if "status" in csr:
            history.note(read_request(csr))
        else:
            entries.append(Waiting(read_request(csr), world.decide(csr).reason))
    if deleted:
        world.index.apply(Changed("nodes", deleted, None), NOW - 1)
    found = stuck_nodes(entries, history, Inquiry(world.index, world.settings, NOW))
    return [((NOW - one.since) / MINUTE, one.reason) for one in found]


@pytest.mark.parametrize("order", [1, -1])
def test_the_time_runs_across_requests_replaced_every_15_minutes_from_the_last_approval(order):
    csrs = [asking(80), make.settled(asking(65), "Approved"), asking(46), asking(31), asking(16), asking(1)]
    assert stuck(World(HOST), *csrs[::order]) == [(46, "UnknownAddress")]


@pytest.mark.parametrize(("last", "expected"), [(4, [(30, "Localhost")]), (6, [])])
def test_a_node_that_is_denied_again_and_again(last, expected):
    denials = [make.settled(asking(age), "Denied", "Localhost", age=age * MINUTE) for age in (20, 30, last)]
    assert stuck(World(HOST), *denials) == expected


def test_another_approvers_reason_is_no_label():
    assert stuck(World(HOST), make.settled(asking(1), "Denied", "free\ntext")) == [(1, "DeniedByOther")]


@pytest.mark.parametrize(("name", "limit"), [("csr-a", 20), ("node-csr-a", 65)])
def test_a_node_that_stopped_asking_is_not_stuck(name, limit):
    assert stuck(World(HOST), asking(limit - 1, name=name))
    assert not stuck(World(HOST), asking(limit, name=name))


def test_a_spot_instance_that_died_is_not_stuck():
    cluster = make.joined("w1", provider_id="aws:///a/i-1")
    assert stuck(World(cluster, instances=[instance("i-1", "10.0.0.1")]), asking(11))
    assert not stuck(World(cluster, instances=[instance("i-1", "10.0.0.1", "terminated")]), asking(11))
    assert not stuck(World(make.node("w1"), make.machine("m", "w1", phase="Deleting")), asking(11))
    assert not stuck(World(make.node("w1")), asking(11), deleted="w1")


def test_an_unknown_requester_counts_only_under_an_existing_nodes_name():
    csr = make.bootstrap("w1", age=MINUTE)
    csr["spec"]["groups"] = []
    assert (stuck(World(HOST), csr), stuck(World(), csr)) == ([(1, "UnknownRequester")], [])


def test_ignored_nodes_are_not_stuck():
    assert not stuck(World(HOST, policy={"ignoreNodes": ["w*"]}), asking(11))


def test_a_join_that_we_leave_alone_and_nobody_else_approves_is_stuck():
    assert stuck(World(nodeClientCert={"disabled": True}), make.bootstrap("w1", age=MINUTE)) == [(1, "Disabled")]


def test_a_node_that_asks_after_its_node_was_deleted_is_stuck():
    assert stuck(World(make.node("w1")), asking(0), deleted="w1")
