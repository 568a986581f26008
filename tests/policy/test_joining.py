"""Two records of one computer are one host, and a second true record does not hurt."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from lab import cluster_api as capi
from lab import records
from tests.world import World, make

APPROVED = "approve HostVerified"
MACHINES = [capi.settings("Metal3Machine", bind_tokens=False)]
METAL3 = [{"preset": "metal3"}]


def metal(name, *ips, consumer=None):
    host = records.bare_metal_host(name or "localhost", "")
    host["metadata"]["name"] = f"rack-{name or ips}".translate(str.maketrans("", "", "(),' "))
    host["status"]["hardware"]["nics"] = [{"ip": ip} for ip in ips]
    host["spec"] |= (
        {"consumerRef": dict(zip(("kind", "name", "namespace"), consumer, strict=False))} if consumer else {}
    )
    return host


@pytest.mark.parametrize(
    ("consumer", "outcome"),
    [
        (("Metal3Machine", "m"), APPROVED),
        (("Machine", "m", "other"), APPROVED),
        (("Metal3Machine", "m", "elsewhere"), "wait AddressConflict"),
        (("FooMachine", "m"), "wait AddressConflict"),
    ],
)
def test_a_resource_joins_the_machine_that_it_refers_to(consumer, outcome):
    objects = [capi.machine(make, "m", "w1", kind="Metal3Machine"), metal("rack7", "192.0.2.1", consumer=consumer)]
    world = World(objects, make.node("w1"), machines=MACHINES, resources=METAL3)
    assert world.outcome(make.serving("w1", "w1", "192.0.2.1")) == outcome


def test_entries_join_any_record_by_its_label_whatever_their_provider_ids():
    same = {"sameAs": "Machine openshift-machine-api/m"}
    hosts = [{"name": "w1", "providerID": "cmdb://7", **same}, {"name": "alias", **same}, {"name": "w2", "sameAs": "x"}]
    world = World(
        make.machine("m", "192.0.2.1", provider_id="metal://1"), make.node("w1"), make.node("w2"), hosts=hosts
    )
    assert world.outcome(make.serving("w1", "w1", "alias", "192.0.2.1")) == APPROVED
    assert world.outcome(make.serving("w2", "192.0.2.1")) == "wait AddressConflict"


@pytest.mark.parametrize("node", ["w1", "192.0.2.1"])
def test_a_host_with_no_name_contests_nothing_that_a_named_one_lists(node):
    world = World(make.machine("m", "w1", "192.0.2.1"), metal("", "192.0.2.1"), make.node(node), resources=METAL3)
    assert world.outcome(make.serving(node, "192.0.2.1")) == APPROVED


def test_a_host_with_no_name_still_contests_what_a_guest_only_claims():
    objects = [make.machine("m", "w1", "192.0.2.1", provider_id="vsphere://1"), metal("", "192.0.2.1"), make.node("w1")]
    assert World(objects, resources=METAL3).outcome(make.serving("w1", "192.0.2.1")) == "wait AddressConflict"


def test_explain_and_hosts_say_why_records_were_joined(cli, save):
    objects = [make.joined("w1", "192.0.2.1")[1], metal("", consumer=("Machine", "w1", "openshift-machine-api"))]
    config = save({"resources": METAL3, "hosts": [{"name": "w1"}]}, "config.yaml")
    flags = ("-f", save([*objects, make.node("w1", "192.0.2.1")]), "--config", config)
    for command in (["hosts"], ["explain", "w1", "-v"]):
        (item,) = json.loads(cli(*command, *flags, "-o", "json").out)["items"]
        assert [join.partition(": ")[2] for join in item["joinedBy"]] == [
            "both have the name w1",
            "BareMetalHost other/rack- refers to Machine openshift-machine-api/w1",
        ]
        assert "both have the name w1" in cli(*command, *flags).out


class Computer:
    """Its records are true, but each may lack any part, as they do while it is being set up."""

    def __init__(self, number, draw):
        self.draw, self.machine = draw, f"m{number}"
        self.name = draw(st.sampled_from([self.machine, f"w{number}", f"w{number}.corp"]))
        self.ips = [f"10.0.{number}.1", f"10.0.{number}.2"]
        self.provider_id = f"metal3://{number}"
        self.has_node = draw(st.booleans())
        self.join, self.serving = make.bootstrap(self.name), make.serving(self.name, self.name, self.ips[0])
        self.request = self.serving if self.has_node else self.join

    def some(self, *values):
        return [value for value in values if self.draw(st.booleans())]

    def maybe(self, value):
        return value if self.draw(st.booleans()) else ""

    def node(self):
        return make.node(self.name, self.name, self.ips[0], age=60)

    def first_records(self):
        own = {"provider_id": self.maybe(self.provider_id), "kind": "Metal3Machine"}
        link = self.maybe(self.name) if self.has_node else ""
        machine = capi.machine(make, self.machine, *self.some(self.name, *self.ips), link=link, **own)
        infrastructure = capi.infrastructure(self.machine, *self.some(self.name, *self.ips), **own)
        return [machine, *self.some(infrastructure), *([self.node()] if self.has_node else [])]

    def second_record(self):
        """Return objects and entries for a record that refers to the Machine, or has no name."""
        refers, ips = ("Metal3Machine", self.machine), self.some(*self.ips)
        name = self.draw(st.sampled_from(["", self.name, f"inspected-{self.machine}"]))
        return self.draw(
            st.sampled_from(
                [
                    ([metal(name, *ips, consumer=refers)], []),
                    ([metal("", *ips)], []),
                    ([], [{"name": name or self.name, "addresses": ips, "sameAs": f"Machine other/{self.machine}"}]),
                ]
            )
        )


def world_of(objects, hosts=(), **policy):
    return World(objects, machines=MACHINES, resources=METAL3, hosts=list(hosts), **policy)


@settings(max_examples=300)
@given(st.data())
def test_a_second_true_record_never_turns_an_approval_into_a_wait(data):
    computers = [Computer(number, data.draw) for number in range(3)]
    objects, hosts = [computer.first_records() for computer in computers], []
    for computer in computers:
        approved = [one for one in computers if world_of(objects, hosts).decide(one.request).verdict == "approve"]
        more_objects, more_hosts = computer.second_record()
        objects, hosts = [*objects, more_objects], [*hosts, *more_hosts]
        after = world_of(objects, hosts)
        assert [
            decision.message for one in approved if (decision := after.decide(one.request)).verdict != "approve"
        ] == []


def with_fix(settings, fix):
    new = fix.settings.get("hosts", [])
    hosts = [host for host in settings["hosts"] if host["name"] not in [entry["name"] for entry in new]]
    return settings | {"hosts": hosts + new} | ({"policy": fix.settings["policy"]} if "policy" in fix.settings else {})


@settings(max_examples=300)
@given(st.data())
def test_an_offered_fix_approves_and_a_joins_fix_leads_to_a_serving_certificate(data):
    computer, neighbour = Computer(0, data.draw), Computer(1, data.draw)
    second, hosts = computer.second_record() if data.draw(st.booleans()) else ([], [])
    objects, own = [computer.first_records(), neighbour.first_records(), second], {"hosts": hosts}
    if (fix := world_of(objects, **own).decide(computer.request).fix) is None:
        return
    own = with_fix(own, fix)
    assert world_of(objects, **own).decide(computer.request).verdict == "approve"
    if not computer.has_node:
        objects.append(computer.node())
        if second_fix := world_of(objects, **own).decide(computer.serving).fix:
            own = with_fix(own, second_fix)
        decision = world_of(objects, **own).decide(computer.serving)
        assert decision.verdict == "approve", decision.message
