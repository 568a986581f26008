"""What `init` writes must take the next node too, and no single Node may steer it."""

import json

import pytest
import yaml

from lab import cluster_api as capi
from lab import objects, records
from lab.deploy import render
from lab.objects import as_control_plane
from tests.world import World, make

SERVER = as_control_plane(make.node("cp-1", "cp-1", "10.0.1.250"))
WORKERS = [make.node(f"worker-{n}", f"worker-{n}", f"10.0.1.{n}") for n in (1, 2)]


@pytest.fixture
def init(cli, save):
    def init(*cluster, guard=False, status=0):
        result = cli("init", "-f", save(list(cluster)), *["--guard"] * guard)
        assert result.status == status, result.err
        return yaml.safe_load(result.out)["config"], " ".join(result.out.replace("# ", "").split())

    return init


def lan(*names):
    return [(name, f"10.0.1.{number}") for number, name in enumerate(names, 1)]


KINDS = {
    "numbered": lan("worker-1", "worker-2", "worker-10"),
    "padded": lan("node01", "node02", "node10"),
    "Talos": lan("talos-abc-de1", "talos-x7k-qrs", "talos-9zz-000"),
    "an autoscaler": lan("pool-a-3f9c1e07", "pool-a-b72d4a55", "pool-a-91d7c2e0"),
    "Rancher": lan("prod-pool1-7d9f8c6b5-x2k4p", "prod-pool1-7d9f8c6b5-m9w7q", "prod-pool1-5c4b6f7d8-t6n2z"),
    "hybrid nodes": lan("mi-0123456789abcdef0", "mi-0fedcba9876543210", "mi-0a1b2c3d4e5f60718"),
    "a scale set": lan(
        "aks-pool1-12345678-vmss000000", "aks-pool1-12345678-vmss000001", "aks-pool1-87654321-vmss00000a"
    ),
    "EC2": lan("ip-10-0-1-1.ec2.internal", "ip-10-0-1-2.ec2.internal", "ip-10-0-2-3.ec2.internal"),
    "FQDNs": lan("w1.corp.example", "w2.corp.example", "w3.corp.example"),
    "IPs": [(f"10.0.1.{number}",) * 2 for number in (1, 2, 3)],
    "a tailnet": [("n-1", "100.70.1.2"), ("n-2", "100.88.130.9"), ("n-3", "100.110.5.6")],
    "global IPv6": [(f"pi-{number}", f"3ffe:db8:0:1::{number}") for number in (1, 2, 3)],
}


@pytest.mark.parametrize("nodes", KINDS.values(), ids=KINDS)
def test_the_next_node_joins_and_is_served(init, nodes):
    *today, coming = (make.node(name, *{name, ip}) for name, ip in nodes)
    settings, text = init(SERVER, *today, guard=True)
    name, group = nodes[-1][0], settings["nodeGroups"][-1]["name"]
    assert f"csr-approver token --group {group} -o join" in text
    assert World(SERVER, today, **settings).outcome(make.with_group_token(name, group)) == "approve GroupVerified"
    assert World(SERVER, today, coming, **settings).outcome(make.serving(name, *nodes[-1])) == "approve GroupVerified"


@pytest.mark.parametrize(
    ("nodes", "words"),
    [
        (lan("alpha", "beta", "gamma"), "A new one must be added"),
        ([(f"vps-{n}", f"93.184.{n}.1") for n in (1, 2, 3)], "A new node waits until you add its own"),
        ([(f"n-{n}", f"10.0.{n}.1") for n in (1, 2, 3)], "add it to the siblings' `networks`"),
    ],
)
def test_a_comment_says_where_the_next_node_would_wait(init, nodes, words):
    cluster = [make.node(name, name, ip) for name, ip in nodes]
    settings, text = init(*cluster)
    assert words in text
    assert {World(cluster, **settings).outcome(make.serving(*node[:1], *node)) for node in nodes} == {
        "approve GroupVerified"
    }


def test_what_one_node_lists_is_confined_to_it(init):
    odd = make.node("worker-3", "worker-3", "worker-3.com", "10.96.0.10", *(f"10.0.1.{n}" for n in range(10, 19)))
    settings, _ = init(SERVER, *WORKERS, odd)
    own, _, siblings = settings["nodeGroups"]
    assert own == {
        "name": "worker-3",
        "nodes": ["worker-3"],
        "networks": ["10.0.1.0/24", "10.96.0.10/32"],
        "maxAddresses": 10,
    }
    assert siblings == {"name": "worker", "nodes": ["worker-*"], "networks": ["10.0.1.0/24"]}
    assert settings["policy"] == {"verifyByHandshake": True}


def test_a_lone_control_plane_node_keeps_its_own_address_and_name(init):
    lone = as_control_plane(make.node("cp-1", "cp-1", "cp-1.mgmt.example", "10.9.0.1"))
    world = World(lone, WORKERS, **init(lone, *WORKERS)[0])
    assert world.outcome(make.serving("cp-1", "cp-1", "cp-1.mgmt.example", "10.9.0.1")) == "approve GroupVerified"
    assert world.outcome(make.serving("worker-1", "worker-1.mgmt.example")) == "wait UnknownAddress"


def test_one_node_turns_on_no_source(init):
    tenant = [capi.machine(make, "a", "x", provider_id="x://1"), records.bare_metal_host("worker-3", "10.0.1.3")]
    settings, text = init(SERVER, *WORKERS, make.node("worker-3", "10.0.1.3", provider_id="x://1"), *tenant)
    assert (settings["machines"], "resources" in settings) == ([], False)
    assert ("Only one Node claims" in text, "too few are Nodes here" in text) == (True, True)


def test_one_node_does_not_widen_a_preset_to_another_namespace(init):
    own = [records.bare_metal_host(f"worker-{n}", f"10.0.1.{n}") for n in (1, 2, 3)]
    own[2]["metadata"]["namespace"] = "tenant"
    settings, _ = init(*WORKERS, make.node("worker-3"), *own, status=1)
    assert settings["resources"] == [{"preset": "metal3", "namespace": "other"}]


def test_only_what_a_group_could_give_away_is_taken_from_cert_sans(init):
    sans = ["10.0.1.200", "10.0.1.1", "8.8.8.8", "worker-api", "worker-1", "api.example", "*.example", "localhost"]
    settings, text = init(*WORKERS, objects.kubeadm_config(json.dumps({"apiServer": {"certSANs": sans}})))
    assert (settings["policy"], "which workers list" in text) == (
        {"verifyByHandshake": True, "apiServerAddresses": ["10.0.1.200", "worker-api"]},
        True,
    )


def test_several_servers_with_no_virtual_ip_get_a_question(init):
    servers = [as_control_plane(make.node(f"cp-{n}", f"10.0.1.{n}")) for n in (1, 2)]
    assert "no virtual IP was found" in init(*servers)[1]
    assert "no virtual IP" not in init(*servers, objects.kubeadm_config("controlPlaneEndpoint: 10.0.1.9"))[1]


def test_no_node_becomes_a_control_plane_node_on_its_own_word(init):
    endpoints = objects.api_endpoints("10.0.1.1", "10.0.1.250")
    settings, text = init(SERVER, *WORKERS, endpoints, status=1)
    assert settings["policy"] == {"verifyByHandshake": True}
    assert "controlPlaneNodes: [cp-1, worker-1]" in text


def test_the_guard_comes_with_a_way_in_also_for_someone_who_migrates(cli, save):
    spec = {"template": {"spec": {"containers": [{"name": "a", "image": "kubelet-csr-approver"}]}}}
    dump = save([*WORKERS, objects.plain("apps/v1", "Deployment", "old", "old", spec=spec)])
    values = yaml.safe_load(cli("init", "--guard", "-f", dump).out)
    assert (values["guard"], list(values["config"])) == ({"enabled": True}, ["machines", "policy", "nodeGroups"])
    assert "ValidatingAdmissionPolicy" in {obj["kind"] for obj in render(values)}
    assert "enabled" not in cli("init", "-f", dump).out


def test_talos_has_one_token_for_all(init):
    nodes = [node | {"status": node["status"] | {"nodeInfo": {"osImage": "Talos (v1.9.0)"}}} for node in WORKERS]
    assert init(*nodes, guard=True)[0]["nodeGroups"][0]["join"] == "any"


@pytest.mark.parametrize(("heartbeat", "verdict"), [(0, "approve"), (-(10**10), "wait")], ids=["now", "in the future"])
def test_a_dumps_clock_is_its_newest_heartbeat(cli, save, heartbeat, verdict):
    dead = make.node("n-1", "10.0.1.1", ready=False, heartbeat=9000, age=99999)
    result = cli("init", "-f", save([dead, make.node("n-2", "10.0.1.1", heartbeat=heartbeat, age=99999)]))
    assert next(line.split()[4] for line in result.err.splitlines() if line.startswith("n-2")) == verdict
