"""Bootstrap credentials that name a node or a host."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from approver.model.evidence import NodeRead, NodeStatus
from approver.model.inventory import Node
from tests.world import AWS_SOURCE, NOW, World, ec2_name, instance, make

BOUND = [{"api": "cluster.x-k8s.io", "bindTokens": True}]
SECRET = "0123456789abcdef"
BY_NODE, BY_INSTANCE = r"host:(?P<node>.+)", r"aws:\d+:instance:(?P<instance>i-\w+)"
PATTERNS = {"credentials": [BY_NODE, BY_INSTANCE]}
VERIFIED, MISMATCH = "approve CredentialVerified", "wait CredentialMismatch"


def machine(name, token, **more):
    return make.machine_with_token(name, f"{token}.{SECRET}", name, **more)


class TestATokenForANode:
    def test_needs_no_host_and_no_join_window(self):
        assert World().outcome(make.with_token("w1", "abcdef", "w1")) == VERIFIED
        assert World(make.machine("m", "w1", age=99999)).outcome(make.with_token("w1", "abcdef", "w1")) == VERIFIED

    @pytest.mark.parametrize(
        ("name", "bound_to", "outcome"),
        [
            ("w1.corp.example", ["w1.corp.example"], VERIFIED),
            ("w1", ["w1.corp.example"], MISMATCH),
            ("w1.corp.example", ["w1"], MISMATCH),
            ("w2", ["w1", "w2"], VERIFIED),
            ("w10", ["w1"], MISMATCH),
        ],
    )
    def test_names_its_nodes_exactly(self, name, bound_to, outcome):
        assert World().outcome(make.with_token(name, "abcdef", *bound_to)) == outcome

    def test_does_not_open_another_hosts_window(self):
        decision = World(make.machine("m", "w2")).decide(make.with_token("w2", "abcdef", "w1"))
        assert (decision.reason, decision.fix) == ("CredentialMismatch", None)
        assert "its credential is for node w1" in decision.message

    @pytest.mark.parametrize(
        ("world", "reason"),
        [
            (World(make.node("w1")), "NodeExists"),
            (World(make.machine("m", "w1", link="w2")), "HostTaken"),
            (World(make.machine("m", "w1", phase="Failed")), "MachineUnfit"),
            (
                World(make.machine("m", "w1", provider_id="i-1"), instances=[instance("i-2", "10.0.0.2")]),
                "InstanceNotRunning",
            ),
            (World(policy={"requireMachine": True}), "NoHost"),
            (World(policy={"reservedNames": ["w1"]}), "ReservedName"),
            (World(instances=[instance("i-2", "10.0.0.2")]).fail(AWS_SOURCE), "SourceUnavailable"),
        ],
    )
    def test_waives_nothing_else(self, world, reason):
        assert world.decide(make.with_token("w1", "abcdef", "w1")).reason == reason

    def test_recovers_a_silent_node_that_has_no_host(self):
        world = World(make.node("w1"), policy={"recovery": {"enabled": True}})
        world.answer(NodeRead("w1", with_lease=True), NodeStatus(Node("w1"), NOW - 999))
        assert world.outcome(make.with_token("w1", "abcdef", "w1")) == "approve Recovered"


class TestAMachinesOwnToken:
    WORLD = World(machine("w1", "aaaaaa", age=99999), machine("w2", "bbbbbb"), machines=BOUND)

    @pytest.mark.parametrize(
        ("name", "token", "outcome"),
        [
            ("w1", "aaaaaa", VERIFIED),
            ("w2", "aaaaaa", MISMATCH),
            ("w9", "aaaaaa", MISMATCH),
            ("w2", "cccccc", "wait UnboundCredential"),
        ],
    )
    def test_is_the_only_one_that_it_admits(self, name, token, outcome):
        assert self.WORLD.outcome(make.with_token(name, token)) == outcome

    def test_may_be_shared(self):
        world = World(machine("w1", "aaaaaa"), machine("w2", "aaaaaa"), machines=BOUND)
        assert {world.outcome(make.with_token(name, "aaaaaa")) for name in ("w1", "w2")} == {VERIFIED}

    def test_waits_for_a_machine_that_has_no_name_yet(self):
        world = World(make.machine_with_token("m", f"aaaaaa.{SECRET}"), machines=BOUND)
        assert world.outcome(make.with_token("w1", "aaaaaa")) == "wait NoHost"

    def test_is_not_asked_of_a_machine_that_has_none(self):
        world = World(make.machine("m", "w1", cluster="prod"), machines=BOUND)
        assert world.outcome(make.bootstrap("w1")) == "approve HostVerified"

    def test_must_be_readable_for_every_bootstrap_request_and_no_other(self):
        world = World(machine("w1", "aaaaaa"), make.node("w2"), machines=BOUND).fail("cluster.x-k8s.io/kubeadmconfigs")
        assert world.outcome(make.with_token("w1", "aaaaaa")) == "wait SourceUnavailable"
        assert world.outcome(make.renewal("w2")) == "approve NodeRenewed"

    def test_and_a_group_must_both_hold(self):
        assert self.WORLD.outcome(make.with_token("w1", "aaaaaa", "w2")) == MISMATCH
        assert self.WORLD.outcome(make.with_token("w2", "aaaaaa", "w2")) == MISMATCH

    def test_is_not_looked_at_unless_asked_for(self):
        world = World(machine("w2", "bbbbbb"), machines=[{"api": "cluster.x-k8s.io"}])
        assert world.outcome(make.with_token("w2", "aaaaaa")) == "approve HostVerified"


class TestANamedUser:
    INSTANCES = (instance("i-1", "10.0.0.1"), instance("i-2", "10.0.0.2"))

    @pytest.mark.parametrize(
        ("name", "user", "outcome"),
        [
            (ec2_name("10.0.0.1"), "aws:1:instance:i-1", VERIFIED),
            (ec2_name("10.0.0.2"), "aws:1:instance:i-1", MISMATCH),
            ("w9", "aws:1:instance:i-1", MISMATCH),
            ("w9", "aws:1:instance:i-9", "wait NoHost"),
            (ec2_name("10.0.0.1"), f"host:{ec2_name('10.0.0.1')}", VERIFIED),
            (ec2_name("10.0.0.1"), "host:w9", MISMATCH),
            (ec2_name("10.0.0.1"), "x-aws:1:instance:i-1", "ignore UnknownRequester"),
        ],
    )
    def test_gets_only_its_own_node(self, name, user, outcome):
        assert World(instances=self.INSTANCES, policy=PATTERNS).outcome(make.bootstrap_as(name, user)) == outcome

    def test_waives_nothing(self):
        csr = make.bootstrap_as("w1", "host:w1")
        assert World(policy=PATTERNS).outcome(csr) == "wait NoHost"
        assert World(make.machine("m", "w1", age=99999), policy=PATTERNS).outcome(csr) == "wait OutsideJoinWindow"

    def test_that_is_a_node_stays_a_node(self):
        world = World(make.node("w1"), policy={"credentials": ["system:node:(?P<node>.+)"]})
        assert world.outcome(make.renewal("w1")) == "approve NodeRenewed"


def test_a_bound_credential_can_be_required_of_bootstrap_requests_only():
    world = World(make.machine("m", "w1"), make.joined("w2"), policy={"requireBoundCredential": True})
    assert world.outcome(make.bootstrap("w1")) == "wait UnboundCredential"
    assert world.outcome(make.with_token("w1", "abcdef", "w1")) == VERIFIED
    assert world.outcome(make.serving("w2", "w2")) == "approve HostVerified"


NAMES = ["a", "b", "a.x", "b.x"]
names = st.sampled_from(NAMES)
ids = st.sampled_from(["", "aws:///z/i-1", "aws:///z/i-2"])
hosts = st.fixed_dictionaries({"name": names, "addresses": st.lists(names, max_size=2), "providerID": ids})
machines = st.tuples(
    st.lists(names, max_size=2), st.sampled_from(["aaaaaa", "bbbbbb"]), st.sampled_from(["", *NAMES]), ids
)
REQUESTS = {
    name: (
        make.with_token(name, "zzzzzz", "a.x"),
        make.bootstrap_as(name, "host:a.x"),
        make.with_token(name, "aaaaaa"),
        make.bootstrap_as(name, "aws:1:instance:i-1"),
    )
    for name in NAMES
}


@given(st.lists(machines, max_size=3), st.lists(hosts, max_size=2), st.lists(names, max_size=2), st.booleans())
def test_a_bound_credential_never_yields_a_name_outside_its_binding(machines, hosts, nodes, recovery):
    built = [
        make.machine_with_token(f"m{number}", f"{token}.{SECRET}", *own, link=link, provider_id=provider_id)
        for number, (own, token, link, provider_id) in enumerate(machines)
    ]
    policy = PATTERNS | {"recovery": {"enabled": recovery}}
    world = World(built, [make.node(name) for name in nodes], machines=BOUND, hosts=hosts, policy=policy)
    world.leases = dict.fromkeys(nodes, NOW - 999)
    holders = [f"/m{number}" for number, (_, token, _, _) in enumerate(machines) if token == "aaaaaa"]
    on_instance = [f"/m{number}" for number, (*_, provider_id) in enumerate(machines) if provider_id.endswith("i-1")]
    on_instance += [f"static host {host['name']}" for host in hosts if host["providerID"].endswith("i-1")]
    for name, requests in REQUESTS.items():
        by_group, by_user, by_token, by_instance = map(world.decide, requests)
        assert name == "a.x" or "approve" not in (by_group.verdict, by_user.verdict)
        assert by_token.verdict != "approve" or not holders or any(label in by_token.hosts[0] for label in holders)
        assert by_instance.verdict != "approve" or any(label in by_instance.hosts[0] for label in on_instance)


def test_an_instance_is_told_by_the_end_of_a_provider_id_even_with_a_final_slash():
    world = World(
        make.machine("m", "w1", provider_id="metal://rack/i-1/"), policy={"credentials": [r"(?P<instance>i-.)"]}
    )
    assert world.outcome(make.bootstrap_as("w1", "i-1")) == "approve CredentialVerified"
    assert world.decide(make.bootstrap_as("w1", "i-2")).message.endswith("is for the instance i-2")
