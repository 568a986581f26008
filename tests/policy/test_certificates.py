"""The status of a certificate that a kubelet presents."""

from dataclasses import replace

import pytest

from approver.model.certificates import NotServed, Served, Trust
from approver.policy.inquiry import Inquiry
from approver.telling.review.live_certificates import assess
from lab.objects import plain
from tests.world import NOW, World, make

OWN, OTHER = "192.0.2.1", "192.0.2.2"
GOOD = Served("system:node:w1", ("w1", OWN), NOW - 900, NOW + 100, "ab", Trust.TRUSTED)
WIDE = replace(GOOD, sans=("w1", OWN, OTHER))


def assessed(served, *objects, **settings):
    world = World(make.node("w1", "w1", OWN), *objects, **settings)
    return assess(Inquiry(world.index, world.settings, NOW), world.index.node("w1"), served)


def test_the_worst_fault_wins():
    faults = {
        "Expiring": {"not_after": NOW + 99},
        "MissingAddress": {"sans": ("w1",)},
        "Expired": {"not_after": NOW - 1},
        "ForeignAddress": {"sans": ("w2",)},
        "WrongNode": {"common_name": "system:node:w2"},
        "Untrusted": {"trust": Trust.UNTRUSTED},
        "SelfSigned": {"trust": Trust.OWN_ROOT},
    }
    served = GOOD
    assert assessed(served).status == "Valid"
    for status, fault in faults.items():
        assert assessed(served := replace(served, **fault), make.node("w2")).status == status
    assert assessed(NotServed("it is off")).status == "Unreachable"
    assert assessed(NotServed("it has none", has_none=True)).status == "NoCertificate"
    assert "not valid before" in assessed(replace(GOOD, not_before=NOW + 1)).message


@pytest.mark.parametrize(
    ("objects", "settings", "owner"),
    [
        ([], {}, None),
        ([make.node("w2", OTHER)], {}, "Node w2"),
        ([make.node("w2", OTHER, ready=False, heartbeat=899)], {}, "Node w2"),
        ([make.node("w2", OTHER, ready=False, heartbeat=900)], {}, None),
        ([make.machine("m", "w2", OTHER)], {}, "Machine openshift-machine-api/m"),
        ([make.node("w2", OTHER), make.machine("m", "w1", OTHER)], {}, None),
        ([make.node("w2", OTHER)], {"policy": {"floatingNetworks": [OTHER]}}, None),
    ],
    ids=["nobody's", "a Node's", "a quiet Node's", "a silent Node's", "a host's", "its own host's", "floating"],
)
def test_whose_address_is_foreign(objects, settings, owner):
    found = assessed(WIDE, *objects, **settings)
    assert found.status == ("ForeignAddress" if owner else "Valid")
    assert found.message.endswith(f"{OTHER}, which now belongs to {owner}") == bool(owner)


@pytest.mark.parametrize(("name", "status"), [("system:node:w2", "Unreachable"), ("system:node:w1", "Valid")])
def test_a_node_that_is_off_is_not_blamed_for_its_successors_certificate(name, status):
    world = World(make.node("w1", "w1", OWN, ready=False))
    served = replace(GOOD, common_name=name)
    assert assess(Inquiry(world.index, world.settings, NOW), world.index.node("w1"), served).status == status


def test_admitted_nodes_that_exchanged_their_leases_serve_nothing_foreign():
    entries = f"[{{name: w1, addresses: [{OTHER}]}}, {{name: w2, addresses: [{OWN}]}}]"
    objects = [make.node("w2", OTHER), plain("v1", "ConfigMap", "b", "a", data={"hosts.yaml": entries})]
    settings = {"hostsConfigMap": "a/b", "nodeGroups": [{"name": "g", "nodes": ["w*"], "networks": ["192.0.2.0/24"]}]}
    assert [assessed(served, objects, **settings).status for served in (GOOD, WIDE)] == ["Valid", "ForeignAddress"]


@pytest.mark.parametrize(("common_name", "status"), [("w1", "Valid"), ("w2", "WrongNode"), ("w10", "WrongNode")])
def test_k3s_signs_under_the_bare_name_and_for_localhost_too(common_name, status):
    world = World(make.node("w1", "w1", "192.0.2.1"), make.node("w2", "w2", "192.0.2.2"))
    served = Served(common_name, ("w1", "localhost", "127.0.0.1", "192.0.2.1"), NOW - 1, NOW + 999, "1", Trust.TRUSTED)
    assert assess(Inquiry(world.index, world.settings, NOW), world.index.node("w1"), served).status == status
