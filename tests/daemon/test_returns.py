import asyncio

import pytest

from lab.objects import Objects
from tests.replicas import Replica
from tests.virtual import in_virtual_time
from tests.virtual_api import Server
from tests.world import make

ALERT = "csr_approver_deleted_node_renewals_total"


@pytest.mark.parametrize("host_goes", [True, False])
@in_virtual_time
async def test_a_node_that_comes_back_raises_the_alert_only_if_its_host_went_too(host_goes):
    node, machine = Objects().joined("w1")
    replica = await Replica(server := Server(node, machine)).ready()
    for obj in (node, machine) if host_goes else (node,):
        server.delete(obj)
    await asyncio.sleep(1)
    server.add(node)
    await replica.logged("a deleted Node came back with no new bootstrap", node="w1")
    assert replica.counted(ALERT) == host_goes
    replica.kill()


async def with_a_node_that_came_back():
    node, machine = make.joined("w1")
    replica = await Replica(server := Server(node, machine)).ready()
    server.delete(node)
    await asyncio.sleep(1)
    server.add(node)
    return server, replica, machine


@pytest.mark.parametrize("seconds", [1, 5, 7200])
@in_virtual_time
async def test_whenever_its_machine_goes_afterwards_its_renewal_waits_and_the_alert_is_raised_once(seconds):
    server, replica, machine = await with_a_node_that_came_back()
    await asyncio.sleep(seconds)
    server.store(make.machine("w1", "w1", "192.0.2.77", link="w1"))  # A change to its own Machine is no new host.
    server.delete(machine)
    await asyncio.sleep(0.1)
    server.add(renewal := make.renewal("w1"))
    await replica.decided(renewal, "wait", "NoHost")
    await asyncio.sleep(60)
    assert replica.counted(ALERT) == 1


@pytest.mark.parametrize("successor", ["a join", "a host"])
@in_virtual_time
async def test_a_new_computer_with_the_old_name_needs_no_person(successor):
    server, replica, machine = await with_a_node_that_came_back()
    server.delete(machine)
    await asyncio.sleep(5)
    if successor == "a join":
        server.add(join := make.bootstrap("w1"))
        server.settle(join)
    else:
        server.add(machine)
        await asyncio.sleep(1)
        server.delete(machine)  # The memory has ended, so this is an ordinary scale-down.
    await asyncio.sleep(1)
    server.add(renewal := make.renewal("w1"))
    await replica.decided(renewal, "approve")
