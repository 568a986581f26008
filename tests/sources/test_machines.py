from approver.sources.machines.entry import UNSCOPED
from tests.world import World, make

read = UNSCOPED[0].read


def test_addresses_go_by_their_value_and_type():
    machine = make.machine("m")
    listed = [("Hostname", "192.0.2.1"), ("InternalDNS", "W1."), ("ExternalDNS", "out.example"), ("InternalIP", "")]
    machine["status"]["addresses"] = [{"type": kind, "address": value} for kind, value in listed]
    record = read(machine)
    assert (record.names, record.aliases, record.ips) == (("w1",), ("out.example",), ("192.0.2.1",))


def test_the_object_name_counts_only_with_ips_and_no_internal_name():
    assert (read(make.machine("m", "192.0.2.1")).names, read(make.machine("m")).names) == (("m",), ())


def test_a_deletion_counts_before_the_phase_shows_it():
    machine = make.machine("m")
    machine["metadata"]["deletionTimestamp"] = make.ago(0)
    assert not read(machine).active


def test_fields_of_the_wrong_type_count_as_absent():
    record = read(make.machine("m") | {"spec": [], "status": {"addresses": [None, {"address": 5}], "nodeRef": "w1"}})
    assert (record.names, record.ips, record.link, record.provider_id) == ((), (), "", "")


def test_only_so_many_addresses_of_a_node_or_a_machine_are_read():
    ips = [f"10.{n >> 16}.{n >> 8 & 255}.{n & 255}" for n in range(45_000)]
    world = World(make.joined("w1", *ips))
    (node,), (machine,) = world.index.nodes(), world.index.records_in_role()
    assert (len(node.addresses), len(machine.names + machine.ips)) == (1024, 1024)
