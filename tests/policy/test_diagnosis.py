"""One diagnosis for a node, as `explain` prints it."""

import json

import pytest

from approver.policy.advice.trial import Trial
from approver.policy.review.diagnosis import is_at_risk
from tests.world import NOW, World, make

IP, WRONG = "192.0.2.1", "10.0.0.1"
GROUPS = {"machines": [], "nodeGroups": [{"name": "g", "nodes": ["w*"], "networks": ["192.0.2.0/24"]}]}
NODE, OLD_NODE = make.node("w1", "w1", IP, age=900), make.node("w1", "w1", IP, age=9999)
ASKED, MISTAKEN = make.serving("w1", "w1", IP, age=800), make.serving("w1", "w1", WRONG, age=700)
SERVED = make.settled(ASKED, "Approved", age=800)
CASES = {
    "served": ([NODE, SERVED], "fine", 0, "Nothing to do"),
    "just joined": ([make.node("w1", IP)], "fine", 0, "Nothing to do"),
    "with no request left": ([OLD_NODE], "fine", 0, "certificates --node w1"),
    "that never asks": ([NODE], "notAsking", 0, "serverTLSBootstrap"),
    "with no IP": ([make.node("w1", "w1")], "atRisk", 1, "--node-ip"),
    "outside its network": ([make.node("w1", WRONG)], "atRisk", 1, "`networks`"),
    "that asks from there": ([make.node("w1", "w1", WRONG, age=9999), MISTAKEN], "stuck", 1, "`networks`"),
    "that went back": ([NODE, SERVED, MISTAKEN], "fine", 0, "Nothing to do"),
    "that went back, long after it was served": ([OLD_NODE, MISTAKEN], "fine", 0, "Nothing to do"),
    "that was never served": ([NODE, MISTAKEN], "stuck", 1, "`networks`"),
    "reinstalled": ([NODE, SERVED, make.bootstrap("w1", age=60)], "stuck", 1, "kubectl delete node w1"),
    "that nobody approves": ([NODE, ASKED], "stuck", 0, "csr-approver doctor"),
    "that another denies": ([NODE, make.settled(ASKED, "Denied")], "stuck", 0, "another approver"),
    "not signed": ([NODE, make.settled(ASKED, "Approved", age=61, signed=False)], "unsigned", 1, "--cluster-signing"),
    "about to be signed": ([NODE, make.settled(ASKED, "Approved", signed=False)], "fine", 0, "Nothing to do"),
    "that gave up joining": ([make.node("x"), make.bootstrap("w1", age=1300)], "fine", 1, "Nothing to do"),
}


@pytest.mark.parametrize(("objects", "condition", "status", "step"), CASES.values(), ids=CASES)
def test_a_node(cli, save, objects, condition, status, step):
    flags = ("explain", "node/w1", "-f", save(objects), "--config", save(GROUPS, "config.yaml"))
    result, diagnosis = cli(*flags), json.loads(cli(*flags, "-o", "json").out)["diagnosis"]
    assert (diagnosis["condition"], result.status) == (condition, status)
    lines = result.out.splitlines()
    assert (lines[0].startswith("w1 "), step in lines[-1], len(lines) <= 4) == (True, True, True), result.out


def test_an_ignored_node_is_left_alone(cli, save):
    config = save({"policy": {"ignoreNodes": ["w1"]}}, "config.yaml")
    assert cli("explain", "w1", "-f", save([NODE, ASKED]), "--config", config).out.startswith("w1 is left alone.")


def test_a_request_that_was_given_up_has_no_fix():
    decision = World(OLD_NODE, **GROUPS).decide(MISTAKEN)
    assert (decision.fix, decision.hint.startswith("Nothing to do")) == (None, True)


DNS = {"dns": {"namePattern": "w1", "networks": [IP]}, "hosts": [{"name": "w1"}]}


@pytest.mark.parametrize(
    ("node", "settings", "expected"),
    [
        (NODE, GROUPS, False),
        (make.node("w1", WRONG), GROUPS, True),
        (make.node("w1", WRONG, ready=False), GROUPS, False),
        (NODE, {"hosts": [{"name": "w1"}]}, True),
        (NODE, DNS, False),
        (NODE, {}, False),
    ],
    ids=["in its group", "outside it", "off", "unknown to its host", "not looked up yet", "not ours to serve"],
)
def test_at_risk(node, settings, expected):
    world = World(node, **settings)
    assert is_at_risk(world.index.node("w1"), Trial(world.index, world.settings, NOW)) is expected


@pytest.mark.parametrize(("objects", "condition"), [([NODE, ASKED], "unknown"), ([NODE, SERVED], "fine")])
def test_a_kubelet_that_cannot_be_asked_from_here_is_not_called_stuck(cli, save, objects, condition):
    assert (
        json.loads(cli("explain", "w1", "-o", "json", "-f", save(objects)).out)["diagnosis"]["condition"] == condition
    )
