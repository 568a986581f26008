"""What is remembered of settled requests."""

from dataclasses import replace

from approver.kube.csr import read_request
from approver.policy.inquiry import Inquiry
from approver.telling.review import history as module
from approver.telling.review.history import History
from approver.telling.review.stuck import Waiting, stuck_nodes
from tests.world import NOW, World, make

WORLD = World(make.node("w1"))


def settled(verdict, node="w1", age=0, **more):
    return read_request(make.settled(make.renewal(node, age=age), verdict, "Localhost", age=age, **more))


def history_of(*requests):
    history = History(WORLD.settings)
    for request in requests:
        history.note(request)
    return history


def stuck_since(history, *waiting):
    found = stuck_nodes(waiting, history, Inquiry(WORLD.index, WORLD.settings, NOW))
    return [NOW - node.since for node in found]


def test_a_node_is_stuck_from_its_oldest_denial_that_still_exists():
    old, new = settled("Denied", age=200), settled("Denied", age=10)
    history = history_of(old, new)
    assert stuck_since(history) == [200]
    history.note_deleted(old)
    assert stuck_since(history) == [10]
    history.note_deleted(new)
    assert history.of_node == {}


def test_an_approval_ends_that_and_outlasts_its_request():
    denial, approval = settled("Denied", age=200), settled("Approved", age=100)
    history = history_of(denial, approval, approval)
    assert stuck_since(history) == []
    for request in (approval, denial):
        history.note_deleted(request)
    assert stuck_since(history, Waiting(read_request(make.renewal("w1", age=150)), "NoHost")) == []


def test_a_pending_request_after_a_denial_carries_the_streak_on():
    waiting = Waiting(read_request(make.renewal("w1", age=5)), None)
    assert stuck_since(history_of(settled("Denied", age=60)), waiting) == [60]


def test_an_approval_counts_as_unissued_until_it_is_signed_or_deleted():
    unsigned, failed = settled("Approved", age=100, signed=False), settled("Failed", "w2", signed=False)
    history = history_of(unsigned, replace(failed, signer_failed=True), replace(unsigned, uid="x", signer="another"))
    assert (history.unissued(NOW), history.unissued(NOW - 90), list(history.of_node)) == (2, 1, [("w1", "renewal")])
    history.note_deleted(unsigned)
    assert history.unissued(NOW) == 1


def test_of_too_many_nodes_the_oldest_are_forgotten(monkeypatch):
    monkeypatch.setattr(module, "MAX_HISTORIES", 4)
    history = history_of(*(settled("Denied" if age % 2 else "Approved", f"w{age}", age) for age in range(5)))
    assert sorted(node for node, _ in history.of_node) == ["w0", "w1", "w2", "w3"]
