"""Custom resources as an inventory: their settings and expressions."""

import pytest

from approver.errors import InputError
from approver.settings import loading
from lab import records
from lab.objects import plain
from tests.world import World, make

SERVERS = {
    "resource": "servers.v1.inventory.example.com",
    "kind": "Server",
    "names": "spec.hostname",
    "ips": "spec.addresses",
    "inService": "spec.state == 'active'",
}


def server(name, age=0, **spec):
    spec = {"hostname": name, "addresses": ["192.0.2.1"], "state": "active"} | spec
    found = plain("inventory.example.com/v1", "Server", name, "other", spec=spec)
    found["metadata"]["creationTimestamp"] = make.ago(age)
    return found


@pytest.mark.parametrize(
    ("entry", "cause"),
    [
        (SERVERS | {"names": "spec.["}, "not a JMESPath expression"),
        (SERVERS | {"names": "lenght(spec)"}, "no function lenght"),
        (SERVERS | {"inService": None}, "inService"),
        (SERVERS | {"names": None, "ips": None}, "names or ips"),
        ({"preset": "kubevirt"}, "guestNetworks"),
        *(
            (SERVERS | {"resource": kind}, "Kubelets can write")
            for kind in ("nodes.v1", "pods.v1.", "leases.v1.coordination.k8s.io")
        ),
    ],
)
def test_a_bad_entry_is_a_settings_error(entry, cause):
    with pytest.raises(InputError, match=cause):
        World(resources=[entry])


@pytest.mark.parametrize("expression", ["spec.typo", "spec.state", "spec.addresses", "`1`", "'true'"])
def test_only_a_literal_true_is_in_service(expression):
    world = World(server("w1"), resources=[SERVERS | {"inService": expression}])
    assert world.outcome(make.bootstrap("w1")) == "wait NoHost"


def test_an_expression_that_raises_on_one_object_harms_no_other():
    world = World(
        server("w1", state=None), server("w2"), resources=[SERVERS | {"inService": "contains(spec.state, 'act')"}]
    )
    assert [world.outcome(make.bootstrap(name)) for name in ("w1", "w2")] == ["wait NoHost", "approve HostVerified"]


@pytest.mark.parametrize(
    ("more", "verdict"), [({}, "wait"), ({"alwaysAdmit": True}, "approve"), ({"started": "spec.installed"}, "approve")]
)
def test_the_join_window_opens_where_the_settings_say(more, verdict):
    world = World(server("w1", age=86400, installed=make.ago(60)), resources=[SERVERS | more])
    assert world.decide(make.bootstrap("w1")).verdict == verdict


def test_a_kubevirt_guest_has_only_its_own_interfaces_inside_the_networks():
    machines = [records.virtual_machine("w1", "192.0.2.1"), records.virtual_machine("w2", "10.0.0.2")]
    world = World(machines, make.node("w1"), make.node("w2"), resources=[records.settings("kubevirt")])
    wishes = [("w1", "192.0.2.1"), ("w1", "192.0.2.250"), ("w2", "10.0.0.2")]
    assert [world.decide(make.serving(*wish)).verdict for wish in wishes] == ["approve", "wait", "wait"]


def test_a_yaml_dump_keeps_true_apart_from_text(cli, save):
    agents = [records.agent("w1", "192.0.2.1"), records.agent("w2", "192.0.2.2", in_service="true")]
    dump = save([*agents, *(make.node(f"w{n}", f"192.0.2.{n}") for n in (1, 2))])
    assert (
        "1 approve, 1 wait"
        in cli("forecast", "-f", dump, "--config", save("resources: [{preset: agent}]", "config.yaml")).out
    )


def agent(name, cluster="prod", age=0, **status):
    found = records.agent(name, f"192.0.2.{name[1:]}")
    found["spec"]["clusterDeploymentName"] = cluster and {"name": cluster, "namespace": "other"}
    found["metadata"]["creationTimestamp"] = make.ago(age)
    found["status"] |= status
    return found


def test_an_agent_counts_once_it_is_bound_to_this_cluster_and_from_its_install():
    agents = [agent("w1", age=86400, progress={"stageStartTime": make.ago(60)}), agent("w2", None), agent("w3", "test")]
    world = World(agents, resources=[{"preset": "agent", "clusterName": "prod"}])
    assert [world.decide(make.bootstrap(f"w{n}")).reason for n in (1, 2, 3)] == ["HostVerified", "NoHost", "NoHost"]
    assert "entry of `resources`" in World(agents, resources=[{"preset": "agent"}]).decide(make.bootstrap("w1")).hint
    assert World(agents[:2], resources=[{"preset": "agent"}]).decide(make.bootstrap("w1")).verdict == "approve"


def test_null_unsets_a_presets_key_also_in_a_snapshot_and_is_only_a_warning_for_a_required_one():
    settings = World(resources=[{"preset": "metal3", "ips": None, "inService": None}]).settings
    again = loading.validate(settings.as_document(), "a snapshot")
    assert (settings.resources[0].ips, again.resources[0].ips, bool(again.resources[0].in_service)) == (
        None,
        None,
        True,
    )
    assert loading.warnings(settings) == ["resources[0].inService is null, but is required. The preset's is used."]
