"""Advice is tested like a verdict: applying it must work, and must give nothing to anyone else."""

import re
import shlex
from functools import cache, partial

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from approver.kube.csr import read_request
from approver.model.sources import Listed
from approver.telling.advice.decision import decide
from approver.telling.forecast import first_request
from lab.objects import plain
from tests.world import NOW, World, ec2_name, instance, make

LOOSENING = re.compile(r"floatingNetworks|policy\.|`hosts`|csr-approver admit|joinWindow|\.networks")
NODE = make.node("w1", age=9999)


def with_addresses(machine, *addresses):
    machine["status"]["addresses"] = [{"type": kind, "address": address} for kind, address in addresses]
    return machine


def applied(hosts, fix):
    (entry,) = fix.settings["hosts"]
    assert fix.settings in ({"hosts": [entry]}, {"hosts": [entry], "policy": {"verifyByHandshake": True}})
    return [host for host in hosts if host["name"] != entry["name"]] + [entry]


def follow_advice(world_with, csr, hosts=()):
    """Return the decision after at most two fixes, and the host list that it took."""
    hosts = list(hosts)
    for _ in range(2):
        if fix := world_with(hosts=hosts).decide(csr).fix:
            hosts = applied(hosts, fix)
    return world_with(hosts=hosts).decide(csr), hosts


STUCK = {
    "a Machine with only external addresses": (
        [
            NODE,
            with_addresses(
                make.machine("m", link="w1"), ("ExternalIP", "198.51.100.1"), ("ExternalDNS", "w1.pub.example")
            ),
        ],
        make.serving("w1", "w1", "10.0.0.1", "198.51.100.1"),
    ),
    "a Machine with no hostname": (
        [NODE, make.machine("m", "192.0.2.1", link="w1")],
        make.serving("w1", "w1", "192.0.2.1"),
    ),
    "a Machine with no hostname and no link": (
        [make.node("w1", provider_id="metal://1"), make.machine("m", "192.0.2.1", provider_id="metal://1")],
        make.serving("w1", "w1", "192.0.2.1"),
    ),
    "a lease left from inspection": (
        [NODE, make.machine("m", "w1", "172.22.0.40", link="w1")],
        make.serving("w1", "w1", "192.0.2.1"),
    ),
    "a VPN's domain": (make.joined("w1", "192.0.2.1"), make.serving("w1", "w1", "w1.tail1234.ts.net", "100.64.0.1")),
    "a project's domain": (
        [make.node("w1.c.project.internal"), make.machine("m", "w1", "192.0.2.1", link="w1.c.project.internal")],
        make.serving("w1.c.project.internal", "w1.c.project.internal", "192.0.2.1"),
    ),
    "a public IP that changed": (
        make.joined("w1", "10.0.0.1", "198.51.100.1", provider_id="aws:///a/i-1"),
        make.serving("w1", "10.0.0.1", "198.51.100.2"),
    ),
    "a host that is installed hours after its record": ([make.machine("m", "w1", age=86400)], make.bootstrap("w1")),
    "no inventory, and a node that has joined": ([NODE], make.serving("w1", "w1", "192.0.2.1")),
    "no inventory, and a new node": ([], make.bootstrap("w1")),
}


@pytest.mark.parametrize(("objects", "csr"), STUCK.values(), ids=STUCK)
def test_one_fix_ends_the_wait(objects, csr):
    waiting = World(objects).decide(csr)
    assert waiting.verdict == "wait"
    assert waiting.fix.advice in waiting.hint
    assert World(objects, **waiting.fix.settings).outcome(csr) == "approve HostVerified"


def test_a_custom_name_on_ec2_is_joined_to_its_instance_and_ends_with_it():
    node, csr = make.node("w1", provider_id="aws:///a/i-1"), make.serving("w1", "w1", "10.0.0.1", ec2_name("10.0.0.1"))
    running, stopped = (
        partial(World, node, instances=[instance("i-1", "10.0.0.1", s)]) for s in ("running", "stopped")
    )
    fix = running().decide(csr).fix
    assert fix.condition == "If you know that w1 is EC2 instance i-1"
    assert running(**fix.settings).outcome(csr) == "approve HostVerified"
    assert stopped(**fix.settings).outcome(csr) == "wait InstanceNotRunning"


def test_a_fix_for_a_joined_node_lets_nobody_join_under_its_name_later():
    fix = World(NODE).decide(make.serving("w1", "w1")).fix
    assert World(**fix.settings).outcome(make.bootstrap("w1")) == "wait OutsideJoinWindow"


def test_a_fix_keeps_what_the_nodes_entry_already_has():
    hosts = [{"name": "w1", "addresses": ["192.0.2.1"], "providerID": "metal://1"}]
    fix = World(NODE, hosts=hosts).decide(make.serving("w1", "192.0.2.2")).fix
    assert fix.settings == {"hosts": [hosts[0] | {"addresses": ["192.0.2.1", "192.0.2.2"]}]}
    assert "replace its entry" in fix.advice


NEIGHBOURS = [*make.joined("w1", "192.0.2.1"), *make.joined("w2", "192.0.2.2", provider_id="metal://2")]
IMPOSTORS = {
    "a neighbour's IP": (NEIGHBOURS, make.serving("w1", "192.0.2.2")),
    "a neighbour's name": (NEIGHBOURS, make.serving("w1", "w2")),
    "a neighbour's name in a domain": (NEIGHBOURS, make.serving("w1", "w2.corp.example")),
    "the IP of a Node that has no host": ([NODE, make.node("w2", "192.0.2.2")], make.serving("w1", "192.0.2.2")),
    "a neighbour's provider ID": (
        [*NEIGHBOURS, make.node("w3", provider_id="metal://2")],
        make.serving("w3", "192.0.2.2"),
    ),
    "a name that has joined": (NEIGHBOURS, make.bootstrap("w2")),
    "a second name of a joined host": (make.joined("w1", "w1.corp.example"), make.bootstrap("w1.corp.example")),
    "a name that two hosts have": ([make.machine(name, "w1") for name in "ab"], make.bootstrap("w1")),
    "another node's token": ([], make.with_token("w1", "abcdef", "w2")),
    "the API server's name": (NEIGHBOURS, make.serving("w1", "kubernetes.default")),
    "a hundred names at once": ([NODE], make.serving("w1", *(f"n{number}" for number in range(101)))),
}


@pytest.mark.parametrize(("objects", "csr"), IMPOSTORS.values(), ids=IMPOSTORS)
def test_an_impostor_gets_no_fix_and_no_hint_to_loosen_the_policy(objects, csr):
    decision = World(objects).decide(csr)
    assert (decision.verdict != "approve", decision.fix) == (True, None)
    assert [finding.hint for finding in decision.findings if LOOSENING.search(finding.hint)] == []


def test_the_command_is_offered_where_there_is_a_list_for_it():
    csr = make.serving("w1", "w1", "192.0.2.1")
    fix = World(NODE, hostsConfigMap="a/b").decide(csr).fix
    assert shlex.split(fix.command) == ["csr-approver", "admit", "w1", "--address", "192.0.2.1"]
    assert fix.command in fix.advice
    assert "admit" not in World(NODE).decide(csr).fix.advice


@pytest.mark.parametrize("hosts_config_map", ["a/b", None])
def test_in_a_fleet_only_the_command_is_offered(hosts_config_map):
    world = World(NODE, hostsConfigMap=hosts_config_map)
    fix = decide(
        read_request(make.serving("w1", "w1")), world.index, world.settings.for_workload_cluster("a/c"), NOW
    ).fix
    assert (fix and (fix.settings, fix.command)) == (hosts_config_map and ({}, "csr-approver admit w1 --cluster a/c"))


def test_there_is_no_fix_for_an_address_that_no_entry_can_hold():
    assert World(NODE).decide(make.serving("w1", "169.254.0.1")).fix is None


def test_there_is_no_fix_while_a_source_is_out():
    world = World(NODE)
    world.index.apply(Listed("machine.openshift.io", {}, as_of=NOW - 999))
    assert world.decide(make.serving("w1", "w1")).fix is None


NAMES, IPS = ["a", "b", "a.x", "c"], ["10.0.0.1", "10.0.0.2", "10.0.0.3"]
names, addresses = st.sampled_from(NAMES), st.lists(st.sampled_from(NAMES + IPS), max_size=3, unique=True)
ids = st.sampled_from(["", "", "aws:///z/i-1", "aws:///z/i-2"])
machines = st.lists(st.tuples(addresses, st.sampled_from(["", "", *NAMES]), ids), max_size=2)
entries = st.lists(st.fixed_dictionaries({"name": names, "addresses": addresses}), max_size=1)


@cache
def request(name, sans):
    return make.serving(name, *sans) if sans else make.bootstrap(name)


def granted(world, but):
    wishes = [(name, sans) for name in NAMES if name != but for sans in [(), *((value,) for value in NAMES + IPS)]]
    return {wish for wish in wishes if world.decide(request(*wish)).verdict == "approve"}


@settings(max_examples=600)
@given(machines, st.dictionaries(names, ids, max_size=3), entries, names, addresses, st.sampled_from([0, 99999]))
def test_a_fix_gives_approval_and_gains_no_other_node_anything(machines, nodes, hosts, name, sans, age):
    objects = [
        make.machine(f"m{n}", *own, link=link, provider_id=id_, age=age) for n, (own, link, id_) in enumerate(machines)
    ]
    objects += [make.node(node, provider_id=id_, age=9999) for node, id_ in nodes.items()]
    world_with, csr = partial(World, objects), request(name, tuple(sans) if name in nodes else ())
    if (fix := world_with(hosts=hosts).decide(csr).fix) is None:
        return
    if "hosts" not in fix.settings:  # A domain is meant for every host.
        assert world_with(hosts=hosts, **fix.settings).decide(csr).verdict == "approve"
        return
    decision, fixed = follow_advice(world_with, csr, hosts)
    assert decision.verdict == "approve"
    gained = granted(world_with(hosts=fixed), name) - granted(world_with(hosts=hosts), name)
    # A new host may join under any one of its own names.
    assert {other for other, sans in gained if sans or other in nodes or name in nodes} == set()


def test_a_linked_machine_with_no_addresses_at_all_gets_a_fix():
    objects, csr = [NODE, make.machine("m", link="w1")], make.serving("w1", "w1", "192.0.2.1")
    assert World(objects, **World(objects).decide(csr).fix.settings).outcome(csr) == "approve HostVerified"


def test_after_a_joins_fix_a_second_one_ties_the_entry_to_the_record_that_has_its_ip():
    objects, hosts = [make.node("talos-abc"), make.machine("m", "vm-7", "192.0.2.1")], [{"name": "talos-abc"}]
    decision, hosts = follow_advice(partial(World, objects), make.serving("talos-abc", "talos-abc", "192.0.2.1"), hosts)
    assert (decision.verdict, hosts) == (
        "approve",
        [{"name": "talos-abc", "sameAs": "Machine openshift-machine-api/m"}],
    )


def test_a_node_that_is_named_for_its_host_under_a_domain_gets_that_domain():
    objects, csr = (
        [make.node("w1.svc.example"), make.machine("m", "w1", "192.0.2.1"), make.node("w2.svc.example")],
        make.serving("w1.svc.example", "192.0.2.1"),
    )
    decision = World(objects).decide(csr)
    assert (decision.fix.settings, "posing" in decision.hint) == ({"policy": {"domains": ["svc.example"]}}, False)
    assert World(objects, **decision.fix.settings).outcome(csr) == "approve HostVerified"
    assert list(World(objects[:2]).decide(csr).fix.settings) == ["hosts"]  # Nobody else has that domain.


VIP = "192.0.2.250"
CONTROL_PLANE = [make.node("cp-1", "192.0.2.11"), make.node("cp-2", VIP)]


def control_plane(first, floats_for=None):
    hosts = [{"name": "cp-1", "addresses": first}, {"name": "cp-2", "addresses": ["192.0.2.12"]}]
    floating = [{"network": VIP, "nodes": [floats_for]}] if floats_for else []
    return World(CONTROL_PLANE, hosts=hosts, policy={"floatingNetworks": floating}).decide(make.serving("cp-2", VIP))


def test_a_fix_that_would_pin_an_ip_says_what_to_set_if_it_moves():
    assert f"If {VIP} moves between nodes, put it in policy.floatingNetworks" in control_plane([]).hint


def test_an_ip_that_floats_for_others_is_made_to_float_for_this_node_too():
    floating = [{"network": f"{VIP}/32", "nodes": ["cp-2"]}]
    assert control_plane([], "cp-1").fix.settings == {"policy": {"floatingNetworks": floating}}


@pytest.mark.parametrize(("floats_for", "words"), [(None, '"nodes": ["cp-1", "cp-2"]'), ("cp-*", "Take it out of")])
def test_an_entry_that_still_has_a_moved_ip_is_named_and_nobody_is_accused(floats_for, words):
    decision = control_plane([VIP], floats_for)
    assert (decision.fix, "posing" in decision.hint) == (None, False)
    assert ("static host cp-1" in decision.hint, words in decision.hint) == (True, True)


def test_posing_is_said_only_of_a_host_that_has_a_node():
    csr, other = make.serving("w1", "192.0.2.2"), make.machine("m2", "w2", "192.0.2.2")
    hints = [World(make.joined("w1", "192.0.2.1"), other, node).decide(csr).hint for node in ([], make.node("w2"))]
    assert [("m2" in hint, "posing" in hint) for hint in hints] == [(True, False), (True, True)]


def test_no_entry_is_offered_that_would_cost_a_node_its_dns_rules():
    dns = {"namePattern": "w1", "networks": ["10.0.0.0/8"], "resolve": False}
    assert World(make.node("w1", "10.0.0.1"), dns=dns).decide(make.serving("w1", "192.0.2.1")).fix is None
    named = World(make.node("w1"), dns=dns, hosts=[{"name": "w1"}])
    assert named.outcome(make.serving("w1", "w1", "10.0.0.1")) == "approve DNSVerified"


def test_no_domain_is_offered_where_it_would_not_end_the_wait():
    fix = World(make.node("w1.corp.example")).decide(make.serving("w1.corp.example", "192.0.2.1")).fix
    assert "hosts" in fix.settings
    assert fix.settings["policy"] == {"verifyByHandshake": True}


def test_no_fix_gives_a_node_the_name_of_another_host_entry():
    admitted = plain("v1", "ConfigMap", "hosts", "other", data={"hosts.yaml": "- name: expected"})
    world = World(make.node("thief"), admitted, hostsConfigMap="other/hosts")
    assert world.decide(make.serving("thief", "expected")).fix is None
    assert world.decide(make.serving("thief", "unclaimed")).fix


@pytest.mark.parametrize(("is_required", "reason"), [(True, "UnboundCredential"), (False, "HostVerified")])
def test_a_forecast_join_is_judged_as_one_with_a_shared_token(is_required, reason):
    world = World(hosts=[{"name": "w1"}], policy={"requireBoundCredential": is_required})
    decision = decide(first_request("w1", NOW), world.index, world.settings, NOW)
    assert (decision.admission or decision).reason == reason
