"""The operator's computer and the daemon can see different things. The daemon's Event says what counts."""

import json

import pytest

from lab import objects
from tests.shapes import Network, node, request_of
from tests.world import make

IP, FINDING = "10.0.0.11", "10.0.0.11 port 10250 did not answer within 3s"
WORKER = node("w1", IP, "w1", age=900)
ASKED = request_of(WORKER, age=600, name="csr-1")


def event(message=FINDING, reason="NoHost", component="csr-approver", age=500, **subject):
    about = {"kind": ASKED["kind"], "name": ASKED["metadata"]["name"], "uid": ASKED["metadata"]["uid"]} | subject
    fields = {"reason": reason, "message": message, "source": {"component": component}, "involvedObject": about}
    built = objects.plain("v1", "Event", f"csr-approver.{age}", "default", **fields)
    built["metadata"]["creationTimestamp"] = make.ago(age)
    return built


@pytest.fixture
def reached_from_here(save):
    return lambda *events: save(Network([IP]).snapshot(WORKER, ASKED, *events), "snapshot.json")


def item(result):
    return json.loads(result.out)["items"][0]


@pytest.mark.parametrize(
    "command", [["audit"], ["explain", "node/w1"], ["explain", ASKED["metadata"]["name"]]], ids=str
)
def test_what_the_daemon_found_comes_first(cli, reached_from_here, command):
    dump = reached_from_here(event(), event("an older finding", "UnknownAddress", age=590))
    result = cli(*command, "-f", dump)
    words = " ".join(result.out.split())
    assert result.status == 1
    assert words.index(FINDING) < words.index("From here it gets approve (HandshakeVerified)")
    assert "passes every check" not in words
    assert item(cli(*command, "-f", dump, "-o", "json"))["verdict"] == "wait"


def test_the_event_has_the_answer_where_this_computer_has_none(cli, save):
    diagnosis = json.loads(cli("explain", "node/w1", "-f", save([WORKER, ASKED, event()]), "-o", "json").out)[
        "diagnosis"
    ]
    assert diagnosis["condition"] == "stuck"
    assert diagnosis["cause"] == f"The daemon reports: {FINDING}"


@pytest.mark.parametrize(
    "other",
    [event(component="another"), event(uid="an-earlier-one"), event(kind="Node"), event(reason="Unheard of")],
    ids=["another's", "about an earlier request", "about a Node", "with no reason of ours"],
)
def test_other_events_change_nothing(cli, reached_from_here, other):
    assert cli("audit", "-f", reached_from_here(other)).status == 0


def test_where_both_agree_the_fix_from_here_is_kept(cli, save):
    snapshot = Network([IP]).snapshot(two := node("w1", IP, "10.1.0.11", age=900), asked := request_of(two, age=600))
    snapshot["items"].append(event(**{key: asked["metadata"][key] for key in ("name", "uid")}))
    found = item(cli("audit", "-f", save(snapshot, "snapshot.json"), "-o", "json"))
    assert found["fix"]["settings"] == {"policy": {"unreachableNetworks": ["10.1.0.0/24"]}}


def test_a_trial_of_other_settings_keeps_its_verdict_and_says_what_the_daemon_found(cli, save, reached_from_here):
    flags = (
        "-f",
        reached_from_here(event()),
        "--config",
        save({"hosts": [{"name": "w1", "addresses": [IP]}]}, "c.yaml"),
    )
    result = cli("audit", *flags, "-o", "json")
    assert (result.status, item(result)["verdict"]) == (1, "approve")
    assert FINDING in item(result)["hint"]
    assert "would pass with the settings that you gave" in cli("explain", "node/w1", *flags).out


def test_with_no_event_an_old_request_is_still_not_said_to_pass(cli, reached_from_here):
    result = cli("explain", "node/w1", "-f", reached_from_here())
    assert result.status == 1
    assert "neither approved it nor said why" in " ".join(result.out.split())


def test_an_events_text_stays_text(cli, reached_from_here):
    assert "\x1b" not in cli("explain", "node/w1", "-f", reached_from_here(event("\x1b[2J"))).out


def test_a_snapshot_keeps_the_events_and_a_caller_who_may_not_read_them_is_warned(plane, api, live, cli, tmp_path):
    plane.plant([WORKER, ASKED])
    api.add(event())
    assert live("snapshot", tmp_path / "snapshot.json", user="admin").status == 0
    assert FINDING in item(cli("audit", "-f", tmp_path / "snapshot.json", "-o", "json"))["message"]
    assert "Cannot read the daemon's Events" in live("audit", user="approver").err
