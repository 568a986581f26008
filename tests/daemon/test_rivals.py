"""Two requests for one host, and two processes that both decide because they have no Lease. In virtual time.

Requests of the same second are taken in the order of their names, and the names here are chosen to put the newer first.
"""

import asyncio
from itertools import count

import pytest

from tests.replicas import Replica, until
from tests.virtual import in_virtual_time
from tests.virtual_api import Server
from tests.world import make


async def prompt_and_stalled(server, write_seconds):
    """Start one process that judges each request as it comes, and one that judges nothing until it is let go."""
    prompt, stalled = await Replica(server).ready(), await Replica(server).ready()
    prompt.link.on_write = lambda _: (write_seconds, None)
    stalled.output.is_behind = True
    return prompt, stalled


async def approved_once_all_writes_land(server, replicas, *requests):
    """A process that has logged an approval knows that the host is taken, so it sends no other."""
    by_name = {request["metadata"]["name"]: request for request in requests}
    await until(lambda: all(r.lines("settled") or r.lines("decision", verdict="approve") for r in replicas))
    await until(lambda: all(server.verdict(by_name[name]) for r in replicas for _, name, _ in r.link.writes))
    return [name for name, request in by_name.items() if server.verdict(request)]


@in_virtual_time
async def test_a_join_that_is_not_yet_sent_gives_way_to_the_newer_one_that_another_process_takes():
    prompt, stalled = await prompt_and_stalled(server := Server(make.machine("m", "t1.corp")), write_seconds=5)
    server.add(older := make.bootstrap("t1", name="older"))
    await asyncio.sleep(0.005)
    server.add(newer := make.bootstrap("t1.corp", name="newer"))
    await asyncio.sleep(0.1)
    stalled.output.is_behind = False
    assert await approved_once_all_writes_land(server, [prompt, stalled], older, newer) == ["newer"]


@in_virtual_time
async def test_a_new_join_waits_for_a_write_on_a_rival_that_was_pending_before():
    server = Server(older := make.bootstrap("t1", name="older"))
    prompt, stalled = await prompt_and_stalled(server, write_seconds=0.9)
    await asyncio.sleep(5)
    server.add(make.machine("m", "t1.corp"))
    await until(lambda: prompt.link.writes)
    server.add(newer := make.bootstrap("t1.corp", name="newer"))
    await asyncio.sleep(0.01)
    stalled.output.is_behind = False
    assert await approved_once_all_writes_land(server, [prompt, stalled], older, newer) == ["older"]


@in_virtual_time
async def test_a_stream_of_rivals_that_cannot_be_approved_does_not_keep_a_join_out():
    replica = await Replica(server := Server(make.machine("m", "t1.corp"))).ready()
    server.add(join := make.bootstrap("t1", name="older"))
    for sent in count():
        await asyncio.sleep(0.005 if sent == 0 else 0.3)
        server.add(make.with_token("t1.corp", "abcdef", "another-node"))
        if server.verdict(join):
            break
        assert sent < 10
    await replica.decided(join, "approve")


@pytest.mark.parametrize(("pass_seconds", "winner"), [(0, "newer"), (3, "newer"), (14, "older")])
@in_virtual_time
async def test_a_host_that_appears_while_the_newer_join_gets_its_pass_waits_a_while_for_it(pass_seconds, winner):
    replica = await Replica(server := Server(make.bootstrap("t1", name="older"))).ready()
    await asyncio.sleep(5)
    replica.link.on_write = lambda _: (pass_seconds, None)
    server.add(make.bootstrap("t1.corp", name="newer"))
    await asyncio.sleep(0.5)
    replica.link.on_write = lambda _: (0, None)
    server.add(make.machine("m", "t1.corp"))
    await asyncio.sleep(30)
    assert [name for _, name, _ in replica.link.writes] == [winner]
