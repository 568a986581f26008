"""Each finding names the expected and the actual value, and its hint says what to do."""

import re

import pytest
from cryptography import x509
from cryptography.hazmat.primitives.asymmetric import ec

from approver.model.decision import RANK, Reason
from approver.model.evidence import Addresses, Certificate, Failure, Handshake, Lookup, NodeRead, NodeStatus
from approver.model.inventory import Node
from lab import pki
from lab.objects import kubelet_ca, revoked
from tests.world import AWS, NOW, UUID, VSPHERE, World, make, vm

HOST, NODE, NEW = make.joined("w1", "192.0.2.1"), make.node("w1", "192.0.2.1"), make.machine("w1", "w1", "alias")
MACHINE = "Machine openshift-machine-api/w1"
JOIN, SERVE = make.bootstrap("w1"), make.serving("w1", "w1", "192.0.2.1")
DNS = {"namePattern": "w.", "networks": ["192.0.2.0/24"]}
ON_EC2 = make.joined("w1", provider_id="i-1")


def recovering(status):
    world = World(HOST, policy={"recovery": {"enabled": True}})
    return world.answer(NodeRead("w1", with_lease=True), status)


def resolving(result, **rules):
    return World(NODE, dns=DNS | rules).answer(Lookup("w1"), result)


def claimed(name):
    world = World(NEW)
    world.index.note_approved(name, NOW - 60)
    return world


# The world, the request, part of the message and part of the hint.
REFUSALS = {
    "OtherSigner": [
        (World(), make.serving("w1", signerName="a/b"), "signer is a/b, not one of the two", "own approver")
    ],
    "UnknownRequester": [
        (
            World(),
            SERVE | {"spec": SERVE["spec"] | {"username": "eve"}},
            "is eve, not a node$",
            "^If a kubelet filed it",
        ),
        (World(), make.csr(b"", "eve", []), "is eve, not a node or a bootstrap identity", "bootstrapGroups"),
    ],
    "Disabled": [
        (World(nodeClientCert={"disabled": True}), JOIN, "nodeClientCert.disabled is set", "Unset nodeClientCert"),
        (World(policy={"ignoreNodes": ["w*"]}), JOIN, "w1 matches policy.ignoreNodes", "Take it out"),
    ],
    "Malformed": [(World(), make.bootstrap("w1", pem=b"x"), "PKCS#10 request, but it is not one PEM", "credential")],
    "Localhost": [(World(), make.serving("w1", "::1"), "::1, which is what every computer calls", "its kubelet.$")],
    "BadSubject": [
        (
            World(),
            make.bootstrap("", pem=pki.request_pem(x509.Name.from_rfc4514_string("O=admins"))),
            "should be O=system:nodes, .* but is O=admins",
            "hostname",
        )
    ],
    "RequesterMismatch": [
        (
            World(),
            make.renewal("w2", pem=pki.request_pem(pki.node_subject("w1"))),
            "w2 may .* as system:node:w1",
            "cloned",
        )
    ],
    "BadUsages": [(World(), make.bootstrap("w1", usages=["any"]), "client auth .* but are any", "credential")],
    "BadSAN": [
        (
            World(),
            make.bootstrap("", pem=pki.request_pem(pki.node_subject("w1"), ["a"])),
            "no SAN, but has a",
            "credential",
        ),
        (World(), make.serving("w1"), "a DNS or IP SAN, but has none", "status.addresses"),
        (World(), make.serving("w1", "*.a"), r"plain DNS names .* unlike \*.a", "status.addresses"),
    ],
    "ReservedName": [
        (World(), make.serving("w1", "a.svc"), "a.svc belongs to the API server or a Service", "--node-ip"),
        (World(policy={"reservedNames": ["w1"]}), JOIN, "w1 is in policy.reservedNames", "name and address of its own"),
    ],
    "OutsideNetworks": [
        (
            World(policy={"allowedNetworks": ["10.0.0.0/8"]}),
            SERVE,
            "192.0.2.1 is outside .*10.0.0.0/8",
            "--node-ip",
        )
    ],
    "WeakKey": [
        (
            World(),
            make.bootstrap(
                "", pem=pki.request_pem(pki.node_subject("w1"), key=ec.generate_private_key(ec.SECP224R1()))
            ),
            "256 or more, .* but is ECDSA of 224 bits",
            "credential",
        )
    ],
    "LifetimeTooLong": [
        (World(), make.bootstrap("w1", expirationSeconds=400 * 86400), "400d, over the limit of 367d", "shorter")
    ],
    "Revoked": [
        (World(revoked("w1")), JOIN, "w1 was revoked by alice at 2026-01-15T11:00:00Z: stolen", "revoke --undo w1")
    ],
    "SourceUnavailable": [
        (World(hosts=[{"name": "w1"}]).fail("static"), JOIN, "the static host list: it is down", "doctor"),
        (
            World([make.machine(name, cluster=name) for name in "ab"], machines=[{"api": "cluster.x-k8s.io"}]),
            JOIN,
            "should be of one cluster, but are of .*/a, .*/b",
            "clusterName",
        ),
        (recovering(Failure("forbidden")), JOIN, "Node w1 and its Lease: forbidden", "doctor"),
        (resolving(Failure("timed out")), SERVE, "Cannot resolve w1: timed out", "dns.nameservers"),
    ],
    "CredentialMismatch": [
        (World(), make.with_token("w1", "abcdef", "w2"), "as w1, but .* for node w2", "made for it")
    ],
    "UnboundCredential": [
        (
            World(policy={"requireBoundCredential": True}),
            JOIN,
            "names no node or host, but policy",
            "csr-approver token",
        )
    ],
    "NodeNotFound": [(World(), make.renewal("w1"), "A renewal request .* no Node w1", "restart its kubelet")],
    "NodeExists": [
        (World(HOST), JOIN, "for a new node, but Node w1 exists and is Ready$", "which other computer"),
        (World(NEW, make.node("w1", ready=False)), JOIN, "Node w1 exists$", "audit --recover"),
        (World(NEW).answer(NodeRead("w1"), NodeStatus(Node("w1"))), JOIN, "Node w1 exists$", "which other computer"),
        (recovering(NodeStatus(Node("w1"))), JOIN, "w1 exists, with no Lease", "which other computer"),
        (
            recovering(NodeStatus(Node("w1"), NOW - 60)),
            JOIN,
            "w1 exists and was alive 1m ago; .* 5m",
            "which other computer",
        ),
        (recovering(NodeStatus(Node("w1"), NOW - 999, 1)), JOIN, "w1 exists and looks silent; .* 40s", "Nothing to do"),
    ],
    "NoHost": [
        (
            World(hosts=[{"name": "w2"}], aws=AWS),
            JOIN,
            "searched: EC2 instances .*, the static host list",
            "`hosts`",
        ),
        (World(ON_EC2[0]), SERVE, "No host is named w1", "a cloud source can confirm a node that has no Machine"),
        (
            World(NODE, hosts=[{"name": "w1"}], policy={"requireMachine": True}),
            make.renewal("w1"),
            "known only as static host w1",
            "Create a Machine",
        ),
    ],
    "Ambiguous": [
        (World(NEW, make.machine("b", "w1")), JOIN, f"one host for w1, but found .*/b, {MACHINE}", "leftover")
    ],
    "ProviderIDMismatch": [
        (
            World(make.node("w1", provider_id="i-2"), ON_EC2[1]),
            SERVE,
            f"ID i-2, but {MACHINE} has i-1",
            "delete the Node",
        )
    ],
    "InstanceNotRunning": [(World(ON_EC2, aws=AWS), SERVE, "i-1 should be running among EC2", "scope")],
    "MachineUnfit": [
        (World(make.machine("w1", "w1", phase="Failed")), JOIN, "cannot take a new node, as it is Failed", "replaced")
    ],
    "HostTaken": [
        (
            World(make.machine("w1", "w1", link="w2")),
            JOIN,
            "free for w1, but .* linked to Node w2",
            "replace the Machine",
        ),
        (World(NEW, make.node("alias")), JOIN, f"{MACHINE} has joined as alias, so cannot be w1", "one node name"),
        (claimed("alias"), JOIN, "admitted as alias at 2026-01-15T11:59:00Z, so cannot be w1", "15 minutes"),
    ],
    "OutsideJoinWindow": [
        (
            World(make.machine("w1", "w1", provider_id="i-1", age=86400)),
            JOIN,
            "created at 2026-01-15T12:00:00Z, but .* 2h from 2026-01-14T12:00:00Z",
            "joinUntil.* can show that the instance started later",
        )
    ],
    "GroupFull": [
        (
            World(make.node("w2"), nodeGroups=[{"name": "g", "nodes": ["w*"], "join": "any", "maxNodes": 1}]),
            JOIN,
            "The node group g allows 1 nodes .*, and has 1 Nodes",
            "raise maxNodes",
        )
    ],
    "AddressConflict": [
        (World(HOST, make.node("w2")), make.serving("w1", "w2"), "to w1 alone, but belongs to Node w2", "posing")
    ],
    "UnknownAddress": [
        (
            World(HOST),
            make.serving("w1", "other.example"),
            rf"not an address of {MACHINE} \(it has w1\)",
            "add to `hosts`.*other.example",
        ),
        (World(ON_EC2), SERVE, "192.0.2.1 is not an address", "can vouch for addresses .* configure EC2"),
        (
            World(NODE, vms=[vm("w1", "192.0.2.1", UUID)], vsphere=[VSPHERE[0] | {"networks": ["10.0.0.0/8"]}]),
            SERVE,
            "192.0.2.1 is reported by the guest of VM w1 .* outside vsphere.networks",
            "add to `hosts`",
        ),
        (World(NODE, dns=DNS | {"maxNames": 0}), SERVE, "allows 0, but there are 1 DNS SANs: w1", "DNS records"),
        (World(NODE, dns=DNS | {"namePattern": "x"}), SERVE, "w1 does not match dns.namePattern, x", "DNS records"),
        (World(NODE, dns=DNS), make.serving("w1", "w2"), "w2 is not the node's name, w1", "DNS records"),
        (resolving(Addresses(("10.0.0.1",))), SERVE, "w1 resolves to 10.0.0.1, outside", "DNS records"),
        (
            resolving(Addresses(("192.0.2.2",))),
            SERVE,
            r"192.0.2.1 is not among .* w1 in DNS \(192.0.2.2\)",
            "DNS records",
        ),
        (
            World(NODE, dns=DNS | {"resolve": False}),
            make.serving("w1", "10.0.0.1"),
            r"\(192.0.2.0/24\)",
            "DNS records",
        ),
    ],
}


@pytest.mark.parametrize(
    ("reason", "world", "csr", "message", "hint"),
    [pytest.param(reason, *case, id=reason) for reason, cases in REFUSALS.items() for case in cases],
)
def test_a_refusal_says_what_is_wrong_and_what_to_do(reason, world, csr, message, hint):
    decision = world.decide(csr)
    assert decision.reason == decision.findings[0].reason == reason
    assert re.search(message, decision.message)
    assert re.search(hint, decision.hint)


def test_every_reason_to_refuse_is_in_that_table():
    assert list(REFUSALS) == list(Reason)[: RANK[Reason.HOST_VERIFIED]]


CERTIFICATE = Certificate("system:node:w1", ("w1",), NOW, NOW)
FLOATING = {"floatingNetworks": ["192.0.2.1"]}
FLOATS = ("192.0.2.1", "policy.floatingNetworks")


@pytest.mark.parametrize(
    ("world", "csr", "message", "evidence"),
    [
        (World(NEW), JOIN, f"w1 is {MACHINE}, which is expected to join", [("w1", MACHINE)]),
        (World(HOST), make.serving("w1", "w1"), f"Every SAN is an address of {MACHINE}", [("w1", MACHINE)]),
        (
            World(HOST, policy=FLOATING),
            make.serving("w1", "192.0.2.1"),
            f"Every SAN is an address of {MACHINE} or floating",
            [("w1", MACHINE), FLOATS],
        ),
        (
            World(NODE),
            make.renewal("w1"),
            "Node w1 exists and renews its own client certificate",
            [("w1", "the requester's own client certificate")],
        ),
        (
            recovering(NodeStatus(Node("w1"), NOW - 999)),
            JOIN,
            f"Node w1 is silent, and is {MACHINE}",
            [("w1", MACHINE)],
        ),
        (
            World(make.machine("w1", link="w1"), policy={"recovery": {"enabled": True}}),
            JOIN,
            f"Node w1 is gone, and is {MACHINE}",
            [("w1", f"{MACHINE} (link)")],
        ),
        (
            World(NODE, kubelet_ca("CA"), policy=FLOATING).answer(Handshake("192.0.2.1", 10250, "CA"), CERTIFICATE),
            SERVE,
            "The current certificate of w1 already carries every SAN",
            [FLOATS, ("w1", "the kubelet's current certificate")],
        ),
        (
            World(NODE, dns=DNS | {"resolve": False}, policy=FLOATING),
            SERVE,
            "Every SAN of w1 meets the DNS rules",
            [FLOATS, ("w1", "DNS rules")],
        ),
    ],
)
def test_an_approval_names_its_evidence(world, csr, message, evidence):
    decision = world.decide(csr)
    assert (decision.verdict, decision.message) == ("approve", message)
    assert [(one.value, one.source) for one in decision.evidence] == evidence
