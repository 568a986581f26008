"""Defaults that once gave a wrong result."""

import pytest

from lab import objects
from tests.world import World, make

IP = "192.0.2.1"


def test_a_tenants_machine_admits_nobody():
    assert World(make.machine("m", "w1", namespace="tenant")).outcome(make.bootstrap("w1")) == "wait NoHost"


def test_a_tenants_machine_holds_nobody_up():
    world = World(make.joined("w1", IP), make.machine("m", "w1", IP, namespace="tenant"))
    assert world.outcome(make.serving("w1", IP)) == "approve HostVerified"


DNS = {"namePattern": "w1", "networks": ["192.0.2.0/24"], "resolve": False}


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({}, "wait AddressConflict"),
        ({"policy": {"controlPlaneNodes": ["w1"]}}, "approve DNSVerified"),
        ({"hosts": [{"name": "w1", "addresses": [IP]}]}, "approve HostVerified"),
    ],
)
def test_the_endpoints_veto_a_weak_proof_where_no_node_has_the_label(settings, expected):
    world = World(make.node("w1", IP), objects.api_endpoints(IP), dns=DNS, **settings)
    assert world.outcome(make.serving("w1", "w1", IP)) == expected


def test_a_firm_proof_of_an_endpoint_stands_where_no_node_has_the_label():
    world = World(make.node("w1", IP), make.machine("m", "m", IP, link="w1"), objects.api_endpoints(IP))
    assert world.outcome(make.serving("w1", IP)) == "approve HostVerified"


FORBIDDEN = "forbidden (HTTP 403)"


def test_a_weak_proof_waits_without_the_right_to_read_the_api_servers_addresses():
    decision = World(make.node("w1", IP), dns=DNS).fail("cluster-info", FORBIDDEN).decide(make.serving("w1", IP))
    assert decision.reason == "SourceUnavailable"
    assert '"resourceNames": ["cluster-info"]} in a Role in kube-public' in decision.hint


@pytest.mark.parametrize(
    ("csr", "expected"), [(make.bootstrap("w2"), "wait SourceUnavailable"), (make.renewal("w1"), "approve NodeRenewed")]
)
def test_only_a_join_waits_without_the_right_to_read_the_revoked_list(csr, expected):
    assert World(make.node("w1"), make.machine("m", "w2")).fail("revoked-nodes", FORBIDDEN).outcome(csr) == expected
