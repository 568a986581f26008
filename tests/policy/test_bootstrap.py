import pytest

from approver.model.evidence import Failure, NodeRead, NodeStatus, Silence
from approver.model.inventory import Node
from tests.world import NOW, World, ec2_name, instance, make, vm

RECOVERY = {"recovery": {"enabled": True}}
WITH_LEASE = NodeRead("w1", with_lease=True)


def test_approval_waits_for_a_fresh_reading_of_the_node():
    world, csr = World(make.machine("m", "w1")), make.bootstrap("w1")
    assert (world.ask(csr).verdict, world.ask(csr).needs) == ("wait", (NodeRead("w1"),))
    assert world.answer(NodeRead("w1"), NodeStatus(None)).ask(csr).verdict == "approve"
    assert world.answer(NodeRead("w1"), NodeStatus(None), age=2).ask(csr).needs == (NodeRead("w1"),)
    assert world.answer(NodeRead("w1"), NodeStatus(Node("w1"))).ask(csr).reason == "NodeExists"
    failed = world.answer(NodeRead("w1"), Failure("timed out")).ask(csr)
    assert (failed.message, failed.needs, failed.recheck_at) == ("Cannot read Node w1: timed out", (), NOW + 5)


@pytest.mark.parametrize(
    ("machine_age", "outcome"),
    [
        (-11, "wait OutsideJoinWindow"),
        (-10, "approve HostVerified"),
        (7200, "approve HostVerified"),
        (7201, "wait OutsideJoinWindow"),
    ],
)
def test_join_window_goes_by_the_time_of_the_request(machine_age, outcome):
    world = World(make.machine("m", "w1", age=machine_age + 600))
    assert world.outcome(make.bootstrap("w1", age=600)) == outcome


def test_an_instances_start_opens_a_window_too():
    name = ec2_name("10.0.0.1")
    machine = make.machine("m", name, provider_id="aws:///a/i-1", age=99999)
    assert (
        World(machine, instances=[instance("i-1", "10.0.0.1")]).outcome(make.bootstrap(name)) == "approve HostVerified"
    )
    assert "configure EC2 under `aws`" in World(machine).decide(make.bootstrap(name)).hint


def test_a_vm_without_a_start_time_has_no_window():
    decision = World(vms=[vm("w1", "192.0.2.1", age=None)]).decide(make.bootstrap("w1"))
    assert decision.reason == "OutsideJoinWindow"
    assert "has no start time" in decision.message


def test_a_static_host_admits_until_its_limit():
    world = World(hosts=[{"name": "w1", "joinUntil": make.ago(60)}, {"name": "w2"}])
    assert world.outcome(make.bootstrap("w1", age=60)) == world.outcome(make.bootstrap("w2")) == "approve HostVerified"
    assert world.decide(make.bootstrap("w1", age=59)).message.endswith("admits until 2026-01-15T11:59:00Z")


@pytest.mark.parametrize("phase", ["Deleting", "Failed"])
def test_an_unfit_machine_admits_nobody(phase):
    assert World(make.machine("m", "w1", phase=phase)).outcome(make.bootstrap("w1")) == "wait MachineUnfit"


def test_an_existing_node_holds_its_name():
    assert World(make.node("w1"), make.machine("m", "w1")).outcome(make.bootstrap("w1")) == "wait NodeExists"


def test_a_linked_machine_admits_nobody_not_even_its_old_node():
    decision = World(make.machine("m", "w1", link="w1")).decide(make.bootstrap("w1"))
    assert decision.reason == "HostTaken"
    assert "audit --recover" in decision.hint


@pytest.mark.parametrize("other", ["w1", "192.0.2.1", "alias"])
def test_one_host_gets_one_name(other):
    machine, csr = make.machine("m", "w1.corp", "alias", "192.0.2.1"), make.bootstrap("w1.corp")
    assert World(machine, make.node(other)).outcome(csr) == "wait HostTaken"
    world = World(machine)
    world.index.note_approved(other, NOW - 899)
    assert (world.outcome(csr), world.decide(csr).recheck_at) == ("wait HostTaken", NOW + 1)
    assert world.outcome(csr, NOW + 1) == "approve HostVerified"


def test_a_second_request_for_the_same_name_is_no_second_identity():
    world = World(make.machine("m", "w1"))
    world.index.note_approved("w1", NOW)
    assert world.outcome(make.bootstrap("w1")) == "approve HostVerified"


class TestRecovery:
    def world(self, lease_age=None, **node):
        world = World(make.node("w1", **node), make.machine("m", "w1", link="w1", age=10**6), policy=RECOVERY)
        world.leases = {} if lease_age is None else {"w1": NOW - lease_age}
        return world

    @pytest.mark.parametrize(
        ("lease_age", "node", "outcome"),
        [
            (301, {}, "approve Recovered"),
            (300, {}, "wait NodeExists"),
            (5, {"ready": False, "heartbeat": 9999}, "wait NodeExists"),
            (None, {"ready": False, "heartbeat": 301}, "approve Recovered"),
            (None, {"ready": False, "heartbeat": 299}, "wait NodeExists"),
            (None, {"heartbeat": 9999}, "wait NodeExists"),
        ],
    )
    def test_needs_a_silent_node(self, lease_age, node, outcome):
        assert self.world(lease_age, **node).outcome(make.bootstrap("w1")) == outcome

    def test_the_daemon_must_have_watched_the_lease_for_40_seconds(self):
        world, csr = self.world(), make.bootstrap("w1")
        early = world.answer(WITH_LEASE, NodeStatus(Node("w1"), NOW - 999, unchanged_for=39)).ask(csr)
        assert (early.reason, early.needs, early.recheck_at) == ("NodeExists", (Silence("w1"),), NOW + 10)
        status = NodeStatus(Node("w1"), NOW - 999, unchanged_for=40)
        assert world.answer(WITH_LEASE, status).ask(csr).reason == "Recovered"
        assert world.answer(WITH_LEASE, status, age=3).ask(csr).needs == (WITH_LEASE,)

    def test_an_unreadable_lease_is_not_a_silent_one(self):
        world = self.world().answer(WITH_LEASE, Failure("forbidden"))
        assert world.outcome(make.bootstrap("w1", age=9999)) == "wait SourceUnavailable"

    def test_admits_a_node_that_is_gone_while_its_machine_names_it(self):
        world = World(make.machine("m", "other", link="w1", age=10**6), policy=RECOVERY)
        decision = world.decide(make.bootstrap("w1"))
        assert (decision.reason, decision.evidence[0].value) == ("Recovered", "w1")

    def test_admits_such_a_node_although_its_link_is_stale_for_others(self):
        machine = make.machine("m", link="w1", provider_id="i-1", age=10**6)
        world = World(machine, instances=[instance("i-1", "10.0.0.1", age=10**6)], policy=RECOVERY)
        assert world.outcome(make.bootstrap("w1")) == "approve Recovered"

    def test_opens_no_window_for_a_machine_that_never_joined(self):
        world = World(make.machine("m", "w1", age=10**6), policy=RECOVERY)
        assert world.outcome(make.bootstrap("w1")) == "wait OutsideJoinWindow"

    @pytest.mark.parametrize(
        ("machine", "reason"), [({"link": "w2"}, "HostTaken"), ({"link": "w1", "phase": "Failed"}, "MachineUnfit")]
    )
    def test_waives_no_other_check(self, machine, reason):
        world = World(make.node("w1"), make.machine("m", "w1", "w2", **machine), policy=RECOVERY)
        world.leases = {"w1": NOW - 999}
        assert world.outcome(make.bootstrap("w1")) == f"wait {reason}"


def test_an_entry_with_no_join_window_admits_no_request_however_early():
    decision = World(hosts=[{"name": "w1", "joinUntil": "0001-01-02T00:00:00Z"}]).decide(make.bootstrap("w1", age=600))
    assert (decision.reason, decision.message.endswith("has no join window")) == ("OutsideJoinWindow", True)
