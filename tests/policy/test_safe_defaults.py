"""Defaults that once gave a wrong result."""

import pytest

from approver.model.sources import Changed, Listed
from lab import objects
from tests.world import AWS_SOURCE, MACHINES, NOW, World, instance, make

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
def test_a_join_waits_without_the_right_to_read_the_revoked_list(csr, expected):
    assert World(make.node("w1"), make.machine("m", "w2")).fail("revoked-nodes", FORBIDDEN).outcome(csr) == expected


@pytest.mark.parametrize(("names", "expected"), [([], "approve HostVerified"), (["alias"], "wait SourceUnavailable")])
def test_without_that_right_a_host_with_a_second_name_waits_as_that_may_be_revoked(names, expected):
    world = World(make.node("w1", IP), make.machine("m", "w1", IP, *names)).fail("revoked-nodes", FORBIDDEN)
    assert world.outcome(make.serving("w1", "w1", IP)) == expected


ON_EC2 = make.node("w1", IP, provider_id="aws:///a/i-1")
MACHINE = make.machine("m", "w1", IP, provider_id="aws:///a/i-1", link="w1")
GROUP = {"nodeGroups": [{"name": "g", "nodes": ["w*"], "networks": ["192.0.2.0/24"]}]}
TERMINATED = instance("i-1", "", "terminated", PrivateDnsName="")


@pytest.mark.parametrize("csr", [make.renewal("w1"), make.serving("w1", "w1", IP)], ids=["renewal", "serving"])
@pytest.mark.parametrize("machines", [[], [MACHINE]], ids=["by its Node", "by its Machine"])
def test_a_node_whose_instance_is_terminated_gets_nothing(csr, machines):
    decision = World(ON_EC2, machines, instances=[TERMINATED], **GROUP).decide(csr)
    assert decision.reason == "InstanceNotRunning"
    assert "`csr-approver revoke w1`" in decision.hint


@pytest.mark.parametrize(
    "world",
    [
        World(ON_EC2, MACHINE, instances=[instance("i-1", IP, "shutting-down")]),
        World(ON_EC2, MACHINE, instances=[instance("i-9", "10.0.0.9")]),
        World(ON_EC2, MACHINE, instances=[instance("i-1", IP)]).fail(AWS_SOURCE),
        World(ON_EC2, instances=[TERMINATED, instance("i-2", IP, PrivateDnsName="w1")]),
    ],
    ids=["being drained", "a missing record", "an outage", "another instance has the name"],
)
def test_a_node_that_is_not_shown_to_be_gone_renews(world):
    assert world.outcome(make.renewal("w1")) == "approve NodeRenewed"


def after_its_return(*, host_goes=True):
    world = World(make.joined("w1", IP), **GROUP)
    node, machines = world.index.node("w1"), dict(world.index.table(MACHINES))
    world.index.apply(Listed(MACHINES, {} if host_goes else machines))
    for item in (None, node):
        world.index.apply(Changed("nodes", "w1", item))
    return world, machines


@pytest.mark.parametrize("csr", [make.renewal("w1"), make.serving("w1", "w1", IP)], ids=["renewal", "serving"])
def test_a_node_that_comes_back_after_its_host_went_waits_until_a_host_has_its_name(csr):
    world, machines = after_its_return()
    assert world.outcome(csr) == "wait NoHost"
    world.index.apply(Listed(MACHINES, machines))
    assert world.decide(csr).verdict == "approve"


def test_a_new_join_or_a_host_that_stayed_lets_it_renew():
    rejoined, _ = after_its_return()
    rejoined.index.note_approved("w1", NOW)
    assert rejoined.outcome(make.renewal("w1")) == "approve NodeRenewed"
    assert after_its_return(host_goes=False)[0].outcome(make.renewal("w1")) == "approve NodeRenewed"


def test_its_entry_lets_a_returned_node_renew_when_its_machine_is_gone():
    world = World(make.joined("w1", IP), hosts=[{"name": "w1"}])
    node = world.index.node("w1")
    for update in (Listed(MACHINES, {}), Changed("nodes", "w1", None), Changed("nodes", "w1", node)):
        world.index.apply(update)
    assert world.outcome(make.renewal("w1")) == "approve NodeRenewed"
