"""Machines before they have addresses, and MachinePools."""

from functools import partial

import pytest

from approver.engine import catalog
from approver.model.evidence import ObjectRead, Reread
from approver.model.sources import Listed
from approver.policy.inquiry import Inquiry
from approver.policy.rules.credentials import require_pools
from lab import cluster_api as capi
from lab import records
from tests.world import NOW, World, belongs_to, make

machine = partial(capi.machine, make)
APPROVED = "approve CredentialVerified"
SOURCE = "cluster.x-k8s.io/prod"


def world_of(*objects, kinds=(), bind_tokens=True, **settings):
    return World(*objects, machines=[capi.settings(*kinds, bind_tokens=bind_tokens)], **settings)


def change(world, obj, now=NOW, deleted=False):
    (feed,) = (feed for feed in catalog.feeds(world.settings) if belongs_to(feed, obj))
    return world.index.apply(feed.changed(obj, deleted=deleted), now)


def test_its_own_name_its_infrastructures_and_a_literal_registration_name_admit():
    m = machine("m")
    m["spec"]["infrastructureRef"]["name"] = "infra"
    world = world_of(m, capi.config("m", "aaaaaa", "Literal"), policy={"domains": ["corp"]})
    outcomes = [world.outcome(make.with_token(name, "aaaaaa")) for name in ("m", "infra", "literal", "m.corp", "next")]
    assert outcomes == [*[APPROVED] * 4, "wait NoHost"]
    assert world.outcome(make.with_token("m", "zzzzzz")) == "wait UnboundCredential"


@pytest.mark.parametrize(("age", "outcome"), [(60, "approve HostVerified"), (9999, "wait OutsideJoinWindow")])
def test_a_provisional_name_has_the_join_window(age, outcome):
    assert world_of(machine("m", age=age), bind_tokens=False).outcome(make.bootstrap("m")) == outcome


def test_an_openshift_machine_has_no_provisional_name():
    assert World(make.machine("m")).outcome(make.bootstrap("m")) == "wait NoHost"


@pytest.mark.parametrize("config", [[], capi.config("m")])
def test_nobody_joins_as_a_machine_whose_token_is_still_to_come(config):
    assert world_of(machine("m"), config).outcome(make.bootstrap("m")) == "wait UnboundCredential"


def test_a_machine_that_will_never_have_a_token_is_judged_by_its_window():
    config = capi.config("m") | {"status": {"dataSecretName": "m"}}
    assert world_of(machine("m"), config).outcome(make.bootstrap("m")) == "approve HostVerified"


def test_a_provisional_name_is_void_if_another_host_lists_it():
    objects = [machine("w1"), capi.config("w1", "aaaaaa"), machine("b", "w1", "192.0.2.1"), capi.config("b", "bbbbbb")]
    assert [world_of(objects).outcome(make.with_token("w1", token)) for token in ("aaaaaa", "bbbbbb")] == [
        "wait CredentialMismatch",
        APPROVED,
    ]


@pytest.mark.parametrize(
    ("objects", "settings", "way"),
    [
        ([], {"hosts": [{"name": "w1"}]}, "sameAs: Machine other/w1"),
        ([records.hardware("w1", "192.0.2.1")], {"resources": [{"preset": "tinkerbell"}]}, "`infrastructure`"),
    ],
)
def test_the_hint_says_how_to_tie_a_record_to_the_machine_that_expects_its_name(objects, settings, way):
    world = world_of(machine("w1"), capi.config("w1", "aaaaaa"), objects, **settings)
    assert way in world.decide(make.with_token("w1", "aaaaaa")).hint


def test_once_the_machine_has_names_a_provisional_one_admits_nobody_but_still_takes_the_host():
    named = [machine("m", "rack7", "192.0.2.1"), capi.config("m", "aaaaaa")]
    assert world_of(named).outcome(make.with_token("m", "aaaaaa")) == "wait CredentialMismatch"
    assert world_of(named, make.node("m")).outcome(make.with_token("rack7", "aaaaaa")) == "wait HostTaken"
    (claimed := world_of(named)).index.note_approved("m", NOW - 60)
    assert claimed.outcome(make.with_token("rack7", "aaaaaa")) == "wait HostTaken"
    anothers = [make.node("m"), machine("other", "m", link="m")]
    assert world_of(named, anothers).outcome(make.with_token("rack7", "aaaaaa")) == APPROVED


def test_the_provisional_name_of_its_linked_node_stays_a_valid_san():
    world = world_of(machine("m", "rack7", "192.0.2.1", link="m"), make.node("m"))
    assert world.outcome(make.serving("m", "m", "192.0.2.1")) == "approve HostVerified"


def test_a_machine_takes_its_infrastructures_addresses_until_it_has_its_own():
    world = world_of(machine("m"), capi.config("m", "aaaaaa"), kinds=["FooMachine"])
    waiting = world.decide(join := make.with_token("rack7", "aaaaaa"))
    assert not change(world, capi.infrastructure("m", "rack7", "192.0.2.1")).isdisjoint(waiting.keys)
    assert world.outcome(join) == APPROVED
    change(world, make.node("rack7"))
    assert world.outcome(serving := make.serving("rack7", "rack7", "192.0.2.1")) == "approve HostVerified"
    change(world, machine("m", "rack7", "192.0.2.2"))
    assert world.outcome(serving) == "wait UnknownAddress"


def test_an_infrastructure_machine_alone_vouches_for_nothing_and_one_that_is_unread_denies_nothing():
    world = world_of(capi.infrastructure("m", "rack7"), kinds=["FooMachine"])
    assert world.outcome(make.bootstrap("rack7")) == "wait NoHost"
    assert world.fail(f"{SOURCE}/foomachines").outcome(make.bootstrap("rack7", age=9999)) == "wait SourceUnavailable"


def test_an_infrastructure_machine_is_read_again_before_its_name_is_admitted():
    world = world_of(machine("m"), capi.config("m", "aaaaaa"), capi.infrastructure("m", "rack7"), kinds=["FooMachine"])
    world.age(source := f"{SOURCE}/foomachines", 0).answer(ObjectRead(source, "other/m"), Reread(None))
    assert "FooMachine other/m has changed" in world.decide(make.with_token("rack7", "aaaaaa")).message


@pytest.mark.parametrize("told_by", [{"kind": "KubevirtMachine"}, {"provider_id": "kubevirt://m"}])
def test_a_kubevirt_machine_repeats_its_guest(told_by):
    objects = [machine("m", "m", "203.0.113.9", link="m", **told_by), make.node("m")]
    csr = make.serving("m", "203.0.113.9")
    assert world_of(objects).outcome(csr) == "approve HostVerified"
    assert world_of(objects, resources=[records.settings("kubevirt")]).outcome(csr) == "wait UnknownAddress"
    neighbour = [machine("n", "n", "203.0.113.9", link="n"), make.node("n")]
    assert world_of(objects, neighbour).outcome(make.serving("n", "203.0.113.9")) == "approve HostVerified"


def pool(name, token, *machines, age=0):
    return [
        capi.pool(name),
        capi.config(name, token, of_pool=True),
        *(machine(m, m, pool=name, age=age) for m in machines),
    ]


def test_a_pools_token_and_its_machines_are_bound_to_each_other():
    world = world_of(pool("a", "aaaaaa", "a0", age=9999), pool("b", "bbbbbb", "b0"), pool("empty", "eeeeee"))
    change(world, make.machine("plain", "plain", cluster="prod", namespace="other"))
    wishes = {
        ("a0", "aaaaaa"): APPROVED,
        ("a0", "bbbbbb"): "wait CredentialMismatch",
        ("a0", "eeeeee"): "wait UnboundCredential",
        ("a0", "zzzzzz"): "wait UnboundCredential",
        ("a1", "aaaaaa"): "wait NoHost",
        ("plain", "aaaaaa"): "wait CredentialMismatch",
        ("plain", "eeeeee"): "approve HostVerified",
    }
    assert {wish: world.outcome(make.with_token(*wish)) for wish in wishes} == wishes


@pytest.mark.parametrize("bind_tokens", [False, True])
@pytest.mark.parametrize(("age", "verdict"), [(890, "approve"), (910, "wait")])
def test_a_pools_machine_may_come_up_to_15_minutes_after_its_node_asked(bind_tokens, age, verdict):
    world = world_of(pool("a", "aaaaaa", "a0"), bind_tokens=bind_tokens)
    assert world.decide(make.with_token("a0", "aaaaaa", age=age)).verdict == verdict


def test_a_pools_replaced_token_counts_for_15_minutes_and_a_machines_does_not():
    world = world_of(pool("a", "aaaaaa", "a0"), machine("m", "m"), capi.config("m", "mmmmmm"))
    change(world, capi.config("a", "cccccc", of_pool=True))
    change(world, capi.config("m", "nnnnnn"))
    old = make.with_token("a0", "aaaaaa")
    assert [world.outcome(old, NOW + seconds) for seconds in (899, 901)] == [APPROVED, "wait UnboundCredential"]
    assert world.outcome(make.with_token("m", "mmmmmm")) == "wait UnboundCredential"
    assert world_of(pool("a", "cccccc", "a0")).outcome(old) == "wait UnboundCredential"
    world.index.forget(claims_before=0, answers_before=NOW + 1000)
    assert world.index.items("token aaaaaa") == ()


def test_without_the_pools_only_their_machines_wait():
    world = world_of(pool("a", "aaaaaa", "a0"), machine("m", "m"), capi.config("m", "mmmmmm"))
    world.index.apply(Listed(f"{SOURCE}/machinepools", {}))
    assert "MachinePool other/a of Machine other/a0 was not found" in world.decide(make.bootstrap("a0")).message
    world.fail(f"{SOURCE}/machinepools")
    assert world.outcome(make.with_token("a0", "aaaaaa")) == "wait SourceUnavailable"
    assert world.outcome(make.with_token("m", "mmmmmm")) == APPROVED


def test_the_fix_for_a_join_with_a_machines_token_ties_the_name_to_that_machine():
    objects, join = [machine("m"), capi.config("m", "aaaaaa")], make.with_token("rack7", "aaaaaa")
    fix = world_of(objects).decide(join).fix
    assert (fix.settings["hosts"][0]["sameAs"], "--same-as" in fix.command) == ("Machine other/m", True)
    assert world_of(objects, **fix.settings).outcome(join) == APPROVED


def test_a_replaced_token_stops_counting_on_the_second():
    world = world_of(pool("a", "aaaaaa", "a0"))
    change(world, capi.config("a", "cccccc", of_pool=True))
    assert world.outcome(make.with_token("a0", "aaaaaa"), NOW + 900) == "wait UnboundCredential"


def test_a_pools_token_admits_no_other_host_while_the_pools_cannot_be_read():
    world = world_of(pool("a", "aaaaaa", "a0"), hosts=[{"name": "other"}]).fail(f"{SOURCE}/machinepools")
    assert world.outcome(make.with_token("other", "aaaaaa")) == "wait SourceUnavailable"


def test_the_message_says_whose_token_is_wanted_or_was_used():
    world = world_of(pool("a", "aaaaaa", "a0"), machine("m", "m"), capi.config("m", "mmmmmm"))
    assert world.decide(make.bootstrap("a0")).message.endswith("has the token of its MachinePool")
    assert world.decide(make.bootstrap("m")).message.endswith("has a token of its own")
    assert world.decide(make.with_token("a0", "mmmmmm")).message.endswith("is for Machine other/m")


def test_a_missing_pool_is_noticed_behind_a_machine_that_has_none():
    world = world_of(machine("a-own", "w1"), machine("b-pooled", "w1", pool="gone"))
    inquiry = Inquiry(world.index, world.settings, NOW)
    require_pools(inquiry, world.index.items("address w1"))
    assert [hint for _, hint in inquiry.outages] == ["If this is a dump, add the MachinePools to it."]
