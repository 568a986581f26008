"""Which waiting joins are kept from kube-controller-manager."""

import pytest

from lab import objects
from tests.world import MACHINES, World, make

BOUND = {"policy": {"requireBoundCredential": True}}
JOIN, MACHINE = make.bootstrap("w1"), make.machine("m", "w1", "w1.corp")
CASES = {
    "a Ready Node has the name": (World(make.node("w1")), JOIN, "NodeExists"),
    "the Node is silent": (World(make.node("w1", ready=False)), JOIN, None),
    "nothing is known of it": (World(), JOIN, None),
    "its host is a Ready Node": (World(MACHINE, make.node("w1.corp")), JOIN, "HostTaken"),
    "its host is a silent Node": (World(MACHINE, make.node("w1.corp", ready=False)), JOIN, None),
    "only a link is left": (World(make.machine("m", "w1", link="w1")), JOIN, None),
    "its token is another's": (World(), make.with_token("w1", "abcdef", "w2"), "CredentialMismatch"),
    "its token is unbound": (World(**BOUND), JOIN, "UnboundCredential"),
    "the bindings cannot be read": (World(**BOUND).fail(MACHINES), JOIN, None),
    "an outage is the first finding": (World(make.node("w1")).fail(MACHINES), JOIN, "NodeExists"),
    "it is revoked": (World(objects.revoked("w1")), JOIN, "Revoked"),
    "it is too late": (World(make.machine("m", "w1", age=99_999)), JOIN, None),
    "we never deny": (World(make.node("w1"), policy={"deny": False}), JOIN, None),
    "we ignore it": (World(make.node("w1"), policy={"ignoreNodes": ["w1"]}), JOIN, None),
    "it is no join": (World(objects.revoked("w1")), make.renewal("w1"), None),
}


@pytest.mark.parametrize("case", CASES)
def test_a_join_is_held_only_on_evidence_against_it(case):
    world, csr, expected = CASES[case]
    assert world.decide(csr).hold == expected


def test_the_hint_says_how_an_administrator_overrides_it():
    hint = World(make.node("w1")).decide(make.bootstrap("w1", name="csr-1")).hint
    assert "`kubectl certificate approve csr-1`" in hint
