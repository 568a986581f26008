"""Node groups in a running daemon, in virtual time."""

import asyncio

from tests.replicas import ELECTION, Replica, until
from tests.virtual import in_virtual_time
from tests.virtual_api import Link, Server
from tests.world import make

IP = "192.0.2.1"
SETTINGS = {"nodeGroups": [{"name": "g", "nodes": ["w*"], "networks": [IP], "join": "token", "maxNodes": 2}]}


@in_virtual_time
async def test_of_many_joins_at_once_only_as_many_win_as_there_is_room_for():
    replica = await Replica(server := Server(old := make.node("w0")), SETTINGS).ready()
    replica.link.on_write = lambda _: (3, None)
    server.add(joins := [make.with_group_token(f"w{n}", "g") for n in range(1, 20)])
    await asyncio.sleep(60)
    assert len(list(filter(server.verdict, joins))) == 1
    server.delete(old)
    await asyncio.sleep(10)
    assert len(list(filter(server.verdict, joins))) == 2


@in_virtual_time
async def test_a_new_leader_does_not_give_away_the_place_of_a_write_that_can_still_land():
    server = Server(make.node("w0"))
    leader, standby = [await Replica(server, SETTINGS, election=ELECTION).ready() for _ in range(2)]
    leader.link.on_write = lambda _: (14, None)
    standby.link.on_write = lambda _: (14, None)  # A hold that landed first would stop the old write by itself.
    leader.leadership._lease._client = Link(server, is_cut=True).client()
    await asyncio.sleep(7)
    server.add(first := make.with_group_token("w1", "g"))
    await until(lambda: leader.link.writes)
    await asyncio.sleep(1)
    server.add(second := make.with_group_token("w2", "g"))
    await standby.decided(second, "wait", "GroupFull")
    assert (server.verdict(first)[0], standby.link.writes) == ("Approved", [])


@in_virtual_time
async def test_an_ip_is_handed_on_once_its_last_node_has_been_silent_for_15_minutes():
    server = Server(make.node("w0", IP, ready=False, heartbeat=600), make.node("w1", IP), csr := make.serving("w1", IP))
    replica = Replica(server, SETTINGS)
    await replica.decided(csr, "wait", "AddressConflict")
    await asyncio.sleep(280)
    assert not server.verdict(csr)
    await replica.decided(csr, "approve", "GroupVerified", seconds=30)
