import pytest

from lab.objects import egress_ip, plain
from tests.world import UUID, World, make, vm

W1, W2 = make.joined("w1", "192.0.2.1", "2001:db8::1"), make.joined("w2", "192.0.2.2")


def test_every_spelling_of_an_own_address_is_approved():
    csr = make.serving("w1", "W1.", "::ffff:192.0.2.1", "2001:DB8:0::0001")
    assert World(W1).outcome(csr) == "approve HostVerified"


def test_needs_its_node():
    assert World(W1[1]).outcome(make.serving("w1", "w1")) == "wait NodeNotFound"


def test_a_nodes_own_addresses_vouch_for_nothing():
    decision = World(make.node("w1", "w1", "192.0.2.9"), W1[1]).decide(make.serving("w1", "192.0.2.9"))
    assert decision.message == (
        "192.0.2.9 is not an address of Machine openshift-machine-api/w1 (it has 192.0.2.1, 2001:db8::1)"
    )
    assert "Find out why the kubelet lists 192.0.2.9" in decision.hint


def test_an_unknown_name_points_to_the_host_list():
    assert "add to `hosts`" in World(W1).decide(make.serving("w1", "other")).hint


@pytest.mark.parametrize("rival", [W2[1], make.node("w2")], ids=["host", "Node"])
def test_a_contested_name_waits_even_if_this_host_lists_it(rival):
    machine = make.machine("w1", "w1", link="w1")
    machine["status"]["addresses"].append({"type": "ExternalDNS", "address": "w2"})
    assert World(W1[0], machine).outcome(make.serving("w1", "w2")) == "approve HostVerified"
    assert World(W1[0], machine, rival).outcome(make.serving("w1", "w2")) == "wait AddressConflict"


def test_a_guest_cannot_contest_an_ip_from_a_better_source_but_can_another_guests():
    squatter = vm("squatter", "192.0.2.1", uuid="5" + UUID[1:])
    csr = make.serving("w1", "192.0.2.1")
    assert World(W1, vms=[squatter]).outcome(csr) == "approve HostVerified"
    assert World(W1[0], vms=[vm("w1", "192.0.2.1"), squatter]).outcome(csr) == "wait AddressConflict"


@pytest.mark.parametrize(
    ("objects", "floating"),
    [
        ([], ["192.0.2.0/24"]),
        ([], [{"network": "192.0.2.0/24", "nodes": ["w[12]"]}]),
        ([egress_ip("a", "w1", "192.0.2.200"), egress_ip("b", "w1", "192.0.2.2")], []),
        ([plain("network.openshift.io/v1", "HostSubnet", "w1", egressIPs=["192.0.2.200", "192.0.2.2"])], []),
        ([plain("network.openshift.io/v1", "HostSubnet", "w1", egressCIDRs=["junk", "192.0.2.0/24"])], []),
    ],
)
def test_a_floating_ip_needs_no_owner_but_must_not_be_a_neighbours(objects, floating):
    world = World(W1, W2, objects, policy={"floatingNetworks": floating})
    assert world.outcome(make.serving("w1", "w1", "192.0.2.200")) == "approve HostVerified"
    assert world.outcome(make.serving("w1", "w1", "192.0.2.2")) == "wait AddressConflict"


def test_what_floats_for_another_node_does_not_for_this_one():
    both = egress_ip("a", "w2", "192.0.2.200")
    both["status"]["items"].append({"node": "w1", "egressIP": "192.0.2.201"})
    world = World(W1, both, policy={"floatingNetworks": [{"network": "192.0.2.0/24", "nodes": ["w2"]}]})
    assert world.outcome(make.serving("w1", "192.0.2.200")) == "wait UnknownAddress"


def test_a_floating_ip_may_still_be_reported_by_the_guest_that_had_it():
    world = World(W1, vms=[vm("before", "192.0.2.200")], policy={"floatingNetworks": ["192.0.2.200"]})
    assert world.outcome(make.serving("w1", "192.0.2.200")) == "approve HostVerified"


@pytest.mark.parametrize(
    ("ip", "outcome"),
    [
        ("192.0.2.1", "approve HostVerified"),
        ("192.0.2.200", "wait SourceUnavailable"),
        ("192.0.2.201", "wait SourceUnavailable"),
    ],
)
def test_unreadable_egress_objects_hold_only_what_may_depend_on_them(ip, outcome):
    world = World(W1, egress_ip("a", "w1", "192.0.2.200")).fail("egressips")
    assert world.outcome(make.serving("w1", ip, age=9999)) == outcome


def test_a_shared_address_names_only_a_few_of_its_owners():
    world = World(*(make.joined(f"w{number}", "172.17.0.1") for number in range(50)))
    decision = world.decide(make.serving("w1", "172.17.0.1"))
    assert (decision.reason, decision.message.count("Machine"), decision.fix) == ("AddressConflict", 3, None)
    assert decision.message.endswith(" and others")
