"""Node groups: what they vouch for, whom they admit, and what they never give away."""

from functools import cache

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from approver.commands.reading.judging import settle
from approver.errors import InputError
from approver.kube.csr import read_request
from approver.model.evidence import NodeRead, NodeStatus
from approver.model.inventory import Family
from approver.model.sources import Changed
from approver.settings import loading
from lab import cluster_api as capi
from lab.objects import api_endpoints, as_control_plane, egress_ip, kubeadm_config, plain
from tests.world import NOW, World, instance, make, vm

GROUP = {"name": "workers", "nodes": ["w*", "kubernetes"], "networks": ["192.0.2.0/24"]}
IP, APPROVED, CONFLICT, UNKNOWN = "192.0.2.1", "approve GroupVerified", "wait AddressConflict", "wait UnknownAddress"
NODE, SERVING = make.node("w1", "w1", IP), make.serving("w1", "w1", IP)


def world(*objects, group=(), **more):
    return World(*objects, nodeGroups=[GROUP | dict(group)], hostsConfigMap="a/b", **more)


def admitted(entry):
    return plain("v1", "ConfigMap", "b", "a", data={"hosts.yaml": f"- {{name: old, addresses: [{IP}], {entry}}}"})


def not_ready(node):
    node["status"]["conditions"][0]["status"] = "False"
    return node


def cluster_info(server):
    data = {"kubeconfig": f"clusters: [{{cluster: {{server: '{server}'}}}}]"}
    return plain("v1", "ConfigMap", "cluster-info", "kube-public", data=data)


SLICE = plain("discovery.k8s.io/v1", "EndpointSlice", "kubernetes", "default", endpoints=[{"addresses": [IP]}])
BESIDE = {
    "nothing": ([], APPROVED),
    "a Node that lists it": ([make.node("n", IP)], CONFLICT),
    "one that has just gone silent": ([make.node("n", IP, ready=False, heartbeat=899)], CONFLICT),
    "one that has been silent for long": ([make.node("n", IP, ready=False, heartbeat=900)], APPROVED),
    "one that has not been ready for long": ([not_ready(make.node("n", IP, ready=False, heartbeat=9999))], CONFLICT),
    "a silent control plane": ([as_control_plane(make.node("n", IP, ready=False, heartbeat=9999))], CONFLICT),
    "a Machine": ([make.machine("m", "other", IP)], CONFLICT),
    "the API's Endpoints": ([api_endpoints(IP)], CONFLICT),
    "its EndpointSlice": ([SLICE], CONFLICT),
    "cluster-info": ([cluster_info(f"https://{IP}:6443")], CONFLICT),
    "cluster-info with the node's name": ([cluster_info("https://W1:6443")], CONFLICT),
    "kubeadm's endpoint": ([kubeadm_config(f"controlPlaneEndpoint: {IP}:6443")], CONFLICT),
    "kubeadm with no endpoint": ([kubeadm_config("clusterName: a")], APPROVED),
    "kubeadm's settings, broken": ([kubeadm_config("a: [")], "wait SourceUnavailable"),
    "another node's egress IP": ([egress_ip("e", "n", IP)], CONFLICT),
    "another node's egress range": ([egress_ip("e", "n", "192.0.2.0/28")], CONFLICT),
    "an entry that may still join": ([admitted(f"joinUntil: '{make.ago(-60)}'")], CONFLICT),
    "an entry that always may": ([admitted("reason: x")], CONFLICT),
    "an entry whose Node is gone": ([admitted(f"joinUntil: '{make.ago(60)}'")], APPROVED),
    "an entry whose Node has moved": ([admitted("reason: x"), make.node("old", "192.0.2.9")], APPROVED),
    "an entry whose Node is down": ([admitted("reason: x"), make.node("old", ready=False)], CONFLICT),
    "its own Machine with no addresses": ([make.machine("m", link="w1")], APPROVED),
    "its own Machine with all of them": ([make.machine("m", "w1", IP)], "approve HostVerified"),
    "its own Machine, being deleted": ([make.machine("m", "w1", phase="Deleting")], UNKNOWN),
    "two Machines with its name": ([make.machine(name, "w1") for name in "ab"], "wait Ambiguous"),
}


@pytest.mark.parametrize(("objects", "outcome"), BESIDE.values(), ids=BESIDE)
def test_an_ip_in_the_groups_network_beside(objects, outcome):
    assert world(NODE, objects).outcome(SERVING) == outcome


@pytest.mark.parametrize(
    ("more", "outcome"),
    [
        ({"group": {"networks": []}}, UNKNOWN),
        ({"group": {"maxAddresses": 0}}, UNKNOWN),
        ({"group": {"maxAddresses": 1}}, APPROVED),
        ({"vms": [vm("other", IP)]}, CONFLICT),
        ({"group": {"nodes": ["x*"]}}, "wait NoHost"),
        ({"policy": {"requireMachine": True}}, "wait NoHost"),
        ({"policy": {"floatingNetworks": [{"network": IP, "nodes": ["x"]}]}}, CONFLICT),
        ({"hosts": [{"name": "old", "addresses": [IP], "joinUntil": make.ago(60)}]}, CONFLICT),
        ({"dns": {"namePattern": "w1", "networks": [IP], "resolve": False}}, APPROVED),
        (
            {"dns": {"namePattern": "w1", "networks": [IP], "resolve": False}, "group": {"networks": []}},
            "approve DNSVerified",
        ),
    ],
    ids=str,
)
def test_the_settings_that_bear_on_a_group(more, outcome):
    assert world(NODE, **more).outcome(SERVING) == outcome


def test_the_dns_rules_do_not_get_around_a_groups_conflict():
    dns = {"namePattern": "w1", "networks": [IP], "resolve": False}
    assert world(NODE, make.node("n", IP), dns=dns).outcome(SERVING) == CONFLICT


@pytest.mark.parametrize("source", ["api-endpoints", "cluster-info", "kubeadm-config", "egressips", "admitted"])
def test_a_source_that_is_out_holds_the_request(source):
    assert world(NODE).fail(source).outcome(SERVING) == "wait SourceUnavailable"


def test_unread_infrastructure_machines_hold_an_ip_that_the_nodes_own_host_lacks():
    cluster = world(NODE, hosts=[{"name": "w1"}], machines=[capi.settings("FooMachine")])
    assert cluster.outcome(SERVING) == APPROVED
    (source,) = cluster.index.sources(Family.INFRASTRUCTURE)
    assert cluster.fail(source.name).outcome(SERVING) == "wait SourceUnavailable"


def test_a_stopped_instance_is_not_overridden():
    stopped = world(
        make.node("w1", IP),
        make.machine("m", "w1", provider_id="aws:///a/i-1"),
        instances=[instance("i-1", "10.0.0.1", "stopped")],
    )
    assert stopped.outcome(SERVING) == "wait InstanceNotRunning"


def test_the_nodes_own_node_must_list_the_ip():
    assert world(make.node("w1")).outcome(SERVING) == UNKNOWN


def test_two_nodes_that_call_themselves_silent_do_not_both_win():
    nodes = [make.node(name, IP, ready=False, heartbeat=9999) for name in ("w1", "w2")]
    assert [world(nodes).outcome(make.serving(name, IP)) for name in ("w1", "w2")] == [CONFLICT, CONFLICT]


def test_a_wait_for_a_silent_node_ends_by_the_clock():
    assert world(NODE, make.node("n", IP, ready=False, heartbeat=800)).decide(SERVING).recheck_at == NOW + 100


def test_only_a_control_plane_node_gets_the_api_servers_ip_and_no_fix_says_otherwise():
    assert world(as_control_plane(make.node("w1", "w1", IP)), api_endpoints(IP)).outcome(SERVING) == APPROVED
    assert world(NODE, api_endpoints(IP)).decide(SERVING).fix is None


@pytest.mark.parametrize(
    ("others", "san", "outcome"),
    [
        ([], "w1.corp", APPROVED),
        ([], "w1.elsewhere", UNKNOWN),
        ([], "w2", UNKNOWN),
        ([make.node("w1.lab")], "w1.corp", CONFLICT),
        ([make.node("w1.lab")], "w1", APPROVED),
        ([make.node("n", "w1.corp")], "w1.corp", CONFLICT),
        ([make.machine(name, f"w1.{name}") for name in "ab"], "w1.corp", CONFLICT),
    ],
)
def test_a_group_vouches_only_for_names_that_are_the_nodes_own(others, san, outcome):
    assert world(NODE, others, policy={"domains": ["corp"]}).outcome(make.serving("w1", san)) == outcome


def joining(*objects, join="token", most=2, **more):
    return world(*objects, group={"join": join, "maxNodes": most}, **more)


OWN, SHARED, BOUND = make.with_group_token("w1", "workers"), make.bootstrap("w1"), {"requireBoundCredential": True}
PATTERNS = {"credentials": ["node:(?P<node>.*)", "vm:(?P<instance>.*)"]}
JOINS = {
    "its own token": (joining(), OWN, APPROVED),
    "its own token, which counts as bound": (joining(policy=BOUND), OWN, APPROVED),
    "a shared token": (joining(), SHARED, "wait UnboundCredential"),
    "a token for the node": (joining(), make.with_token("w1", "a", "w1"), "approve CredentialVerified"),
    "a name outside": (
        joining(make.machine("m", "x")),
        make.with_group_token("x", "workers"),
        "wait CredentialMismatch",
    ),
    "an unknown group": (joining(), make.with_group_token("w1", "gone"), "wait CredentialMismatch"),
    "never": (joining(join="never"), OWN, "wait NoHost"),
    "any": (joining(join="any"), SHARED, APPROVED),
    "any, but bound": (joining(join="any", policy=BOUND), SHARED, "wait UnboundCredential"),
    "any, with another's": (joining(join="any"), make.with_token("w1", "a", "w2"), "wait CredentialMismatch"),
    "any, as another user": (
        joining(join="any", policy=PATTERNS),
        make.bootstrap_as("w1", "node:w2"),
        "wait CredentialMismatch",
    ),
    "any, as an instance": (joining(join="any", policy=PATTERNS), make.bootstrap_as("w1", "vm:1"), "wait NoHost"),
    "requireMachine": (joining(policy={"requireMachine": True}), OWN, "wait NoHost"),
    "a Node of that name": (joining(NODE), OWN, "wait NodeExists"),
    "a host, in its window": (joining(make.machine("m", "w1")), OWN, "approve HostVerified"),
    "a host, after its window": (joining(make.machine("m", "w1", age=9999)), OWN, "wait OutsideJoinWindow"),
    "a host, and bound only": (joining(make.machine("m", "w1"), policy=BOUND), OWN, "wait UnboundCredential"),
    "another domain": (joining(), make.with_group_token("w1.evil", "workers"), "wait NoHost"),
    "a Node's first label": (joining(make.node("w1.lab")), OWN, "wait HostTaken"),
    "two hosts' first label": (joining([make.machine(n, f"w1.{n}") for n in "ab"]), OWN, "wait HostTaken"),
    "the Service's name": (joining(), make.with_group_token("kubernetes", "workers"), "wait NoHost"),
    "the server's name": (joining(cluster_info("https://w1:6443")), OWN, "wait NoHost"),
    "a full group": (joining(make.node("w2"), make.node("w3")), OWN, "wait GroupFull"),
    "other Nodes": (joining(make.node("w2"), make.node("x")), OWN, APPROVED),
}


@pytest.mark.parametrize(("cluster", "csr", "outcome"), JOINS.values(), ids=JOINS)
def test_a_join_with(cluster, csr, outcome):
    assert cluster.outcome(csr) == outcome


def test_a_join_waits_for_a_fresh_read_of_its_node_which_the_watch_may_not_have_shown():
    cluster = joining()
    assert NodeRead("w1") in cluster.ask(OWN).needs
    cluster.answer(NodeRead("w1"), NodeStatus(World(NODE).index.node("w1"), None))
    assert cluster.outcome(OWN) == "wait NodeExists"


def test_a_group_does_not_recover_a_silent_node():
    silent = joining(make.node("w1", ready=False, heartbeat=9999), policy={"recovery": {"enabled": True}})
    assert (silent.outcome(OWN), "does not recover" in silent.decide(OWN).message) == ("wait NodeExists", True)


def test_a_name_holds_its_place_and_its_label_for_15_minutes():
    cluster = joining(make.node("w2"))
    cluster.index.note_approved("w1", NOW)
    cluster.index.note_approved("w2", NOW)
    assert cluster.outcome(OWN) == APPROVED
    later = make.with_group_token("w3", "workers")
    assert (cluster.decide(later).reason, cluster.decide(later).recheck_at) == ("GroupFull", NOW + 900)
    assert not cluster.index.apply(Changed("nodes", "w2", None)).isdisjoint(cluster.decide(later).keys)
    assert cluster.outcome(later, NOW + 900) == APPROVED
    cluster.index.note_approved("w3.lab", NOW + 900)
    assert cluster.outcome(later, NOW + 900) == "wait HostTaken"


def test_a_node_is_counted_in_its_first_group_only():
    groups = [{"name": "a", "nodes": ["w2"]}, GROUP | {"join": "token", "maxNodes": 1}]
    assert World(make.node("w2"), nodeGroups=groups).outcome(OWN) == APPROVED


@pytest.mark.parametrize(
    ("groups", "words"),
    [([GROUP | {"join": "any"}], "maxNodes is required"), ([GROUP, GROUP], "two groups"), ([{"name": "a"}], "nodes")],
)
def test_a_bad_group_is_refused(groups, words):
    with pytest.raises(InputError, match=words):
        World(nodeGroups=groups)


def test_a_group_that_accepts_everything_gets_warnings():
    wide = World(nodeGroups=[{"name": "all", "nodes": ["*"], "networks": ["0.0.0.0/0"]}])
    assert loading.warnings(wide.settings) == [f"The node group all accepts every {x}." for x in ("name", "address")]


NAMES, IPS = ["w1", "w2", "w1.corp", "w3", "w-api"], ["192.0.2.1", "192.0.2.2", "192.0.2.3", "192.0.2.250"]
addresses = st.lists(st.sampled_from(NAMES + IPS), max_size=3, unique=True).map(tuple)
steps = st.lists(st.tuples(st.sampled_from(NAMES), addresses, st.sampled_from(["live", "silent", "gone"])), max_size=8)


@cache
def request(name, sans):
    return read_request(make.serving(name, *sans) if sans else make.with_group_token(name, "workers"))


@settings(max_examples=300)
@given(steps, st.lists(st.tuples(st.sampled_from(NAMES), addresses), max_size=4))
def test_no_order_of_events_gives_away_what_is_the_api_servers_or_another_nodes(steps, wishes):
    nodes, api = {}, {"192.0.2.250", "w-api", "192.0.2.3"}
    fixed = [cluster_info("https://w-api"), api_endpoints("192.0.2.250")]
    fixed.append(as_control_plane(make.node("cp", "192.0.2.3", ready=False, heartbeat=9999)))
    for step_name, listed, state in steps:
        nodes[step_name] = listed, state
        nodes = {name: node for name, node in nodes.items() if node[1] != "gone"}
        built = [make.node(name, *own, ready=how == "live", heartbeat=9999) for name, (own, how) in nodes.items()]
        cluster = joining(built, fixed, most=3, policy={"domains": ["corp"]})
        asking = [request(*wish) for wish in dict.fromkeys([*wishes, *((n, own) for n, (own, _) in nodes.items())])]
        judged = settle(
            asking, cluster.index, cluster.settings, NOW, lambda asked: dict.fromkeys(asked, NodeStatus(None))
        )
        won = [(csr.node, csr.content.sans or (csr.node,)) for csr, decision in judged if decision.verdict == "approve"]
        for name, values in won:
            others = {other: node for other, node in nodes.items() if other != name}
            in_use = {ip for own, how in others.values() if how == "live" for ip in own if ip in IPS}
            given_to_others = {value for other, theirs in won if other != name for value in theirs}
            assert set(values).isdisjoint({*api, *others, *in_use, *given_to_others})
        assert len({name for name, _ in won} - nodes.keys()) <= max(0, 3 - len(nodes))
