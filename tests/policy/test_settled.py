"""What we think of a request that is already settled."""

import pytest

from approver.kube.csr import read_request
from approver.telling.review.settled import review
from approver.telling.trial import Trial
from lab import pki
from tests.world import NOW, World, make

A, B = "192.0.2.1", "192.0.2.2"
GROUPS = {"nodeGroups": [{"name": "g", "nodes": ["w*"], "networks": ["192.0.2.0/24"]}]}
SWAPPED = [make.node("w1", B), make.node("w2", A)]
TWO_NAMES = make.machine("m", "w1", "alias", age=200)


def reviewed(world, csr, *, age=60, verdict="Approved", ours=False, just_now=False, **claims):
    for name, claim_age in claims.items():
        world.index.note_approved(name, NOW - claim_age)
    request = read_request(make.settled(csr, verdict, age=age), decode_settled=True)
    standing, decision = review(request, Trial(world.index, world.settings, NOW), is_ours=ours, just_now=just_now)
    return f"{standing} {decision.reason}"


def serving(*sans):
    return make.serving("w1", *sans, age=100)


JOIN, RENEWAL = make.bootstrap("w1", age=100), make.renewal("w1", age=100)
OTHER_SIGNER = make.csr(
    pki.request_pem(pki.node_subject("w1")), "x", [], signerName="kubernetes.io/kube-apiserver-client"
)
CASES = {
    "a deny rule": (World(), serving("localhost"), {"ours": True}, "wrong Localhost"),
    "another signer": (World(), OTHER_SIGNER, {}, "wrong OtherSigner"),
    "its own addresses": (World(make.joined("w1", A)), serving(A), {}, "right HostVerified"),
    "an address that it lacks": (World(make.joined("w1")), serving(A), {}, "unproved UnknownAddress"),
    "a lease that it gave up": (World(SWAPPED[0], **GROUPS), serving(A), {}, "right GroupVerified"),
    "a lease that moved on": (World(SWAPPED, **GROUPS), serving(A), {}, "overtaken AddressConflict"),
    "that, as it is approved": (World(SWAPPED, **GROUPS), serving(A), {"just_now": True}, "unproved AddressConflict"),
    "one that it still lists": (
        World(make.node("w1", A), SWAPPED[1], **GROUPS),
        serving(A),
        {},
        "unproved AddressConflict",
    ),
    "ours, with no group": (World(SWAPPED), serving(A), {"ours": True}, "overtaken AddressConflict"),
    "another's, with no group": (World(SWAPPED), serving(A), {}, "unproved AddressConflict"),
    "the API server's": (
        World(SWAPPED[0], policy={"apiServerAddresses": [A]}, **GROUPS),
        serving(A),
        {},
        "unproved AddressConflict",
    ),
    "an ignored node": (World(SWAPPED, policy={"ignoreNodes": ["w1"]}), serving(A), {}, "unproved Disabled"),
    "a join": (World(TWO_NAMES), JOIN, {}, "right HostVerified"),
    "one that made its Node": (
        World(make.node("w1"), make.machine("m", "w1", link="w1", age=200)),
        JOIN,
        {},
        "right HostVerified",
    ),
    "an older Node's name": (World(make.node("w1", age=61), TWO_NAMES), JOIN, {}, "unproved NodeExists"),
    "a second name": (World(TWO_NAMES, make.node("alias", age=70)), JOIN, {"ours": True}, "wrong HostTaken"),
    "whose Node was seen first": (World(TWO_NAMES, make.node("w1")), JOIN, {"alias": 70}, "wrong HostTaken"),
    "the first of two": (
        World(TWO_NAMES, make.node("w1"), make.node("alias")),
        JOIN,
        {"alias": 50},
        "right HostVerified",
    ),
    "dated back to seem so": (World(TWO_NAMES), JOIN, {"alias": 50, "just_now": True}, "wrong HostTaken"),
    "after a name that lapsed": (World(TWO_NAMES), JOIN, {"alias": 961}, "right HostVerified"),
    "a denied second name": (World(TWO_NAMES), JOIN, {"alias": 70, "verdict": "Denied"}, "unproved HostTaken"),
    "a renewal": (World(make.node("w1", age=61)), RENEWAL, {}, "right NodeRenewed"),
    "with no Node": (World(), RENEWAL, {}, "wrong NodeNotFound"),
    "with client requests off": (World(nodeClientCert={"disabled": True}), RENEWAL, {}, "wrong NodeNotFound"),
    "before its Node came back": (World(make.node("w1")), RENEWAL, {}, "wrong NodeNotFound"),
    "before a reinstall": (World(make.node("w1")), RENEWAL, {"w1": 10}, "right NodeRenewed"),
    "ours, before its Node went": (World(), RENEWAL, {"ours": True}, "unproved NodeNotFound"),
    "ours, just now": (World(), RENEWAL, {"ours": True, "just_now": True}, "wrong NodeNotFound"),
    "with the Nodes unread": (World().fail("nodes"), RENEWAL, {}, "unproved SourceUnavailable"),
}


@pytest.mark.parametrize(("world", "csr", "how", "expected"), CASES.values(), ids=CASES)
def test_the_standing_of(world, csr, how, expected):
    assert reviewed(world, csr, **how) == expected


def test_our_own_handshake_is_not_made_again():
    csr = make.settled(serving("w1", A), "Approved", "HandshakeVerified")
    world = World(make.node("w1", A))
    found = review(read_request(csr, decode_settled=True), Trial(world.index, world.settings, NOW), is_ours=True)
    assert found.standing == "right"
