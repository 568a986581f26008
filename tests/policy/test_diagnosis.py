"""One diagnosis for a node, as `explain` prints it."""

import json
from base64 import b64encode

import pytest

from approver.clock import SYSTEM_CLOCK
from approver.model.evidence import Untrusted
from approver.telling.reporting.risk import RiskForecast
from lab import pki
from lab.objects import revoked
from tests.shapes import ALERT, Network, certificate
from tests.world import NOW, World, make

IP, WRONG = "192.0.2.1", "10.0.0.1"
GROUPS = {"machines": [], "nodeGroups": [{"name": "g", "nodes": ["w*"], "networks": ["192.0.2.0/24"]}]}
NODE, OLD_NODE = make.node("w1", "w1", IP, age=900), make.node("w1", "w1", IP, age=9999)
ASKED, MISTAKEN = make.serving("w1", "w1", IP, age=800), make.serving("w1", "w1", WRONG, age=700)
SERVED = make.settled(ASKED, "Approved", age=800)
SILENT, NOT_READY = make.node("w1", "w1", IP, age=900, ready=False, heartbeat=400), make.node("w1", "w1", IP, age=900)
NOT_READY["status"]["conditions"][0]["status"] = "False"
BY_ANOTHER = ASKED | {"spec": ASKED["spec"] | {"username": "system:serviceaccount:shop:builder", "groups": []}}


def issued_without_sans(csr):
    approved = make.settled(csr, "Approved", age=800)
    approved["status"]["certificate"] = b64encode(pki.issue(pki.authority(), "w1", ["other"]).pem.encode()).decode()
    return approved


LET_IN = make.settled(make.bootstrap("w1", age=300), "Approved", age=300)
AGAIN = make.settled(make.bootstrap("w1", age=30), "Approved", age=30)
OF_A_STRANGER = make.bootstrap("w1", age=60)
OF_A_STRANGER["spec"] |= {"username": "i-0abc", "groups": ["system:authenticated"]}
UNDER_ITS_OLD_NAME = make.renewal("w1", age=950)
UNDER_ITS_OLD_NAME["spec"]["username"] = "system:node:auto-x7k"
CASES = {
    "that was renamed": ([NODE, UNDER_ITS_OLD_NAME, SERVED], "fine", 0, "Nothing to do"),
    "that was denied before its Node": (
        [NODE, make.settled(UNDER_ITS_OLD_NAME, "Denied"), SERVED],
        "fine",
        0,
        "Nothing to do",
    ),
    "that was scaled down while it asked": ([make.node("x"), ASKED], "unknown", 1, "retired"),
    "that was scaled down while it renewed": ([make.node("x"), make.renewal("w1")], "unknown", 1, "retired"),
    "whose join we ignore": ([make.node("x"), OF_A_STRANGER], "unknown", 1, "bootstrapUsers"),
    "that joins again and again": ([make.node("x"), LET_IN, AGAIN], "notRegistered", 1, "again and again"),
    "that is about to register": ([make.node("x"), AGAIN], "unknown", 1, "kubelet's log"),
    "that came back after it was deleted": ([make.node("x"), SERVED, LET_IN], "notRegistered", 1, "log"),
    "served": ([NODE, SERVED], "fine", 0, "Nothing to do"),
    "just joined": ([make.node("w1", IP)], "fine", 0, "Nothing to do"),
    "with no request left": ([OLD_NODE], "fine", 0, "certificates --node w1"),
    "that never asks": ([NODE], "notAsking", 1, "serverTLSBootstrap"),
    "with no IP": ([make.node("w1", "w1")], "atRisk", 1, "--node-ip"),
    "outside its network": ([make.node("w1", WRONG)], "atRisk", 1, "`networks`"),
    "that asks from there": ([make.node("w1", "w1", WRONG, age=9999), MISTAKEN], "stuck", 1, "`networks`"),
    "that went back": ([NODE, SERVED, MISTAKEN], "fine", 0, "Nothing to do"),
    "that went back, long after it was served": ([OLD_NODE, MISTAKEN], "fine", 0, "Nothing to do"),
    "that was never served": ([NODE, MISTAKEN], "stuck", 1, "`networks`"),
    "reinstalled": ([SILENT, SERVED, make.bootstrap("w1", age=60)], "stuck", 1, "kubectl delete node w1"),
    "whose name another asks for": ([NODE, SERVED, make.bootstrap("w1", age=60)], "stuck", 1, "which other computer"),
    "with a leftover join": ([NODE, make.bootstrap("w1", age=1300), SERVED], "fine", 0, "Nothing to do"),
    "silent": ([SILENT, SERVED], "silent", 1, "expired certificate"),
    "not Ready": ([NOT_READY, SERVED], "unknown", 1, "kubectl describe node w1"),
    "that never came": ([make.node("x"), LET_IN], "notRegistered", 1, "log"),
    "that came and was deleted": (
        [make.node("x"), LET_IN, make.settled(make.serving("w1", IP, age=290), "Approved")],
        "unknown",
        1,
        "retired",
    ),
    "that the signer refused": ([NODE, make.settled(ASKED, "Failed")], "unsigned", 1, "--cluster-signing"),
    "whose certificate lacks its SANs": ([NODE, issued_without_sans(ASKED)], "unsigned", 1, "what signed it"),
    "whose name a service account got": ([NODE, make.settled(BY_ANOTHER, "Approved")], "unknown", 1, "revoke"),
    "that stopped asking": ([OLD_NODE, make.serving("w1", "w1", IP, age=1300)], "unknown", 1, "kubelet's log"),
    "that nobody approves": ([NODE, ASKED], "stuck", 1, "csr-approver doctor"),
    "that another denies": ([NODE, make.settled(ASKED, "Denied")], "stuck", 1, "another approver"),
    "not signed": ([NODE, make.settled(ASKED, "Approved", age=61, signed=False)], "unsigned", 1, "--cluster-signing"),
    "about to be signed": ([NODE, make.settled(ASKED, "Approved", signed=False)], "unknown", 1, "explain"),
    "that gave up joining": ([make.node("x"), make.bootstrap("w1", age=1300)], "unknown", 1, "kubelet's log"),
}


@pytest.mark.parametrize(("objects", "condition", "status", "step"), CASES.values(), ids=CASES)
def test_a_node(cli, save, objects, condition, status, step):
    flags = ("explain", "node/w1", "-f", save(objects), "--config", save(GROUPS, "config.yaml"))
    result, diagnosis = cli(*flags), json.loads(cli(*flags, "-o", "json").out)["diagnosis"]
    assert diagnosis["condition"] == condition
    assert result.status == status
    assert result.out.startswith("w1 ")
    assert step in result.out.splitlines()[-1]
    assert ("retired" in result.out) == (step == "retired")
    assert len(result.out.splitlines()) <= 4


SELF_SIGNED = Untrusted("the certificate does not verify against the CA (self-signed certificate in certificate chain)")


@pytest.mark.parametrize("settings", [{}, GROUPS], ids=["no settings", "a group"])
@pytest.mark.parametrize(
    ("node", "shown", "condition", "step"),
    [
        (OLD_NODE, SELF_SIGNED, "notAsking", "serverTLSBootstrap: true"),
        (make.node("w1", "w1", IP), SELF_SIGNED, "notAsking", "serverTLSBootstrap: true"),
        (OLD_NODE, ALERT, "unknown", "kubelet's log"),
        (NODE, certificate("w1", "w1", IP), "fine", ""),
    ],
)
def test_with_no_request_left_the_kubelets_own_certificate_tells(cli, save, settings, node, shown, condition, step):
    snapshot = save(Network({IP: shown}).snapshot(node, settings=settings), "snapshot.json")
    result = cli("explain", "node/w1", "-f", snapshot, "-o", "json")
    diagnosis = json.loads(result.out)["diagnosis"]
    assert diagnosis["condition"] == condition
    assert step in diagnosis["next"]
    assert result.status == (condition != "fine")


def test_an_ignored_node_is_left_alone(cli, save):
    config = save({"policy": {"ignoreNodes": ["w1"]}}, "config.yaml")
    assert cli("explain", "w1", "-f", save([NODE, SERVED]), "--config", config).out.startswith("w1 is left alone.")


def test_a_request_that_was_given_up_has_no_fix():
    decision = World(OLD_NODE, **GROUPS).decide(MISTAKEN)
    assert (decision.fix, decision.hint.startswith("Nothing to do")) == (None, True)


DNS = {"dns": {"namePattern": "w1", "networks": [IP]}, "hosts": [{"name": "w1"}]}


RISKS = {
    "in its group": (NODE, GROUPS, False),
    "outside it": (make.node("w1", WRONG), GROUPS, True),
    "unknown to its host": (NODE, {"hosts": [{"name": "w1"}]}, True),
    "nothing covers it": (NODE, {"hosts": [{"name": "other"}]}, True),
    "a plain node": (NODE, {}, False),
    "only a hostname": (make.node("w1", "w1"), {}, True),
    "only a hostname, which its group proves": (make.node("w1", "w1"), GROUPS, True),
    "no address": (make.node("w1"), {}, True),
}


def gauge_of(world):
    forecast = RiskForecast(world.index, world.settings, SYSTEM_CLOCK)
    forecast.step(NOW)
    return forecast.at_risk


@pytest.mark.parametrize("case", RISKS)
def test_the_gauge_and_explain_agree_on_who_is_at_risk(cli, save, case):
    node, settings, expected = RISKS[case]
    explained = cli("explain", "node/w1", "-o", "json", "-f", save([node]), "--config", save(settings, "c.yaml"))
    assert (json.loads(explained.out)["diagnosis"]["condition"] == "atRisk") is expected
    assert gauge_of(World(node, **settings)) == expected


@pytest.mark.parametrize("world", [World(make.node("w1", WRONG, ready=False), **GROUPS), World(NODE, **DNS)])
def test_the_gauge_leaves_out_a_node_that_is_off_or_whose_name_was_not_looked_up(world):
    assert gauge_of(world) == 0


@pytest.mark.parametrize(("objects", "condition"), [([NODE, ASKED], "unknown"), ([NODE, SERVED], "fine")])
def test_a_kubelet_that_cannot_be_asked_from_here_is_not_called_stuck(cli, save, objects, condition):
    assert (
        json.loads(cli("explain", "w1", "-o", "json", "-f", save(objects)).out)["diagnosis"]["condition"] == condition
    )


@pytest.mark.parametrize(("objects", "settings"), [([revoked("w1")], {}), ([], {"hosts": [{"name": "w1"}]})])
def test_every_name_that_a_command_prints_can_be_explained(cli, save, objects, settings):
    result = cli("explain", "node/w1", "-f", save(objects), "--config", save(settings, "c.yaml"))
    assert result.status == 1
    assert result.out.startswith("w1 ")


def test_a_leftover_join_gets_no_advice_to_delete_its_node():
    hints = [finding.hint for finding in World(NODE).decide(make.bootstrap("w1", age=1300)).findings]
    assert {hint.partition(" from")[0] for hint in hints} == {"Nothing to do: this is a leftover"}


def test_a_new_machine_with_no_ip_is_waited_for():
    decision = World(NODE, make.machine("m", "w1", age=240)).decide(ASKED)
    assert "has no IP yet" in decision.hint
    assert decision.fix is None


@pytest.mark.parametrize(
    ("world", "csr", "vouched"),
    [
        (World(NODE, make.node("w2", IP), **GROUPS), ASKED, ["w1"]),
        (World(), make.renewal("w1"), []),
        (World(nodeGroups=[GROUPS["nodeGroups"][0] | {"join": "token", "maxNodes": 1}]), make.bootstrap("w1"), []),
    ],
    ids=["a vetoed IP", "a deleted node", "a group that refuses"],
)
def test_evidence_is_only_what_vouches(world, csr, vouched):
    assert [evidence.value for evidence in world.decide(csr).evidence] == vouched
