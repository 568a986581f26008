"""How entries, ignored networks, resources and incomplete or stale sources count."""

from dataclasses import replace

import pytest

from approver.model.evidence import Failure, ObjectRead, Reread, Sync
from approver.model.sources import Confirmed, Listed
from lab import records
from lab.objects import plain
from tests.world import AWS_SOURCE, MACHINES, NOW, World, instance, make

NODE, SERVE = make.node("w1"), make.serving("w1", "w1", "192.0.2.1")
OLD_STRANGER = make.bootstrap("w9", age=99999)


def test_an_ip_with_a_prefix_length_is_that_ip_and_no_other():
    for world in (
        World(NODE, hosts=[{"name": "w1", "addresses": ["192.0.2.1/26"]}]),
        World(NODE, make.machine("m", "w1", "192.0.2.1/26")),
    ):
        assert world.outcome(SERVE) == "approve HostVerified"
        assert world.outcome(make.serving("w1", "192.0.2.2")) == "wait UnknownAddress"


def test_an_entry_joins_the_machine_that_is_linked_to_it_by_an_ip_that_no_other_lists():
    own, hosts = make.machine("m", "192.0.2.1", link="w1"), [{"name": "w1", "addresses": ["192.0.2.1"]}]
    assert World(NODE, own, hosts=hosts).outcome(SERVE) == "approve HostVerified"
    assert World(NODE, own, make.machine("n", "192.0.2.1"), hosts=hosts).decide(SERVE).verdict == "wait"


def test_ignored_networks_neither_vouch_nor_contest_but_entries_count_there():
    policy, stale = {"ignoreNetworks": ["192.0.2.0/24"]}, make.machine("n", "w2", "192.0.2.1")
    assert World(make.joined("w1", "192.0.2.1"), policy=policy).outcome(SERVE) == "wait UnknownAddress"
    hosts = [{"name": "w1", "addresses": ["192.0.2.1"]}]
    assert World(NODE, stale, hosts=hosts).outcome(SERVE) == "wait AddressConflict"
    assert World(NODE, stale, hosts=hosts, policy=policy).outcome(SERVE) == "approve HostVerified"


def test_nothing_is_denied_for_waiting_until_something_is_set_up():
    assert World().outcome(OLD_STRANGER) == "wait NoHost"
    assert World(hosts=[{"name": "w1"}]).outcome(OLD_STRANGER) == "deny NoHost"
    assert World(dns={"namePattern": "w1", "networks": ["192.0.2.0/24"]}).outcome(OLD_STRANGER) == "deny NoHost"
    assert World(hosts=[{"name": "w1"}], policy={"denyAfter": "never"}).outcome(OLD_STRANGER) == "wait NoHost"


def test_a_resource_that_is_out_of_service_only_explains():
    settings, idle = {"resources": [{"preset": "metal3"}]}, records.bare_metal_host("w1", "192.0.2.1", in_service=False)
    assert (
        "BareMetalHost other/rack-w1 has that name, but is not in service"
        in World(NODE, idle, **settings).decide(SERVE).message
    )
    rival = records.bare_metal_host("w2", "192.0.2.1", in_service=False)
    assert World(make.joined("w1", "192.0.2.1"), rival, **settings).outcome(SERVE) == "approve HostVerified"


def test_a_resource_is_no_machine():
    world = World(
        NODE, records.hardware("w1", "192.0.2.1"), resources=[{"preset": "tinkerbell"}], policy={"requireMachine": True}
    )
    assert world.outcome(SERVE) == "wait NoHost"


def test_an_incomplete_source_vouches_for_what_it_lists_and_proves_no_absence():
    world = World(instances=[instance("i-1", "10.0.0.1")])
    world.index.apply(Listed(AWS_SOURCE, dict(world.index.table(AWS_SOURCE)), as_of=NOW, gap="a part is away"))
    assert world.outcome(make.bootstrap("i-1")) == "approve HostVerified"
    assert world.outcome(OLD_STRANGER) == "wait SourceUnavailable"


def test_a_denial_waits_for_data_from_after_its_deadline_on_the_servers_clock():
    world, csr = World(make.machine("m", "w1")), make.bootstrap("w9", age=3610)
    world.index.apply(Confirmed(MACHINES, NOW - 20))
    assert (world.decide(csr).verdict, world.decide(csr).needs) == ("wait", (Sync(MACHINES),))
    world.index.apply(Confirmed(MACHINES, NOW - 5))
    assert world.outcome(csr) == "deny NoHost"
    world.index.apply(Confirmed("nodes", NOW, skew=-60))
    assert world.outcome(csr) == "wait NoHost"


@pytest.mark.parametrize(
    ("answer", "outcome"),
    [
        (Reread, "approve HostVerified"),
        (lambda record: Reread(replace(record, active=False)), "wait SourceUnavailable"),
        (lambda _: Reread(None), "wait SourceUnavailable"),
        (lambda _: Failure("timed out"), "wait SourceUnavailable"),
    ],
)
def test_a_watched_machine_is_read_again_before_it_admits(answer, outcome):
    world, csr = World(make.machine("m", "w1")), make.bootstrap("w1")
    world.index.apply(Confirmed(MACHINES, NOW))
    (record,) = world.index.table(MACHINES).values()
    assert world.decide(csr).needs == (ObjectRead(MACHINES, record.key),)
    assert world.answer(ObjectRead(MACHINES, record.key), answer(record)).outcome(csr) == outcome


def test_a_name_that_only_an_unreadable_entry_holds_waits_and_says_how_to_mend_it():
    hosts = plain("v1", "ConfigMap", "b", "a", data={"hosts.yaml": "- {name: w1, adresses: []}"})
    decision = World(hosts, hostsConfigMap="a/b").decide(make.bootstrap("w1"))
    assert (decision.reason, "admit --remove w1" in decision.hint) == ("SourceUnavailable", True)
