"""Two replicas and a Lease, in virtual time."""

import asyncio

from tests.replicas import ELECTION, Replica, until
from tests.virtual import in_virtual_time
from tests.virtual_api import Server
from tests.world import make


async def leader_and_standby(server):
    leader = await Replica(server, election=ELECTION).ready()
    return leader, await Replica(server, election=ELECTION).ready()


@in_virtual_time
async def test_writes_that_land_as_the_leader_dies_are_logged_by_the_standby():
    leader, standby = await leader_and_standby(server := Server(make.joined("w1")))
    leader.link.on_write = lambda _: (1, None)
    server.add(requests := [make.serving("w1", "w1") for _ in range(20)])
    await until(lambda: len(leader.link.writes) > 8)
    leader.kill()
    await until(lambda: all(map(server.verdict, requests)))
    server.add(last := make.serving("w1", "w1"))
    await standby.decided(last, "approve")
    logged = {line.get("uid") for line in leader.log + standby.log}
    assert [csr for csr in requests if csr["metadata"]["uid"] not in logged] == []


@in_virtual_time
async def test_a_standby_logs_someone_elses_approval():
    leader, standby = await leader_and_standby(server := Server())
    leader.kill()
    server.add(csr := make.bootstrap("stranger"))
    server.settle(csr)
    assert (await standby.logged("settled", csr, seconds=5))["reason"] == "NoHost"


@in_virtual_time
async def test_a_restart_logs_the_writes_that_the_last_process_had_no_time_to():
    server = Server(make.joined("w1"), old := make.serving("w1", "w1"))
    await (first := Replica(server)).decided(old, "approve")
    await asyncio.sleep(600)
    first.link.on_write = lambda _: (1, None)
    server.add(csr := make.serving("w1", "w1"))
    await until(lambda: len(first.link.writes) == 2)
    first.kill()
    await until(lambda: server.verdict(csr))
    await (second := Replica(server)).logged("settled", csr, settled_by="csr-approver")
    assert len(second.lines("settled")) == 2


@in_virtual_time
async def test_a_pending_request_does_not_wait_for_the_review_of_earlier_ones():
    earlier = [make.settled(make.serving("w1", "w1", age=900), "Approved", age=900) for _ in range(200)]
    server = Server(make.joined("w1"), earlier, csr := make.serving("w1", "w1"))
    await (replica := Replica(server)).decided(csr, "approve")
    await until(lambda: len(replica.lines("settled")) == len(earlier))
    events = [line["event"] for line in replica.log if line["event"] in ("decision", "settled")]
    assert events.index("decision") < 50


@in_virtual_time
async def test_a_failover_does_not_take_our_own_approval_for_someone_elses():
    leader, standby = await leader_and_standby(server := Server(make.machine("m", "w1")))
    server.add(join := make.bootstrap("w1"))
    await leader.decided(join, "approve")
    server.add(make.node("w1"))
    await asyncio.sleep(600)
    leader.kill()
    server.add(later := make.renewal("w1"))
    await standby.decided(later, "approve")
    assert standby.counted("csr_approver_unverified_approvals_total") == 0
    assert [(line["settled_by"], line["verdict"]) for line in standby.lines("settled")] == [("csr-approver", "approve")]


@in_virtual_time
async def test_a_new_leader_gives_no_second_name_while_the_last_ones_write_can_still_land():
    leader, standby = await leader_and_standby(server := Server(make.machine("m", "t1.corp")))
    leader.link.on_write = lambda _: (14, None)
    leader.leadership._lease._client = type(leader.link)(server, is_cut=True).client()
    await asyncio.sleep(7)
    server.add(first := make.bootstrap("t1"))
    await until(lambda: leader.link.writes)
    await asyncio.sleep(1)
    server.add(second := make.bootstrap("t1.corp"))
    await standby.decided(second, "wait", "HostTaken")
    assert (server.verdict(first)[0], standby.link.writes) == ("Approved", [])
