"""A waiting request is judged again only for the keys that its decision names, so none may be missing."""

import pytest

from approver.model import keys
from approver.model.evidence import Addresses, Failure, Handshake, Lookup, NodeRead
from approver.model.sources import Changed, Listed
from lab.objects import kubelet_ca
from tests.world import AWS_SOURCE, MACHINES, NOW, World, instance, make

JOIN, NODE = make.bootstrap("w1"), make.node("w1", "192.0.2.1")
DNS = {"namePattern": "w1", "networks": ["192.0.2.0/24"]}


def listed_again(world, source):
    return Listed(source, dict(world.index.table(source)), as_of=NOW)


def test_a_machine_wakes_the_request_for_its_name_and_no_other():
    world = World(make.machine("other", "w9"))
    ours, others = (world.decide(make.bootstrap(name)).keys for name in ("w1", "w2"))
    (record,) = World(make.machine("m", "w1")).index.table(MACHINES).values()
    touched = world.index.apply(Changed(MACHINES, record.key, record))
    assert touched.intersection(ours)
    assert touched.isdisjoint(others)


def test_a_source_that_fails_wakes_those_that_read_it():
    assert keys.source(MACHINES) in World().decide(JOIN).keys


def test_fresh_data_wakes_those_for_which_it_was_stale():
    world = World(instances=[instance("i-1", "10.0.0.1")]).age(AWS_SOURCE, 61)
    waiting = world.decide(JOIN)
    assert world.index.apply(listed_again(world, AWS_SOURCE)).intersection(waiting.keys)


def test_a_claim_on_another_of_the_hosts_names_and_the_fresh_node_are_keys():
    assert {keys.claim("alias"), NodeRead("w1")} <= set(World(make.machine("m", "w1", "alias")).ask(JOIN).keys)


def test_an_approval_asks_for_no_more_sweeps():
    decision = World(instances=[instance("i-1", "10.0.0.1")]).decide(make.bootstrap("i-1"))
    assert (decision.verdict, decision.polls, decision.hosts) == ("approve", (), ("EC2 instance i-1",))


@pytest.mark.parametrize(
    ("world", "seconds"),
    [
        (World(NODE, kubelet_ca("CA")).answer(Handshake("192.0.2.1", 10250, "CA"), Failure("no answer")), 4),
        (World(NODE, dns=DNS).answer(Lookup("w1"), Addresses(())), 15),
    ],
)
def test_a_probe_that_proved_nothing_is_repeated(world, seconds):
    assert world.decide(make.serving("w1", "w1")).recheck_at == NOW + seconds
