"""Each proof against each veto."""

import pytest

from approver.model.evidence import Addresses, Certificate, Handshake, Lookup
from approver.model.sources import Changed
from approver.policy.hosts.assembly import Hosts
from approver.policy.hosts.owners import Owners
from approver.policy.inquiry import Inquiry
from lab.objects import api_endpoints, as_control_plane, egress_ip, kubeadm_config, kubelet_ca, plain
from tests.world import NOW, World, make, vm

IP, CONFLICT = "192.0.2.1", "wait AddressConflict"
NODE, SERVING, CONTROL_PLANE = make.node("w1", IP), make.serving("w1", "w1", IP), as_control_plane(make.node("cp"))
GROUP = {"name": "g", "nodes": ["w*"], "networks": ["192.0.2.0/24"]}
DNS = {"namePattern": ".*", "networks": ["192.0.2.0/24"]}
ADMITTED = plain("v1", "ConfigMap", "b", "a", data={"hosts.yaml": f"- {{name: w1, addresses: [{IP}]}}"})
# How firm it is, and the objects and settings that make it.
PROOFS = {
    "a Machine": ("own", [make.machine("m", "w1", IP)], {}),
    "an entry": ("own", [], {"hosts": [{"name": "w1", "addresses": [IP]}]}),
    "an admitted entry": ("own", [ADMITTED], {"hostsConfigMap": "a/b"}),
    "a DNS answer": ("firm", [], {"dns": DNS}),
    "a DNS answer beside a group": ("firm", [], {"dns": DNS, "nodeGroups": [GROUP]}),
    "a DNS answer beside a certificate": ("firm", [kubelet_ca("CA")], {"dns": DNS}),
    "a floating IP": ("firm", [make.machine("m", "w1")], {"policy": {"floatingNetworks": [IP]}}),
    "an admitted lease": ("weak", [ADMITTED], {"hostsConfigMap": "a/b", "nodeGroups": [GROUP | {"nodes": ["x"]}]}),
    "a guest": ("weak", [], {"vms": [vm("w1", IP)]}),
    "a group": ("weak", [], {"nodeGroups": [GROUP]}),
    "a certificate": ("weak", [kubelet_ca("CA")], {}),
    "DNS rules with no answer": ("weak", [], {"dns": DNS | {"resolve": False}}),
}
# The proofs that it stops, and what makes it.
VETOES = {
    "nothing": ((), []),
    "another host": (("own", "firm", "weak"), [make.machine("n", "n", IP)]),
    "a neighbour": (("weak",), [make.node("n", IP)]),
    "a silent neighbour": ((), [make.node("n", IP, ready=False, heartbeat=900)]),
    "a silent control plane": (("weak",), [as_control_plane(make.node("n", IP, ready=False, heartbeat=9999))]),
    "a neighbour that lists its name": ((), [make.node("n", "w1")]),
    "another's egress IP": (("weak",), [egress_ip("e", "n", IP)]),
    "the API server": (("firm", "weak"), [kubeadm_config(f"controlPlaneEndpoint: {IP}")]),
    "its endpoint": (("firm", "weak"), [api_endpoints(IP), CONTROL_PLANE]),
}


def answered(*objects, **settings):
    world = World(*objects, **settings).answer(Lookup("w1"), Addresses((IP,)))
    return world.answer(Handshake(IP, 10250, "CA"), Certificate("system:node:w1", ("w1", IP), NOW, NOW))


@pytest.mark.parametrize("veto", VETOES)
@pytest.mark.parametrize("proof", PROOFS)
def test_a_veto_stops_the_proofs_that_it_should(proof, veto):
    (strength, objects, settings), (stops, others) = PROOFS[proof], VETOES[veto]
    decision = answered(NODE, objects, others, **settings).decide(SERVING)
    assert (decision.reason == "AddressConflict", decision.verdict) == (
        (True, "wait") if strength in stops else (False, "approve")
    )


def test_a_dns_answer_for_another_name_is_weak():
    world = World(NODE, make.node("n", IP), dns=DNS | {"hostnameCheck": False}).answer(Lookup("x"), Addresses((IP,)))
    assert world.outcome(make.serving("w1", "x", IP)) == CONFLICT


def test_a_link_alone_does_not_give_the_api_servers_address():
    objects = [NODE, make.machine("m", "other", IP, link="w1")]
    assert World(objects).outcome(make.serving("w1", IP)) == "approve HostVerified"
    assert World(objects, policy={"apiServerAddresses": [IP]}).outcome(make.serving("w1", IP)) == CONFLICT


def test_a_san_that_nothing_proves_keeps_its_reason():
    world = World(make.joined("w1"), make.node("n", IP), policy={"apiServerAddresses": [IP]})
    assert (world.outcome(SERVING), world.decide(SERVING).fix) == ("wait UnknownAddress", None)


def test_a_fifth_ip_hides_no_conflict():
    ips = [f"192.0.2.{number}" for number in range(1, 6)]
    world = World(make.node("w1", *ips), make.node("n", IP), nodeGroups=[GROUP], dns=DNS | {"resolve": False})
    assert world.outcome(make.serving("w1", *ips)) == CONFLICT


@pytest.mark.parametrize(
    ("san", "outcome"), [(IP, "approve"), ("w1", "approve"), ("w1.corp", "approve"), ("api", "wait")]
)
@pytest.mark.parametrize("by", [{}, {"controlPlaneNodes": ["w1"]}])
def test_a_control_plane_node_gets_the_ips_and_only_its_own_names(by, san, outcome):
    policy = by | {"apiServerAddresses": [san], "domains": ["corp"]}
    node = NODE if by else as_control_plane(make.node("w1"))
    world = World(node, policy=policy, dns=DNS | {"resolve": False, "hostnameCheck": False})
    assert world.decide(make.serving("w1", san)).verdict == outcome


@pytest.mark.parametrize("role", ["control-plane", "master", "controlplane"])
def test_the_setting_overrules_every_spelling_of_the_label(role):
    node = make.node("w1", IP)
    node["metadata"]["labels"] = {f"node-role.kubernetes.io/{role}": "true"}
    outcomes = [
        World(node, api_endpoints(IP), nodeGroups=[GROUP], policy=policy).outcome(SERVING)
        for policy in ({}, {"controlPlaneNodes": ["cp-*"]})
    ]
    assert outcomes == ["approve GroupVerified", CONFLICT]


@pytest.mark.parametrize(
    ("others", "settings", "outcome"),
    [
        ([], {}, CONFLICT),
        ([], {"policy": {"controlPlaneNodes": ["w1"]}}, "approve HostVerified"),
        ([make.node("x")], {"policy": {"controlPlaneNodes": ["x"]}}, CONFLICT),
        ([], {"nodeGroups": [GROUP]}, CONFLICT),
    ],
)
def test_only_a_control_plane_node_gets_an_endpoint_by_a_weak_proof(others, settings, outcome):
    assert World(NODE, api_endpoints(IP), others, vms=[vm("w1", IP)], **settings).outcome(SERVING) == outcome


@pytest.mark.parametrize(
    ("glob", "name", "verdict"),
    [
        ("*.workers.corp", "vault.workers.corp", "wait"),
        ("?*.workers.corp", "vault.workers.corp", "wait"),
        ("[a-z]*.workers.corp", "vault.workers.corp", "wait"),
        ("*-w", "vault.x-w", "wait"),
        ("v*.workers.corp", "vault.workers.corp", "approve"),
        ("*", "vault.workers.corp", "approve"),
        ("?????", "vault", "approve"),
    ],
)
def test_a_group_derives_names_only_from_a_first_label_that_it_spells_out(glob, name, verdict):
    world = World(make.node(name), nodeGroups=[GROUP | {"nodes": [glob]}], policy={"domains": ["corp"]})
    world.resolve(name)
    assert [world.decide(make.serving(name, san)).verdict for san in ("vault.corp", name)] == [verdict, "approve"]


@pytest.mark.parametrize(
    ("name", "others", "policy", "outcome"),
    [
        (IP, [make.node("192.0.2.2")], {}, "approve GroupVerified"),
        ("10.0.0.1", [], {}, "wait NoHost"),
        (IP, [make.node("n", IP)], {}, CONFLICT),
        (IP, [api_endpoints(IP)], {}, CONFLICT),
        (IP, [], {"floatingNetworks": [IP]}, CONFLICT),
        ("cp-4", [], {"controlPlaneNodes": ["cp-*"]}, "wait NoHost"),
        ("api", [], {"apiServerAddresses": ["api"]}, "wait NoHost"),
        ("api", [as_control_plane(make.node("cp", "api"))], {}, "wait NoHost"),
    ],
)
def test_a_group_admits_no_name_that_a_veto_holds(name, others, policy, outcome):
    group = GROUP | {"nodes": ["*"], "join": "any", "maxNodes": 9}
    assert World(others, nodeGroups=[group], policy=policy).outcome(make.bootstrap(name)) == outcome


@pytest.mark.parametrize(
    ("objects", "csr"),
    [
        ([make.node("w1"), make.machine("m", "vm", IP, "192.0.2.9")], make.serving("w1", "192.0.2.9")),
        ([make.node("w1")], make.serving("w1", "api.lan")),
        ([make.node("w1.corp"), make.machine("m", "w1", IP)], make.serving("w1.corp", "w1")),
    ],
    ids=["sameAs", "a derived name", "a domain"],
)
def test_no_fix_brings_an_api_servers_address_within_a_workers_reach(objects, csr):
    assert World(objects).decide(csr).fix
    assert World(objects, policy={"apiServerAddresses": [IP, "api"]}).decide(csr).fix is None


def test_no_entry_is_offered_while_the_api_servers_addresses_are_unknown():
    assert World(NODE).fail("cluster-info").decide(SERVING).fix is None


def test_a_derived_name_that_a_namesake_could_have_too_names_it_and_not_a_retired_one():
    settings = {"nodeGroups": [GROUP], "policy": {"domains": ["a.example", "b.example"]}}
    node, csr = make.node("w1.a.example"), make.serving("w1.a.example", "w1")
    decision = World(node, make.node("w1.b.example"), **settings).decide(csr)
    assert (decision.message.endswith("to Node w1.b.example"), "a first label" in decision.hint) == (True, True)
    assert World(node, make.machine("old", "w1.b.example", phase="Failed"), **settings).decide(csr).verdict == "approve"


def test_a_join_under_an_ip_is_told_who_lists_it():
    world = World(make.node("other", IP), nodeGroups=[GROUP | {"nodes": ["192.*"], "join": "any", "maxNodes": 9}])
    assert world.decide(make.bootstrap(IP)).message == f"{IP} should belong to {IP} alone, but belongs to Node other"
    world = World(make.node(IP, IP), nodeGroups=[GROUP | {"nodes": ["192.*"], "join": "any", "maxNodes": 9}])
    assert world.reasons(make.bootstrap(IP)) == ["NodeExists"]


@pytest.mark.parametrize(
    ("objects", "policy", "hint"),
    [
        ([], {"apiServerAddresses": [IP]}, "name all of those in policy.controlPlaneNodes"),
        (
            [],
            {"floatingNetworks": [{"network": IP, "nodes": ["x"]}]},
            f"Keep {IP} out of this Node's addresses",
        ),
        ([make.node(IP)], {}, f"Find out which of the two has {IP}"),
    ],
)
def test_each_kind_of_owner_has_its_own_hint(objects, policy, hint):
    beyond_any_fix = make.serving("w1", IP, "unknown.example")
    assert hint in World(NODE, objects, nodeGroups=[GROUP], policy=policy).decide(beyond_any_fix).hint


def test_of_many_nodes_that_list_an_ip_three_are_named():
    world = World(NODE, [make.node(f"n{number}", IP) for number in range(5)], nodeGroups=[GROUP])
    assert world.decide(SERVING).message.endswith("belongs to Node n0, Node n1, Node n2")


def test_an_entry_lets_go_of_its_lease_only_against_a_weak_proof():
    entry = plain("v1", "ConfigMap", "b", "a", data={"hosts.yaml": f"- {{name: moved, addresses: [{IP}]}}"})
    objects, settings = [NODE, entry, make.node("moved", "192.0.2.2")], {"nodeGroups": [GROUP], "hostsConfigMap": "a/b"}
    assert World(objects, **settings).outcome(SERVING) == "approve GroupVerified"
    assert World(objects, make.machine("m", "w1", IP), **settings).outcome(SERVING) == CONFLICT


def test_an_unreadable_address_of_the_api_server_is_named():
    decision = World(NODE, kubeadm_config("[: not yaml"), nodeGroups=[GROUP]).decide(SERVING)
    assert (decision.reason, decision.hint) == ("SourceUnavailable", "Correct that object.")
    assert "from the ConfigMap kube-system/kubeadm-config" in decision.message


def test_a_virtual_ip_is_the_api_servers_and_no_single_servers():
    addresses = {"apiServerAddresses": ["192.0.2.100", IP]}
    world = World(CONTROL_PLANE, make.machine("m", "w1", IP), api_endpoints("192.0.2.7"), policy=addresses)
    owners = Owners(Hosts(Inquiry(world.index, world.settings, NOW)), "w1")
    assert list(filter(owners.is_virtual_ip, [IP, "192.0.2.7", "192.0.2.8", "192.0.2.100"])) == ["192.0.2.100"]


def test_the_last_control_plane_node_going_wakes_what_its_endpoint_held():
    linked = make.machine("m", "m", IP, link="w1")
    world = World(NODE, linked, make.node("cp"), api_endpoints(IP), policy={"controlPlaneNodes": ["cp"]})
    decision = world.decide(make.serving("w1", IP))
    assert decision.reason == "AddressConflict"
    assert world.index.apply(Changed("nodes", "cp", None)) & set(decision.keys)


def test_a_node_that_is_named_by_an_ip_derives_no_name_and_a_caller_can_set_its_hosts_aside():
    world = World(make.machine("m", "w1", IP), policy={"domains": ["example"]})
    hosts = Hosts(Inquiry(world.index, world.settings, NOW))
    assert (Owners(hosts, IP, []).reach(), "w1" in Owners(hosts, IP).reach()) == ({IP}, True)


def test_a_namesake_is_another_host_that_is_in_service():
    phases = {"own": "Running", "other": "Running", "retired": "Failed"}
    world = World([make.machine(name, f"w1.{name}.example", phase=phase) for name, phase in phases.items()])
    owners = Owners(Hosts(Inquiry(world.index, world.settings, NOW)), "w1.own.example")
    assert owners.namesakes("w1") == ["Machine openshift-machine-api/other"]
