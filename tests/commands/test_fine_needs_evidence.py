"""Over generated clusters: nothing is called fine without evidence, and the exit status follows the words."""

import json
import random

import pytest

from tests.world import make

pytestmark = pytest.mark.slow
IP, NOW = "192.0.2.1", ("--now", "2026-01-15T12:00:00Z")
FATES = {
    "pending": lambda csr, _: csr,
    "signed": lambda csr, age: make.settled(csr, "Approved", age=age),
    "unsigned": lambda csr, age: make.settled(csr, "Approved", age=age, signed=False),
    "denied": lambda csr, age: make.settled(csr, "Denied", age=age),
    "failed": lambda csr, age: make.settled(csr, "Failed", age=age),
}


def generate(seed):
    """Return the objects, and whether its Node is Ready and its newest requests are signed and its own."""
    chance = random.Random(seed)
    state = chance.choice(["ready", "ready", "ready", "silent", "absent"])
    objects = [make.machine("m", "w1", IP, link="w1", age=9999)]
    objects += [make.node("w1", "w1", IP, ready=state == "ready", age=9000)] * (state != "absent")
    newest, is_flagged = {}, False
    for age in sorted(chance.sample([10, 100, 400, 1500, 3000], chance.randint(0, 3)), reverse=True):
        csr = chance.choice([make.serving("w1", "w1", IP, age=age), make.renewal("w1", age=age)])
        fate, is_foreign = chance.choice([*FATES, "signed", "signed", "signed"]), chance.random() < 0.1
        csr["spec"] |= {"username": "someone", "groups": []} if is_foreign else {}
        is_flagged |= is_foreign and fate in ("signed", "unsigned")
        newest[csr["spec"]["signerName"]] = fate
        objects.append(FATES[fate](csr, age))
    return objects, state == "ready" and set(newest.values()) <= {"signed"} and not is_flagged


def test_a_node_is_fine_exactly_if_all_is_well_and_only_that_exits_with_0(cli, save):
    fine = 0
    for objects, is_well in map(generate, range(120)):
        result = cli("explain", "node/w1", "-o", "json", "-f", save(objects, "dump.json"), *NOW)
        condition = json.loads(result.out)["diagnosis"]["condition"]
        assert (condition == "fine") == is_well, objects
        assert result.status == (not is_well)
        fine += is_well
    assert 20 < fine < 100


def test_audit_counts_every_request_once_and_exits_with_0_only_if_all_its_rows_are_fine(cli, save):
    for objects, _ in map(generate, range(120)):
        result = cli("audit", "--all", "-o", "json", "-f", save(objects, "dump.json"), *NOW)
        report = json.loads(result.out)
        assert sum(report["counts"].values()) == sum(obj["kind"] == "CertificateSigningRequest" for obj in objects)
        is_fine = all(
            item["state"] == "pending" and item["verdict"] in ("approve", "ignore") for item in report["items"]
        )
        assert result.status == (not is_fine), objects
