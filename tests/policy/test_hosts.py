import pytest

from approver.model.sources import Listed
from tests.world import AWS, AWS_SOURCE, SWAPPED_UUID, UUID, VSPHERE, World, ec2_name, instance, make, vm

NAME = ec2_name("10.0.0.1")
BOTH_APIS = [{"api": "machine.openshift.io"}, {"api": "cluster.x-k8s.io"}]


def sources_of(decision, value):
    return [evidence.source for evidence in decision.evidence if evidence.value == value]


class TestMerging:
    def test_by_provider_id_with_evidence_from_each_source(self):
        cluster = make.joined(NAME, "10.0.0.1", provider_id="aws:////i-1")
        world = World(cluster, instances=[instance("i-1", "10.0.0.1", PublicIpAddress="203.0.113.1")])
        decision = world.decide(make.serving(NAME, "10.0.0.1", "203.0.113.1"))
        assert decision.verdict == "approve"
        assert sources_of(decision, "10.0.0.1") == [f"Machine openshift-machine-api/{NAME}", "EC2 instance i-1"]
        assert sources_of(decision, "203.0.113.1") == ["EC2 instance i-1"]

    def test_by_name_where_one_has_no_provider_id(self):
        world = World(make.joined("w1", provider_id="x://1"), hosts=[{"name": "w1", "addresses": ["192.0.2.9"]}])
        assert world.outcome(make.serving("w1", "192.0.2.9")) == "approve HostVerified"

    def test_not_by_an_ip(self):
        world = World(make.joined("w1", "192.0.2.1"), hosts=[{"name": "w2", "addresses": ["192.0.2.1"]}])
        assert world.outcome(make.serving("w1", "192.0.2.1")) == "wait AddressConflict"

    def test_not_by_a_derived_name(self):
        machine, static = make.machine("m", "w1.a.example", "192.0.2.8", cluster="c"), {"name": "w1.b.example"}
        world = World(make.joined("w1"), machine, machines=BOTH_APIS, hosts=[static])
        decision = world.decide(make.serving("w1", "192.0.2.8"))
        assert (decision.reason, decision.hosts) == ("AddressConflict", ("Machine openshift-machine-api/w1",))

    def test_a_host_of_two_records_is_one_rival(self):
        world = World(make.joined("w1"), make.machine("m", "w2"), hosts=[{"name": "w2"}])
        assert world.decide(make.serving("w1", "w2")).message.count("static host w2") == 1

    def test_a_host_bears_the_ips_of_each_of_its_records(self):
        world = World(make.machine("m", "w1", "192.0.2.1"), hosts=[{"name": "w1", "addresses": ["192.0.2.9"]}])
        assert {world.outcome(make.bootstrap(ip)) for ip in ("192.0.2.1", "192.0.2.9")} == {"approve HostVerified"}

    @pytest.mark.parametrize(("mirror_id", "outcome"), [("", "approve HostVerified"), ("x://2", "wait UnknownAddress")])
    def test_a_machine_in_both_apis(self, mirror_id, outcome):
        mirror = make.machine("w1", "other", "192.0.2.9", cluster="c", provider_id=mirror_id, phase="Failed")
        world = World(make.joined("w1", provider_id="x://1"), mirror, machines=BOTH_APIS)
        assert world.outcome(make.serving("w1", "192.0.2.9")) == outcome

    def test_overlapping_scopes_do_not_make_one_machine_two(self):
        scopes = [
            {"api": "machine.openshift.io"},
            {"api": "machine.openshift.io", "namespace": "openshift-machine-api"},
        ]
        assert World(make.machine("m", "w1"), machines=scopes).outcome(make.bootstrap("w1")) == "approve HostVerified"

    @pytest.mark.parametrize("uuid", [UUID.upper(), SWAPPED_UUID])
    def test_by_bios_uuid_in_any_case_and_byte_order(self, uuid):
        world = World(make.joined("w1", provider_id=f"vsphere://{uuid}"), vms=[vm("vm-a", "192.0.2.1")])
        assert world.outcome(make.serving("w1", "192.0.2.1", "vm-a")) == "approve HostVerified"


@pytest.mark.parametrize(
    "world",
    [
        World(make.machine("a", "w1"), make.machine("b", "w1")),
        World(hosts=[{"name": "w1"}, {"name": "w1"}]),
        World(
            make.machine("m", provider_id=f"vsphere://{UUID}"), vms=[vm("w1", "192.0.2.1"), vm("clone", "192.0.2.2")]
        ),
        World(vms=[vm("w1", "192.0.2.1"), vm("w1", "192.0.2.2", uuid="5" + UUID[1:])]),
        World(make.machine("a", "w1", provider_id="x://1"), hosts=[{"name": "w1"}], vms=[vm("w1", "192.0.2.1")]),
    ],
    ids=["two Machines", "two entries", "one UUID twice", "one VM name twice", "two instances through a third"],
)
def test_the_first_match_is_never_taken(world):
    assert world.outcome(make.bootstrap("w1")) == "wait Ambiguous"


class TestRetired:
    def test_a_host_yields_its_name_and_addresses(self):
        old = make.machine("old", "w1", "192.0.2.1", phase="Deleting", provider_id="x://old")
        world = World(old, make.joined("w1", "192.0.2.1", provider_id="x://new"))
        assert world.outcome(make.serving("w1", "w1", "192.0.2.1")) == "approve HostVerified"

    def test_a_host_still_serves_if_there_is_no_other(self):
        world = World(make.node("w1"), make.machine("m", "w1", link="w1", phase="Deleting"))
        assert world.outcome(make.serving("w1", "w1")) == "approve HostVerified"

    def test_an_instance_only_while_its_cloud_can_be_read(self):
        world = World(make.joined("w1", "10.0.0.1"), instances=[instance("i-1", "10.0.0.1", "stopped")])
        assert world.outcome(make.serving("w1", "10.0.0.1")) == "approve HostVerified"
        assert world.fail(AWS_SOURCE).outcome(make.serving("w1", "10.0.0.1")) == "wait AddressConflict"

    @pytest.mark.parametrize(("state", "reason"), [("poweredOn", "AddressConflict"), ("poweredOff", "UnknownAddress")])
    def test_an_ambiguous_group_only_if_all_of_it_is(self, state, reason):
        clones = [vm("a", "192.0.2.1", state="poweredOff"), vm("b", "192.0.2.1", state=state)]
        world = World(make.joined("w1", "192.0.2.1"), make.machine("m", provider_id=f"vsphere://{UUID}"), vms=clones)
        assert world.decide(make.serving("w1", "192.0.2.1", "a")).reason == reason


class TestDerivedNames:
    def test_first_label_bare_and_under_each_domain(self):
        world = World(make.joined("w1.a.example"), policy={"domains": ["b.example"]})
        decision = world.decide(make.serving("w1.a.example", "w1", "w1.b.example"))
        assert sources_of(decision, "w1.b.example") == ["Machine openshift-machine-api/w1.a.example (derived name)"]
        assert decision.verdict == "approve"
        assert '"addresses": ["w1.c.example"]' in world.decide(make.serving("w1.a.example", "w1.c.example")).hint

    @pytest.mark.parametrize(("phase", "outcome"), [("Running", "wait NoHost"), ("Failed", "approve HostVerified")])
    def test_are_nobodys_if_two_live_hosts_have_them(self, phase, outcome):
        world = World(make.machine("a", "w1.a.example"), make.machine("b", "w1.b.example", phase=phase))
        assert world.outcome(make.bootstrap("w1")) == outcome

    def test_another_hosts_is_a_conflict(self):
        world = World(make.joined("w1"), make.machine("m", "w2.a.example"))
        assert world.outcome(make.serving("w1", "w2")) == "wait AddressConflict"

    @pytest.mark.parametrize("name", ["i-1", "i-1.us-east-2.compute.internal", "ip-10-0-0-1.dhcp.example", "10.0.0.1"])
    def test_of_an_ec2_instance(self, name):
        assert World(instances=[instance("i-1", "10.0.0.1")]).outcome(make.bootstrap(name)) == "approve HostVerified"


class TestLinks:
    def test_a_link_finds_a_host_that_does_not_bear_the_name(self):
        world = World(make.node("w1"), make.machine("m", "other", "192.0.2.1", link="w1"))
        assert world.outcome(make.serving("w1", "192.0.2.1")) == "approve HostVerified"
        assert world.outcome(make.serving("w1", "w1")) == "wait UnknownAddress"

    def test_is_misplaced_if_another_host_bears_the_linked_name(self):
        world = World(make.joined("thief"), make.machine("m", "victim", "192.0.2.1", link="thief"))
        assert world.outcome(make.serving("thief", "192.0.2.1")) == "wait AddressConflict"
        assert world.outcome(make.bootstrap("victim")) == "approve HostVerified"

    def test_is_misplaced_if_another_node_bears_the_hosts_name(self):
        world = World(make.node("thief"), make.node("victim"), make.machine("m", "victim", "192.0.2.1", link="thief"))
        assert world.outcome(make.serving("thief", "192.0.2.1")) == "wait NoHost"
        assert world.outcome(make.serving("victim", "192.0.2.1")) == "approve HostVerified"

    def test_a_node_that_is_linked_and_named_keeps_its_host(self):
        world = World(make.joined("w1", "alias"), make.node("alias"))
        assert world.outcome(make.serving("w1", "w1")) == "approve HostVerified"
        assert world.outcome(make.serving("alias", "alias")) == "wait HostTaken"

    @pytest.mark.parametrize(
        ("old_node", "outcome"),
        [
            ([], "approve HostVerified"),
            (make.node("old", ready=False, provider_id="aws:///a/i-0"), "approve HostVerified"),
            (make.node("old", ready=True, provider_id="aws:///a/i-0"), "wait HostTaken"),
            (make.node("old", ready=False, provider_id="aws:///a/i-1"), "wait HostTaken"),
            (make.node("old", ready=False), "wait HostTaken"),
        ],
    )
    def test_is_stale_only_on_the_clouds_word(self, old_node, outcome):
        machine = make.machine("m", NAME, link="old", provider_id="aws:///a/i-1")
        assert (
            World(machine, old_node, instances=[instance("i-1", "10.0.0.1")]).outcome(make.bootstrap(NAME)) == outcome
        )
        alone = World(machine, old_node).decide(make.bootstrap(NAME))
        assert alone.reason == "HostTaken"
        assert "Only a cloud source can show that the Machine has a new instance" in alone.hint

    def test_is_never_stale_for_the_linked_node_itself(self):
        machine = make.machine("m", NAME, link=NAME, provider_id="aws:///a/i-1")
        assert World(machine, instances=[instance("i-1", "10.0.0.1")]).outcome(make.bootstrap(NAME)) == "wait HostTaken"


class TestClouds:
    CLUSTER = make.joined(NAME, "10.0.0.1", provider_id="aws:///a/i-1")
    CSR = make.serving(NAME, "10.0.0.1")

    def test_a_disagreement_shows_both_sides_and_the_scope(self):
        decision = World(self.CLUSTER, instances=[instance("i-1", "10.0.0.1", "stopped")]).decide(self.CSR)
        assert (decision.reason, decision.polls) == ("InstanceNotRunning", (AWS_SOURCE,))
        assert "tagged kubernetes.io/cluster/prod in us-east-2" in decision.message
        assert decision.message.endswith("is Running, but EC2 instance i-1 is stopped")

    def test_an_instance_that_is_not_shown_is_not_running(self):
        assert World(self.CLUSTER, aws=AWS).decide(self.CSR).message.endswith("the cloud does not show it")

    def test_data_may_be_a_minute_old_except_in_a_forecast(self):
        world = World(self.CLUSTER, instances=[instance("i-1", "10.0.0.1")])
        assert world.age(AWS_SOURCE, 60).outcome(self.CSR) == "approve HostVerified"
        assert world.age(AWS_SOURCE, 61).outcome(self.CSR) == "wait SourceUnavailable"
        assert world.outcome(self.CSR, hypothetical=True) == "approve HostVerified"

    def test_a_dead_cloud_holds_only_its_own_hosts_and_unknown_ones(self):
        regions = [*AWS, {"region": "eu-west-1", "clusterName": "prod"}]
        world = World(self.CLUSTER, make.joined("w1"), instances=[instance("i-1", "10.0.0.1")], aws=regions)
        world.fail("aws/eu-west-1/prod")
        assert world.outcome(self.CSR) == world.outcome(make.serving("w1", "w1")) == "approve HostVerified"
        assert world.outcome(make.bootstrap("unknown", age=9999)) == "wait SourceUnavailable"

    @pytest.mark.parametrize(
        ("claimed", "outcome"),
        [
            ("aws:///a/i-2", "wait ProviderIDMismatch"),
            ("i-1", "approve HostVerified"),
            (f"vsphere://{UUID}", "approve HostVerified"),
        ],
    )
    def test_a_nodes_provider_id_can_only_hold_it_back(self, claimed, outcome):
        assert World(make.node(NAME, provider_id=claimed), self.CLUSTER[1]).outcome(self.CSR) == outcome

    def test_a_guests_hostname_explains_and_never_vouches(self):
        world = World(make.machine("new", "w5"), vms=[vm("vm-a", "192.0.2.1", hostname="localhost.localdomain")])
        denied = world.decide(make.bootstrap("localhost"))
        assert "The guest of VM vm-a (vm-0) reports this hostname" in denied.hint
        assert "Machines that have no Node: Machine openshift-machine-api/new." in denied.hint
        assert denied.polls == ("vsphere/vc/dc/vm",)
        assert World(vms=[vm("vm-a", "192.0.2.1", hostname="w1")]).outcome(make.bootstrap("w1")) == "wait NoHost"

    @pytest.mark.parametrize(("settings", "verdict"), [({}, "approve"), ({"vms": [vm("w1", "")]}, "wait")])
    def test_guest_ips_count_only_inside_the_networks_of_a_vsphere_source(self, settings, verdict):
        world = World(make.joined("w1", "10.0.0.1", provider_id=f"vsphere://{UUID}"), **settings)
        decision = world.decide(make.serving("w1", "10.0.0.1"))
        assert decision.verdict == verdict
        assert ("vsphere.networks" in decision.message) == (verdict == "wait")

    def test_each_vcenter_has_its_own_networks(self):
        other = VSPHERE[0] | {"server": "vc2", "networks": ["10.0.0.0/8"]}
        world = World(make.node("w1"), vms=[vm("w1", "10.0.0.1")], vsphere=[*VSPHERE, other])
        world.index.apply(Listed("vsphere/vc2/dc/vm", {}))
        assert world.outcome(make.serving("w1", "10.0.0.1")) == "wait UnknownAddress"


def test_no_host_says_what_was_searched_and_what_is_missing():
    machines = [make.machine(f"m{n}", f"m{n}", age=n) for n in range(7)]
    decision = World(make.node("w1", provider_id=f"vsphere://{UUID}"), machines).decide(make.serving("w1", "w1"))
    assert (
        decision.message
        == "No host is named w1 or linked to it (searched: machine.openshift.io Machines in openshift-machine-api)"
    )
    assert "configure vSphere under `vsphere`" in decision.hint
    assert decision.hint.endswith("Machine openshift-machine-api/m4 and 2 more.")


def test_no_host_lists_five_machines_without_a_remainder():
    hint = World([make.machine(f"m{n}", age=n) for n in range(5)]).decide(make.bootstrap("w1")).hint
    assert hint.endswith("Machine openshift-machine-api/m4.")


def test_require_machine_refuses_other_hosts():
    decision = World(hosts=[{"name": "w1"}], policy={"requireMachine": True}).decide(make.bootstrap("w1"))
    assert decision.message == "policy.requireMachine is set, but w1 is known only as static host w1"
