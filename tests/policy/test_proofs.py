from dataclasses import replace

import pytest

from approver.model.evidence import Addresses, Certificate, Failure, Handshake, Lookup
from lab.objects import kubelet_ca
from tests.world import NOW, World, make

NODE = make.node("node-1", "192.0.2.1", "192.0.2.7")
OTHER_HOST = make.machine("other", "w9")
CSR = make.serving("node-1", "node-1", "192.0.2.1")
SHAKE = Handshake("192.0.2.1", 10250, "the CA")
CURRENT = Certificate("system:node:node-1", ("node-1", "192.0.2.1", "dropped"), NOW - 1, NOW + 1)
DNS = {"namePattern": r"node-\d+(\.corp)?", "networks": ["192.0.2.0/24"]}


def presenting(result, *objects, **settings):
    return World(NODE, kubelet_ca("the CA"), objects, **settings).answer(SHAKE, result)


def test_the_handshake_goes_to_the_first_internal_ip():
    decision = World(NODE, kubelet_ca("the CA")).decide(make.serving("node-1", "node-1", age=9999))
    assert (decision.verdict, decision.needs) == ("wait", (SHAKE,))


def test_the_current_certificate_renews_what_it_carries():
    decision = presenting(CURRENT).decide(CSR)
    assert (decision.verdict, decision.reason) == ("approve", "CertificateRenewed")
    assert [evidence.value for evidence in decision.evidence] == ["node-1", "192.0.2.1"]


def test_it_need_not_carry_a_floating_ip():
    world = presenting(CURRENT, policy={"floatingNetworks": ["192.0.2.200"]})
    assert world.outcome(make.serving("node-1", "node-1", "192.0.2.200")) == "approve CertificateRenewed"


@pytest.mark.parametrize(
    ("result", "cause"),
    [
        (replace(CURRENT, not_after=NOW - 1), "it is expired or not yet valid"),
        (replace(CURRENT, not_before=NOW + 1), "it is expired or not yet valid"),
        (replace(CURRENT, common_name="system:node:node-2"), "it is for system:node:node-2"),
        (replace(CURRENT, sans=("node-1",)), "it lacks 192.0.2.1"),
        (Failure("no answer"), "no answer"),
    ],
)
def test_a_certificate_that_proves_nothing_leaves_no_host(result, cause):
    decision = presenting(result, policy={"verifyByHandshake": False}).decide(CSR)
    assert decision.reason == "NoHost"
    assert decision.message.endswith(f"proves nothing: {cause}")


@pytest.mark.parametrize(
    "node",
    [
        *(make.node("node-1", ip) for ip in ("169.254.169.254", "fe80::1", "::ffff:169.254.0.1", "fd00:ec2::254")),
        *(make.node("node-1", ip) for ip in ("0.0.0.0", "224.0.0.1", "a-name")),
        make.node("node-1", "192.0.2.1", port=0),
    ],
)
def test_no_handshake_is_asked_for_with_an_address_that_is_no_hosts(node):
    decision = World(node, kubelet_ca("the CA"), policy={"verifyByHandshake": False}).decide(CSR)
    assert (decision.reason, decision.needs) == ("NoHost", ())
    assert "was not tried" in decision.message


def test_an_unreadable_ca_keeps_the_wait_from_ripening():
    old = make.serving("node-1", "node-1", age=9999)
    assert World(NODE, OTHER_HOST).outcome(old) == "deny NoHost"
    assert World(NODE, OTHER_HOST).fail("kubelet-ca").outcome(old) == "wait NoHost"


def test_unreadable_egress_objects_keep_the_wait_from_ripening():
    old = make.serving("node-1", "192.0.2.1", age=9999)
    assert World(NODE, OTHER_HOST).outcome(old) == "deny NoHost"
    assert World(NODE, OTHER_HOST).fail("egressips").outcome(old) == "wait NoHost"


def test_no_proof_overrides_a_conflict_a_host_or_require_machine():
    assert presenting(CURRENT, make.machine("m", "w2", "192.0.2.1")).outcome(CSR) == "wait AddressConflict"
    assert presenting(CURRENT, make.machine("m", "node-1")).outcome(CSR) == "wait UnknownAddress"
    assert presenting(CURRENT, policy={"requireMachine": True}).outcome(CSR) == "wait NoHost"


def test_dns_rules_admit_no_new_node():
    assert World(dns=DNS | {"resolve": False}).outcome(make.bootstrap("node-1")) == "wait NoHost"


def test_dns_rules_wait_for_the_handshake():
    world = World(NODE, kubelet_ca("the CA"), dns=DNS | {"resolve": False})
    assert (world.decide(CSR).verdict, world.decide(CSR).needs) == ("wait", (SHAKE,))
    assert world.answer(SHAKE, Failure("none")).outcome(CSR) == "approve DNSVerified"


@pytest.mark.parametrize(
    ("sans", "rules", "outcome"),
    [
        (["node-1.corp", "192.0.2.99"], {}, "approve DNSVerified"),
        (["node-1", "node-1.corp"], {}, "wait UnknownAddress"),
        (["node-1", "node-1.corp"], {"maxNames": 2}, "approve DNSVerified"),
        (["node-1.corp.evil"], {}, "wait UnknownAddress"),
        (["node-10"], {}, "wait UnknownAddress"),
        (["node-10"], {"hostnameCheck": False}, "approve DNSVerified"),
        (["10.0.0.1"], {}, "wait UnknownAddress"),
    ],
)
def test_dns_rules_without_resolving(sans, rules, outcome):
    assert World(NODE, dns=DNS | {"resolve": False} | rules).outcome(make.serving("node-1", *sans)) == outcome


@pytest.mark.parametrize(
    ("result", "outcome"),
    [
        (Addresses(("192.0.2.1", "192.0.2.5")), "approve DNSVerified"),
        (Addresses(("192.0.2.5",)), "deny UnknownAddress"),
        (Addresses(("192.0.2.1", "10.0.0.1")), "deny UnknownAddress"),
        (Addresses(()), "deny UnknownAddress"),
        (Failure("timed out"), "wait SourceUnavailable"),
        (Addresses(("192.0.2.1",), "AAAA timed out"), "approve DNSVerified"),
        (Addresses(("192.0.2.5",), "AAAA timed out"), "wait SourceUnavailable"),
    ],
)
@pytest.mark.parametrize("sans", [["node-1", "192.0.2.1"], ["192.0.2.1"]])
def test_dns_answers(sans, result, outcome):
    world = World(NODE, dns=DNS).answer(Lookup("node-1"), result)
    assert world.outcome(make.serving("node-1", *sans, age=9999)) == outcome


def test_a_name_must_resolve_even_with_no_ip_san():
    world = World(NODE, dns=DNS).answer(Lookup("node-1"), Addresses(()))
    assert world.decide(make.serving("node-1", "node-1")).message == "node-1 should resolve, but has no address in DNS"


def test_all_names_are_looked_up_at_once():
    decision = World(NODE, dns=DNS | {"maxNames": 2}).decide(make.serving("node-1", "node-1", "node-1.corp"))
    assert set(decision.needs) == {Lookup("node-1"), Lookup("node-1.corp")}


def test_a_name_that_breaks_a_rule_is_not_looked_up():
    assert World(NODE, dns=DNS).decide(make.serving("node-1", "exfiltrate.example")).needs == ()
    assert World(NODE, dns=DNS).decide(CSR).needs == (Lookup("node-1"),)


@pytest.mark.parametrize(("as_written", "verdict"), [(False, "approve"), (True, "wait")])
def test_the_pattern_can_be_held_to_the_san_as_it_is_written(as_written, verdict):
    world = World(NODE, dns=DNS | {"resolve": False, "matchAsWritten": as_written})
    assert world.decide(make.serving("node-1", "NODE-1")).verdict == verdict
    assert world.decide(make.serving("node-1", "node-1")).verdict == "approve"
