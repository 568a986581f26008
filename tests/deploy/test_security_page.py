"""SECURITY.md against the chart."""

import re
from itertools import product

import pytest

from lab.deploy import render
from tests.deploy.test_chart import grants
from tests.world import ROOT

PAGE = (ROOT / "SECURITY.md").read_text()


def listed(page):
    found = set()
    for cells in (line.split("|")[1:5] for line in page.splitlines() if line.startswith("| `")):
        resources, names, verbs = (re.findall(r"`(.*?)`", cell) for cell in cells[:3])
        assert cells[3].strip(), "each right has a reason"
        found |= set(product(["csr-approver" * ("own namespace" in cells[0])], resources, names or [""], verbs))
    return found


def test_it_lists_exactly_the_default_rights():
    assert listed(PAGE) == grants({})


@pytest.mark.parametrize(("right", "wrong"), [("| `create` |", "| `patch` |"), (", in its own namespace", "")])
def test_a_wrong_list_is_noticed(right, wrong):
    assert listed(PAGE.replace(right, wrong)) != grants({})


def test_it_names_each_policy_and_role():
    objects = render({})
    policies = [obj["spec"]["policyName"] for obj in objects if obj["kind"].endswith("PolicyBinding")]
    roles = [obj["metadata"]["name"] for obj in objects if obj["kind"] == "ClusterRole"]
    assert len(policies) == 2
    assert [name for name in policies + roles if f"`{name}`" not in PAGE] == []
