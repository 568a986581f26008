"""Defaults under which a lie used to pass. Each stands beside the honest case that looks most like it."""

import pytest

from approver.model.sources import Changed
from lab import records
from tests.world import AWS, NOW, World, instance, make

DAY = 86400


def hardware(name, namespace):
    obj = records.BUILDERS["tinkerbell"](name, "192.0.2.9")
    obj["metadata"] |= {"namespace": namespace, "creationTimestamp": make.ago(60)}
    return obj


@pytest.mark.parametrize(
    ("entry", "namespaces", "expected"),
    [
        ({}, ["tink", "tink"], "approve HostVerified"),
        ({}, ["tink", "shop"], "wait SourceUnavailable"),
        ({"allNamespaces": True}, ["tink", "shop"], "approve HostVerified"),
        ({"namespace": "tink"}, ["tink", "shop"], "wait NoHost"),
    ],
)
def test_custom_resources_in_several_namespaces_admit_nobody_until_you_choose(entry, namespaces, expected):
    objects = map(hardware, ("w1", "w2"), namespaces)
    world = World(list(objects), make.node("old"), resources=[{"preset": "tinkerbell"} | entry])
    assert world.outcome(make.bootstrap("w2")) == expected
    assert world.outcome(make.renewal("old")) == "approve NodeRenewed"


def test_the_hint_has_the_line_and_the_wait_ends_with_the_tenants_object():
    world = World(hardware("w1", "tink"), hardware("w2", "shop"), resources=[{"preset": "tinkerbell"}])
    waiting = world.decide(make.bootstrap("w1"))
    assert "`namespace: tink`" in waiting.hint
    assert world.index.apply(Changed("resources/hardware.tinkerbell.org", "shop/rack-w2", None)) & set(waiting.keys)
    assert world.outcome(make.bootstrap("w1")) == "approve HostVerified"


@pytest.mark.parametrize(
    ("state", "vpc", "expected"),
    [
        ("terminated", "", "InstanceNotRunning"),
        ("terminated", "vpc-2", "NodeRenewed"),
        ("running", "vpc-1", "NodeRenewed"),
    ],
)
def test_a_terminated_instance_counts_although_ec2_drops_its_vpc(cli, save, state, vpc, expected):
    objects = save([make.node("w1", provider_id="aws:///us-east-2a/i-1"), make.renewal("w1")])
    export = save({"Reservations": [{"Instances": [instance("i-1", "10.0.0.1", state, VpcId=vpc)]}]}, "ec2.json")
    config = save({"aws": [AWS[0] | {"vpcId": "vpc-1"}]}, "config.yaml")
    assert expected in cli("audit", "-f", objects, "-f", export, "--config", config).out


@pytest.mark.parametrize(("label", "expected"), [("prod", "approve HostVerified"), ("test", "wait NoHost")])
def test_cluster_name_matches_the_label_of_kubeones_machines(label, expected):
    machine = make.machine("m", "w1", namespace="kube-system") | {"apiVersion": "cluster.k8s.io/v1alpha1"}
    machine["metadata"]["labels"] = {"cluster.k8s.io/cluster-name": label}
    world = World(machine, machines=[{"api": "cluster.k8s.io", "clusterName": "prod"}])
    assert world.outcome(make.bootstrap("w1")) == expected


@pytest.mark.parametrize(
    ("age", "entry", "expected"),
    [
        (30 * DAY, {}, "wait OutsideJoinWindow"),
        (30 * DAY, {"joinUntil": make.ago(-60)}, "approve HostVerified"),
        (60, {}, "approve HostVerified"),
    ],
)
def test_an_entry_that_adds_an_ip_keeps_its_machines_join_window(age, entry, expected):
    world = World(make.machine("m", "w1", age=age), hosts=[{"name": "w1", "addresses": ["10.0.0.1"]} | entry])
    assert world.outcome(make.bootstrap("w1")) == expected


def linked_to_edge(node_age, machine_age=300, **settings):
    machine = make.machine("m", "w3", "192.0.2.13", link="edge", provider_id="metal://3", age=machine_age)
    return World(machine, make.node("edge", "192.0.2.13", provider_id="metal://3", age=node_age), **settings)


@pytest.mark.parametrize(
    ("node_age", "machine_age", "verdict"), [(DAY, 300, "wait"), (900, 300, "approve"), (DAY, 7300, "approve")]
)
def test_a_link_to_a_much_older_node_proves_nothing_while_the_machine_could_still_join(node_age, machine_age, verdict):
    assert linked_to_edge(node_age, machine_age).decide(make.serving("edge", "w3", "192.0.2.13")).verdict == verdict


def test_that_wait_says_why_and_ends_with_the_join_window():
    decision = linked_to_edge(DAY, policy={"deny": False}).decide(make.serving("edge", "w3"))
    assert "much newer than that Node" in decision.message
    assert decision.recheck_at == NOW - 300 + 7200


def test_no_group_gives_that_node_the_machines_ip_either():
    world = linked_to_edge(DAY, nodeGroups=[{"name": "g", "nodes": ["edge"], "networks": ["192.0.2.0/24"]}])
    assert world.outcome(make.serving("edge", "192.0.2.13")) == "wait AddressConflict"


@pytest.mark.parametrize(("node_age", "state"), [(DAY, "cleared"), (900, "held")])
def test_such_a_link_holds_no_join_and_still_keeps_us_from_approving_it(node_age, state):
    decision = linked_to_edge(node_age).decide(make.bootstrap("w3"))
    assert decision.reason == "HostTaken"
    assert decision.head_start.state == state


def test_such_a_link_still_counts_for_a_renewal_that_needs_a_machine():
    assert linked_to_edge(DAY, policy={"requireMachine": True}).outcome(make.renewal("edge")) == "approve NodeRenewed"
