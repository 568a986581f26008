"""Is a join that stays pending held, cleared or unknown?"""

from base64 import b64encode

import pytest

from approver.model.evidence import Failure, NodeRead, NodeStatus
from approver.model.inventory import Node
from lab import objects
from lab.objects import as_not_ready
from tests.world import MACHINES, NOW, World, make

BOUND = {"policy": {"requireBoundCredential": True}}
FULL = {"nodeGroups": [{"name": "g", "nodes": ["w*"], "join": "any", "maxNodes": 1}]}
JOIN, MACHINE = make.bootstrap("w1"), make.machine("m", "w1", "w1.corp")
IP = "192.0.2.5"
BY_IP = make.bootstrap(IP)
REVOKED = "revoked-nodes"


def by_a_stranger(name):
    return make.bootstrap_as(name, "node-enroller", "enrollers")


def without_conditions(node):
    del node["status"]["conditions"]
    return node


def answer(world, csr, **changes):
    head_start = world.decide(csr, **changes).head_start
    return head_start and " ".join(filter(None, head_start))


CASES = {
    "a Ready Node has the name": (World(make.node("w1")), JOIN, "held NodeExists"),
    "its kubelet says that it is not Ready": (World(as_not_ready(make.node("w1"))), JOIN, "held NodeExists"),
    "the Node is silent": (World(make.node("w1", ready=False)), JOIN, "cleared"),
    "the Node has no condition": (World(without_conditions(make.node("w1"))), JOIN, "cleared"),
    "nothing is known of it": (World(), JOIN, "cleared"),
    "its host is a Ready Node": (World(MACHINE, make.node("w1.corp")), JOIN, "held HostTaken"),
    "its host is not Ready": (World(MACHINE, as_not_ready(make.node("w1.corp"))), JOIN, "held HostTaken"),
    "its host is a silent Node": (World(MACHINE, make.node("w1.corp", ready=False)), JOIN, "cleared"),
    "only a link is left": (World(make.machine("m", "w1", link="w1")), JOIN, "cleared"),
    "its token is another's": (World(), make.with_token("w1", "abcdef", "w2"), "held CredentialMismatch"),
    "its token is unbound": (World(**BOUND), JOIN, "held UnboundCredential"),
    "its group is full": (World(make.node("w0"), **FULL), JOIN, "held GroupFull"),
    "its name is a running node's IP": (World(make.node("cp", IP)), BY_IP, "held AddressConflict"),
    "its name is a silent node's IP": (World(make.node("cp", IP, ready=False)), BY_IP, "cleared"),
    "its name is a free IP": (World(), BY_IP, "cleared"),
    "it is late, and a node has its IP": (
        World(make.node("cp", IP), make.machine("m", IP, age=99_999)),
        BY_IP,
        "held AddressConflict",
    ),
    "the bindings cannot be read": (World(**BOUND).fail(MACHINES), JOIN, "unknown"),
    "the Machines cannot be read": (World().fail(MACHINES), JOIN, "unknown"),
    "the Nodes cannot be read": (World().fail("nodes"), JOIN, "unknown"),
    "the revoked list cannot be read": (World().fail(REVOKED), JOIN, "unknown"),
    "an outage is the first finding": (World(make.node("w1")).fail(MACHINES), JOIN, "held NodeExists"),
    "it is revoked": (World(objects.revoked("w1")), JOIN, "held Revoked"),
    "it is too late": (World(make.machine("m", "w1", age=99_999)), JOIN, "cleared"),
    "we never deny": (World(make.node("w1"), policy={"deny": False}).fail("nodes"), JOIN, "cleared"),
    "we ignore it": (World(make.node("w1"), policy={"ignoreNodes": ["w1"]}), JOIN, "cleared"),
    "we leave joins to others": (World(make.node("w1"), nodeClientCert={"disabled": True}), JOIN, None),
    "it is no join": (World(objects.revoked("w1")), make.renewal("w1"), None),
    "we approve it": (World(MACHINE), JOIN, None),
    "a stranger takes a Node's name": (World(make.node("w1")), by_a_stranger("w1"), "held NodeExists"),
    "a stranger asks as localhost": (World(), by_a_stranger("localhost"), "held Localhost"),
    "a stranger's request is rubbish": (
        World(),
        by_a_stranger("w1") | {"spec": by_a_stranger("w1")["spec"] | {"request": b64encode(b"x").decode()}},
        "held Malformed",
    ),
    "a stranger in the nodes' group": (World(), make.bootstrap_as("localhost", "x", "system:nodes"), "held Localhost"),
    "a stranger has a new name": (World(), by_a_stranger("w1"), "cleared"),
    "a stranger has a Machine": (World(MACHINE), by_a_stranger("w1"), "cleared"),
    "a stranger whom we ignore": (
        World(make.node("w1"), policy={"ignoreNodes": ["w1"]}),
        by_a_stranger("w1"),
        "cleared",
    ),
}


@pytest.mark.parametrize("case", CASES)
def test_a_join_is_held_only_on_evidence_and_cleared_only_once_all_is_checked(case):
    world, csr, expected = CASES[case]
    assert answer(world, csr) == expected


@pytest.mark.parametrize(
    ("hold", "outage", "expected"),
    [
        ("UnboundCredential", MACHINES, "unknown UnboundCredential"),
        ("HostTaken", MACHINES, "unknown HostTaken"),
        ("GroupFull", "nodes", "unknown GroupFull"),
        ("NodeExists", "nodes", "unknown NodeExists"),
        ("Revoked", REVOKED, "unknown Revoked"),
        ("NodeExists", MACHINES, "unknown"),
        ("HostTaken", REVOKED, "unknown"),
        ("the requester's own text", MACHINES, "unknown"),
    ],
)
def test_a_hold_stays_exactly_while_its_own_check_cannot_run(hold, outage, expected):
    assert answer(World().fail(outage), JOIN, held_for=hold) == expected


@pytest.mark.parametrize(
    ("read", "held_for", "expected"),
    [
        (NodeStatus(Node("w1", ready=True)), None, "held NodeExists"),
        (NodeStatus(Node("w1")), None, "cleared"),
        (Failure("timeout"), None, "unknown"),
        (Failure("timeout"), "GroupFull", "unknown GroupFull"),
    ],
)
def test_a_pass_and_the_end_of_a_hold_need_a_fresh_read_of_the_node(read, held_for, expected):
    assert World().ask(JOIN).head_start.state == "unknown"
    assert answer(World().answer(NodeRead("w1"), read), JOIN, held_for=held_for) == expected


def test_a_join_that_has_its_pass_causes_no_more_reads():
    decision = World().ask(JOIN, is_cleared=True)
    assert decision.needs == ()
    assert decision.recheck_at is None


def test_a_second_name_for_a_host_that_was_just_admitted_gets_no_pass():
    world = World(MACHINE)
    world.index.note_approved("w1.corp", NOW - 1)
    assert answer(world, JOIN) == "unknown"


def test_a_node_that_lists_its_ip_cannot_keep_out_a_host_that_is_expected():
    assert World(make.node("liar", IP), make.machine("m", IP)).outcome(BY_IP) == "approve HostVerified"


def test_a_strangers_join_is_never_denied_and_says_why_it_is_held():
    decision = World().decide(by_a_stranger("localhost"))
    assert (decision.verdict, decision.reason) == ("ignore", "UnknownRequester")
    assert "Its join is held. The request names localhost" in decision.message


def test_the_hint_says_how_an_administrator_overrides_it():
    hint = World(make.node("w1")).decide(make.bootstrap("w1", name="csr-1")).hint
    assert "`kubectl certificate approve csr-1`" in hint


@pytest.mark.parametrize(
    ("objects", "state", "status"),
    [([make.node("w1")], "held", 1), ([make.node("w0")], "cleared", 0)],
)
def test_audit_and_explain_show_the_state(cli, save, objects, state, status):
    dump = save([*objects, make.bootstrap_as("w1", "node-enroller", "enrollers", name="j")])
    audit = cli("audit", "-f", dump)
    assert audit.out.splitlines()[1].split()[-1] == state
    assert audit.status == status
    assert f'"headStart": "{state}"' in cli("audit", "-f", dump, "-o", "json").out
    assert f"Head start: {state}" in cli("explain", "j", "-f", dump).out


@pytest.mark.parametrize(("held_for", "words"), [("", "once it is 20s old"), ("HostTaken", "for HostTaken stays")])
def test_explain_says_what_unknown_means_for_this_join(cli, save, held_for, words):
    join = make.bootstrap("w1", name="j")
    join["metadata"]["annotations"] = {"csr-approver/held": held_for} if held_for else {}
    config = save({"aws": [{"region": "us-east-2", "clusterName": "prod"}]}, "c.yaml")
    assert words in " ".join(cli("explain", "j", "-f", save([join]), "--config", config).out.split())
