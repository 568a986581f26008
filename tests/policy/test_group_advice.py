"""Where there are node groups, the advice starts with them, and leads somewhere."""

import pytest

from lab.objects import as_control_plane, kubeadm_config, plain
from tests.world import World, make

IP, VIP = "192.0.2.1", "192.0.2.250"
GROUP = {"name": "workers", "nodes": ["worker-*"], "networks": ["192.0.2.0/24"]}
OTHER = {"name": "storage", "nodes": ["storage-*"], "networks": ["10.9.0.0/24"]}
ADMITS = {"join": "any", "maxNodes": 9}
ENTRY = plain("v1", "ConfigMap", "b", "a", data={"hosts.yaml": "- {name: worker-1, joinUntil: '2026-01-15T10:30:00Z'}"})
FIVE = [f"192.0.2.{number}" for number in range(1, 6)]
SERVER = kubeadm_config(f"controlPlaneEndpoint: {VIP}")


def world(*objects, group=(), **more):
    return World(*objects, nodeGroups=[OTHER, GROUP | dict(group)], hostsConfigMap="a/b", **more)


def serving(name, *ips):
    return [make.node(name, *ips)], make.serving(name, *ips)


@pytest.mark.parametrize(
    ("objects", "csr", "group", "words"),
    [
        (*serving("gpu-1", IP), {}, "widen `nodes` of the node group workers"),
        (*serving("worker-1", "10.0.0.1"), {}, "10.0.0.1 to `networks` of the node group workers"),
        (*serving("worker-1", *FIVE), {}, "`maxAddresses` of the node group workers to 5"),
        ([], make.bootstrap("worker-1"), {}, "`join: token` and a `maxNodes`"),
        ([], make.bootstrap("wroker-1"), ADMITS, "widen `nodes` of the node group workers"),
        (
            [ENTRY],
            make.bootstrap("worker-1"),
            ADMITS,
            "To let its group admit it, run `csr-approver admit --remove",
        ),
    ],
)
def test_the_group_and_its_key_come_first_and_an_entry_second(objects, csr, group, words):
    first, _, second = world(objects, group=group).decide(csr).hint.partition("Or else:")
    assert (words in first, "csr-approver admit" in second, "`admit --remove`" in second) == (True, True, True), first


def test_a_join_is_told_which_group_refuses_it():
    assert (
        world()
        .decide(make.bootstrap("worker-1"))
        .message.startswith("worker-1 is in the node group workers, whose `join` is `never`")
    )


def test_the_group_is_advised_where_no_entry_can_be():
    objects, csr = serving("gpu-1", IP)
    cluster = World(objects, nodeGroups=[GROUP])
    cluster.settings = cluster.settings.for_workload_cluster("a/b")
    assert (cluster.decide(csr).fix, "widen `nodes`" in cluster.decide(csr).hint) == (None, True)


@pytest.mark.parametrize("owner", [make.node("n", "10.0.0.1"), kubeadm_config("controlPlaneEndpoint: 10.0.0.1")])
def test_no_wider_group_is_advised_for_an_address_that_a_veto_would_stop(owner):
    objects, csr = serving("worker-1", "10.0.0.1")
    assert [f.hint for f in world(objects, owner).decide(csr).findings if "`networks`" in f.hint] == []


def test_a_joins_domain_is_advised_in_a_whole_sentence():
    cluster = world(make.node("worker-1.corp"), group=ADMITS)
    assert (
        cluster.decide(make.bootstrap("worker-2.corp")).fix.condition == "If you know that corp is your nodes' domain"
    )
    assert "policy" not in cluster.decide(make.bootstrap("worker-2.evil")).fix.settings


@pytest.mark.parametrize(("role", "words"), [(as_control_plane, "keeps its addresses"), (dict, "after 15m")])
def test_the_heir_of_a_dead_nodes_ip_is_told_to_delete_it(role, words):
    objects, csr = serving("worker-1", IP)
    hint = world(objects, role(make.node("cp-1", IP, ready=False, heartbeat=60))).decide(csr).hint
    assert (words in hint, "kubectl delete node cp-1" in hint) == (True, True)


@pytest.mark.parametrize("policy", [{}, {"reservedNetworks": [VIP]}])
def test_a_control_plane_node_that_takes_the_virtual_ip_is_told_what_it_is(policy):
    objects = [as_control_plane(make.node("cp-1", IP, VIP)), make.machine("m", "cp-1", IP), SERVER]
    decision = World(objects, policy=policy).decide(csr := make.serving("cp-1", IP, VIP))
    assert ("API server" in decision.message, "--node-ip" in decision.hint) == (True, True)
    if not policy:
        assert decision.fix.settings == {"policy": {"floatingNetworks": [{"network": f"{VIP}/32", "nodes": ["cp-1"]}]}}
        assert World(objects, **decision.fix.settings).outcome(csr) == "approve HostVerified"


SILENT = as_control_plane(make.node("worker-1", ready=False, heartbeat=9999))
OWN, SHARED = make.with_group_token("worker-1", "workers"), make.bootstrap("worker-1")


@pytest.mark.parametrize("group", [{}, {"join": "token", "maxNodes": 1}])
@pytest.mark.parametrize(
    ("node", "csr", "policy", "outcome"),
    [
        (SILENT, OWN, {"requireBoundCredential": True}, "approve Recovered"),
        (SILENT, SHARED, {"controlPlaneNodes": ["worker-1"]}, "approve Recovered"),
        (SILENT, SHARED, {"requireBoundCredential": True}, "wait UnboundCredential"),
        (SILENT, make.with_group_token("worker-1", "storage"), {}, "wait CredentialMismatch"),
        (SILENT, make.with_token("worker-1", "abcdef", "worker-2"), {}, "wait CredentialMismatch"),
        (SILENT, SHARED, {"requireMachine": True}, "wait NoHost"),
        (make.node("worker-1"), OWN, {}, "wait NodeExists"),
    ],
)
def test_the_one_off_command_recovers_a_groups_node(group, node, csr, policy, outcome):
    cluster = world(node, group=group, policy=policy)
    cluster.settings = cluster.settings.with_recovery(is_one_off=True)
    assert cluster.outcome(csr) == outcome


@pytest.mark.parametrize("group", [{}, ADMITS])
def test_the_standing_setting_does_not_and_names_that_command(group):
    decision = world(SILENT, group=group, policy={"recovery": {"enabled": True}}).decide(OWN)
    assert ([f.reason for f in decision.findings], "run --once --recover" in decision.hint) == (["NodeExists"], True)
