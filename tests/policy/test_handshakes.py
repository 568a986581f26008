"""Proof by handshake, which is what an install with no values has."""

import pytest

from approver.model.evidence import (
    Addresses,
    Certificate,
    Failure,
    Handshake,
    Inconclusive,
    Lookup,
    NoCertificateYet,
    Sans,
    ServerCertificate,
)
from approver.telling.review.unchecked import is_unchecked
from lab.objects import api_endpoints, as_control_plane
from tests.world import MACHINES, NOW, World, make

IP, OTHER = "192.0.2.10", "192.0.2.11"
NEW_KUBELET, SILENT = NoCertificateYet("alert"), Failure("it did not answer")
APPROVED, UNPROVED = "approve HandshakeVerified", "wait UnknownAddress"


def certificate(node, *sans, ends=NOW + 9):
    return Certificate(f"system:node:{node}", sans, NOW - 99, ends)


def world_of(*objects, name="w1", answer=NEW_KUBELET, node=None, **settings):
    world = World(node or make.node(name, IP, name), *objects, **settings)
    return world.answer(Handshake(IP, 10250, ""), answer).answer(ServerCertificate(), Sans(("192.0.2.250",)))


@pytest.mark.parametrize(
    ("answer", "expected"),
    [
        (NEW_KUBELET, APPROVED),
        (certificate("w1", "w1", OTHER), APPROVED),
        (certificate("w1", "w1", IP), "approve CertificateRenewed"),
        (certificate("w2", "w1", IP), UNPROVED),
        (certificate("w1", "w1", IP, ends=NOW - 1), UNPROVED),
        (SILENT, "wait NoHost"),
    ],
)
def test_only_the_nodes_own_kubelet_proves_an_ip(answer, expected):
    assert world_of(answer=answer).outcome(make.serving("w1", "w1", IP)) == expected


@pytest.mark.parametrize(
    ("settings", "objects", "is_on"),
    [
        ({"hostsConfigMap": "a/b"}, [], True),
        ({"hosts": [{"name": "x"}]}, [], False),
        ({"hosts": [{"name": "x"}], "policy": {"verifyByHandshake": True}}, [], True),
        ({"nodeGroups": [{"name": "g", "nodes": ["x*"]}]}, [], False),
        ({"policy": {"verifyByHandshake": False}}, [], False),
        ({}, [make.machine("m", "x")], False),
    ],
)
def test_by_default_it_is_on_only_while_nothing_else_is_set_up(settings, objects, is_on):
    assert (world_of(objects, **settings).outcome(make.serving("w1", "w1", IP)) == APPROVED) == is_on


def test_it_waits_while_the_machines_cannot_be_read():
    assert world_of().fail(MACHINES).outcome(make.serving("w1", IP)) == "wait SourceUnavailable"


@pytest.mark.parametrize("sans", [("w1",), ("w1", IP, "vault"), (IP, OTHER)])
def test_it_proves_no_other_name_no_unlisted_ip_and_no_name_alone(sans):
    assert world_of().outcome(make.serving("w1", *sans)) == UNPROVED


@pytest.mark.parametrize("ips", [[f"192.0.2.{n}" for n in range(20, 24)], ["169.254.169.254"]])
def test_too_many_ips_or_a_link_local_one_are_not_dialled(ips):
    decision = world_of(node=make.node("w1", IP, *ips)).ask(make.serving("w1", IP, *ips))
    assert decision.reason == "UnknownAddress"
    assert decision.needs == ()


@pytest.mark.parametrize("port", [0, 30_000])
def test_only_port_10250_counts(port):
    world = world_of(node=make.node("w1", IP, port=port), answer=SILENT).answer(Handshake(IP, port, ""), NEW_KUBELET)
    assert world.outcome(make.serving("w1", IP)) == "wait NoHost"


def test_a_silent_kubelet_is_never_denied_and_the_hint_says_where_it_was_dialled():
    world = world_of(answer=SILENT, hosts=[{"name": "x"}], policy={"verifyByHandshake": True})
    decision = world.decide(make.serving("w1", IP, age=99_999))
    assert decision.verdict == "wait"
    assert f"{IP} port 10250" in decision.hint


def test_a_command_that_cannot_reach_the_kubelet_says_that():
    world = world_of(answer=Inconclusive("no route"))
    assert is_unchecked(world.decide(make.serving("w1", IP)), world.index)


@pytest.mark.parametrize("owner", [[make.node("w2", IP)], [api_endpoints(IP), as_control_plane(make.node("cp"))]])
def test_the_vetoes_apply(owner):
    assert world_of(owner).outcome(make.serving("w1", IP)) == "wait AddressConflict"


@pytest.mark.parametrize(
    ("node", "shown", "expected"),
    [
        (make.node("w1", IP), Sans((IP,)), "wait AddressConflict"),
        (make.node("w1", IP), Failure("refused"), "wait SourceUnavailable"),
        (as_control_plane(make.node("w1", IP)), Sans((IP,)), APPROVED),
    ],
)
def test_only_a_control_plane_node_gets_what_the_api_servers_certificate_has(node, shown, expected):
    assert world_of(node=node).answer(ServerCertificate(), shown).outcome(make.serving("w1", IP)) == expected


@pytest.mark.parametrize(
    ("plain", "searched", "expected"),
    [
        (Addresses(()), Addresses(()), APPROVED),
        (Addresses((IP, "2001:db8::1")), Addresses(()), APPROVED),
        (Addresses((IP, OTHER)), Addresses(()), UNPROVED),
        (Addresses(()), Addresses(("10.96.0.7",)), UNPROVED),
        (Failure("timeout"), Addresses(()), "wait SourceUnavailable"),
        (Addresses(("2001:db8::1",), "no A record came"), Addresses(()), "wait SourceUnavailable"),
    ],
)
def test_a_name_with_a_dot_must_not_resolve_elsewhere(plain, searched, expected):
    name = "vault.vault"
    world = world_of(name=name).answer(Lookup(name), plain).answer(Lookup(name, is_searched=True), searched)
    assert world.outcome(make.serving(name, name, IP)) == expected
