"""A request's life in one process: slow writes, claims, deadlines, other approvers and `--once`."""

import asyncio

import pytest

from approver.daemon.once import Once
from approver.errors import ApiError, SourceError
from approver.sources import admitted
from lab import objects
from tests.replicas import Replica, until
from tests.virtual import CLOCK, in_virtual_time
from tests.virtual_api import Link, Server
from tests.world import make

UNVERIFIED = "csr_approver_unverified_approvals_total"


def sent(replica):
    return [name for _, name, _ in replica.link.writes]


async def with_every_slot_taken(server, waiting=0):
    """Start a replica whose writes take 7 s each, and keep it busy."""
    replica = await Replica(server).ready()
    replica.link.on_write = lambda _: (7, None)
    server.add(make.joined("busy"))
    await asyncio.sleep(0.1)
    server.add([make.serving("busy", "busy") for _ in range(8 + waiting)])
    await until(lambda: len(replica.link.writes) == 8)
    return replica


@in_virtual_time
async def test_a_join_that_queued_behind_slow_writes_is_judged_again():
    server = Server(machine := make.machine("m", "w1"))
    replica = await with_every_slot_taken(server)
    server.add(join := make.bootstrap("w1", name="join"))
    await asyncio.sleep(2)
    server.delete(machine)
    server.add(make.node("w1"))
    await replica.decided(join, "wait", "NodeExists")
    assert "join" not in sent(replica)


@in_virtual_time
async def test_a_serving_request_that_queued_behind_slow_writes_is_judged_again():
    server = Server(make.joined("w1", "192.0.2.1"))
    replica = await with_every_slot_taken(server)
    server.add(serving := make.serving("w1", "192.0.2.1", name="serving"))
    await asyncio.sleep(2)
    server.store(make.machine("w1", "w1", "192.0.2.2", link="w1"))
    await replica.decided(serving, "wait", "UnknownAddress")
    assert "serving" not in sent(replica)


@in_virtual_time
async def test_slow_writes_do_not_starve_a_join_whose_reads_go_stale_meanwhile():
    server = Server(make.machine("m", "w1"))
    replica = await with_every_slot_taken(server, waiting=200)
    await asyncio.sleep(1)
    server.add(join := make.bootstrap("w1"))
    await replica.decided(join, "approve", seconds=30)


@in_virtual_time
async def test_contested_joins_hold_no_write_slot():
    server = Server(make.joined("w1"), [make.bootstrap(name) for n in range(8) for name in (f"t{n}", f"t{n}.corp")])
    replica = await Replica(server).ready()
    server.add([make.machine(f"m{n}", f"t{n}.corp") for n in range(8)])
    await asyncio.sleep(0.2)
    server.add(serving := make.serving("w1", "w1", name="serving"))
    await replica.decided(serving, "approve", seconds=0.3)
    await until(lambda: len(replica.lines("decision", verdict="approve")) == 9)
    assert sent(replica)[0] == "serving"


@pytest.mark.parametrize("skew", [-1200, 0, 1200])
@pytest.mark.parametrize("before_the_start", [False, True])
@in_virtual_time
async def test_a_host_stays_taken_for_fifteen_minutes_by_the_servers_clock(skew, before_the_start):
    server = Server(make.machine("m", "t1.corp"), first := make.bootstrap("t1"), skew=skew)
    if before_the_start:
        server.settle(first)
    replica = Replica(server)
    replica.output.is_behind = True
    await replica.ready()
    server.settle(first)
    replica.output.is_behind = False
    server.add(second := make.bootstrap("t1.corp"))
    await replica.decided(second, "wait", "HostTaken")
    await replica.decided(second, "approve", seconds=1000)
    assert [round(time, -1) for time, _, _ in replica.link.writes] == [900]
    assert len(replica.lines("clock skew")) == bool(skew)


@in_virtual_time
async def test_our_own_approval_has_the_servers_time_so_that_the_next_process_honours_it():
    server = Server(make.machine("m", "t1.corp"), first := make.bootstrap("t1"), skew=1200)
    await (before := Replica(server)).decided(first, "approve")
    before.kill()
    server.add(second := make.bootstrap("t1.corp"))
    await Replica(server).decided(second, "wait", "HostTaken")


@pytest.mark.parametrize("fault", [ApiError(409, "conflict"), SourceError("lost"), ApiError(504, "timeout")])
@pytest.mark.parametrize(("fate", "second_gets_it"), [("Approved", False), ("Denied", True), ("deleted", True)])
@in_virtual_time
async def test_a_claim_stands_until_the_first_request_is_approved_denied_or_deleted(fault, fate, second_gets_it):
    server = Server(make.machine("m", "t1.corp"), first := make.bootstrap("t1", name="first"))
    replica = Replica(server, link=Link(server, on_write=lambda _: (0, fault)))
    await until(lambda: sent(replica))
    await asyncio.sleep(1)  # A request from a later second would go first, had no write been sent.
    server.add(second := make.bootstrap("t1.corp", name="second"))
    await replica.decided(second, "wait", "HostTaken")
    await until(lambda: len(sent(replica)) > 5)
    assert set(sent(replica)) == {"first"}
    server.delete(first) if fate == "deleted" else server.settle(first, fate)
    replica.link.on_write = lambda _: (0, None)
    await until(lambda: server.verdict(second), seconds=4000)
    assert (CLOCK.elapsed() < 120) == second_gets_it


@in_virtual_time
async def test_a_denial_comes_at_the_deadline():
    replica = Replica(Server(make.machine("m", "other"), csr := make.bootstrap("w1"), skew=-500))
    await replica.decided(csr, "deny", "NoHost", seconds=3700)
    ((time, _, _),) = replica.link.writes
    assert 3600 <= time < 3603


@in_virtual_time
async def test_a_denial_waits_for_data_from_after_the_deadline():
    replica = Replica(Server(make.machine("m", "other"), csr := make.bootstrap("w1")))
    await asyncio.sleep(3590)
    replica.link.is_cut = True
    await asyncio.sleep(300)
    replica.link.is_cut = False
    await replica.decided(csr, "deny")
    assert [time > 3890 for time, _, _ in replica.link.writes] == [True]


@in_virtual_time
async def test_a_write_that_is_throttled_is_sent_again_after_retry_after():
    server, answers = Server(make.joined("w1"), csr := make.serving("w1", "w1")), [ApiError(429, "slow down", 20)]
    replica = Replica(server, link=Link(server, on_write=lambda _: (0, answers.pop() if answers else None)))
    await replica.decided(csr, "approve")
    assert [int(time) for time, _, _ in replica.link.writes] == [0, 20]


@in_virtual_time
async def test_failing_writes_back_off():
    server = Server(make.joined("w1"), make.serving("w1", "w1"))
    replica = Replica(server, link=Link(server, on_write=lambda _: (0, ApiError(500, "down"))))
    await asyncio.sleep(50)
    assert 8 <= len(sent(replica)) <= 13


@in_virtual_time
async def test_listing_again_logs_what_was_settled_meanwhile_and_nothing_twice():
    server = Server(make.joined("w1"), ours := make.serving("w1", "w1"), waiting := make.bootstrap("w2"))
    replica = Replica(server)
    await replica.decided(ours, "approve")
    replica.link.lag = 1000
    server.add(unseen := make.bootstrap("w3"), new := make.serving("w1", "w1"))
    server.settle(unseen)
    server.settle(waiting, "Denied")
    replica.link.expire_watches()
    await replica.decided(new, "approve")
    await replica.logged("settled", unseen)  # This line waits until every source has been listed again.
    settled = {line["node"]: line["outcome"] for line in replica.lines("settled")}
    assert settled == {"w2": "denied", "w3": "approved"}


@in_virtual_time
async def test_someone_elses_approval_during_our_write_is_logged_once_as_theirs():
    server = Server(make.joined("w1"), csr := make.serving("w1", "w1"))
    replica = Replica(server, link=Link(server, on_write=lambda _: (7, None)))
    await until(lambda: sent(replica))
    server.settle(csr)
    server.add(later := make.serving("w1", "w1"))
    await replica.decided(later, "approve")
    assert [(line["settled_as"], line["verdict"]) for line in replica.lines("settled")] == [("ByHand", "approve")]
    assert not replica.lines("decision", csr)


@in_virtual_time
async def test_a_node_that_appeared_because_of_an_approval_does_not_count_against_that_approval():
    server = Server(make.machine("m", "w1"), make.joined("old"))
    replica = await Replica(server).ready()
    replica.link.lag = 1000
    await asyncio.sleep(5)
    for csr in (good := make.bootstrap("w1"), thief := make.bootstrap("old")):
        server.add(csr)
        server.settle(csr)
    server.add(make.node("w1"))
    replica.link.expire_watches()
    await replica.logged("settled", good)
    await replica.logged("settled", thief, reason="NodeExists")
    assert replica.counted(UNVERIFIED) == 1


@in_virtual_time
async def test_a_write_with_no_answer_is_logged_even_if_its_request_is_never_seen_again():
    server = Server(make.joined("w1"), csr := make.serving("w1", "w1"))
    replica = Replica(server, link=Link(server, lag=1000, on_write=lambda _: (0, "lost")))
    await until(lambda: server.verdict(csr))
    server.delete(csr)
    replica.link.expire_watches()
    assert (await replica.logged("unconfirmed", csr))["sans"] == ["w1"]


@in_virtual_time
async def test_a_write_that_is_under_way_at_the_stop_is_logged():
    server = Server(make.joined("w1"), csr := make.serving("w1", "w1"))
    replica = Replica(server, link=Link(server, on_write=lambda _: (7, None)))
    await until(lambda: sent(replica))
    replica.task.cancel()
    assert (await replica.logged("unconfirmed", csr))["verdict"] == "approve"


@in_virtual_time
async def test_once_waits_for_slow_writes_and_for_reads_and_then_reports_everything():
    requests = [make.bootstrap("w1"), make.bootstrap("w2"), make.bootstrap("localhost")]
    server = Server(make.machine("m", "w1"), requests)
    replica = Replica(server, link=Link(server, on_write=lambda _: (7, None)), once=True)
    once = Once(replica.approver)
    await until(once.is_done)
    judgements, fault = once.result()
    assert ({request.node: decision.verdict for request, decision in judgements}, fault) == (
        {"w1": "approve", "w2": "wait", "localhost": "deny"},
        "",
    )


@in_virtual_time
async def test_once_gives_up_on_a_write_that_keeps_failing_and_says_why():
    server = Server(make.joined("w1"), make.serving("w1", "w1"))
    replica = Replica(server, link=Link(server, on_write=lambda _: (0, ApiError(403, "forbidden"))), once=True)
    once = Once(replica.approver)
    await until(once.is_done)
    assert once.result()[1] == "The verdict could not be written: forbidden (HTTP 403)."


@in_virtual_time
async def test_with_a_limit_on_pending_requests_the_newest_are_kept():
    replica = await Replica(server := Server(), most_pending=2).ready()
    for name in "abc":
        server.add(csr := make.bootstrap(name))
        await replica.decided(csr, "wait")
    assert [pending.request.node for pending in replica.approver.core.statuses()] == ["b", "c"]


@in_virtual_time
async def test_a_write_that_never_landed_stops_holding_the_host_once_its_request_is_no_longer_good():
    server = Server(machine := make.machine("m", "t1.corp"), make.bootstrap("t1"))
    replica = Replica(server, link=Link(server, on_write=lambda _: (20, None)))
    await until(lambda: sent(replica))
    server.delete(machine)
    await asyncio.sleep(12)
    replica.link.on_write = lambda _: (0, None)
    server.add(machine, second := make.bootstrap("t1.corp"))
    await replica.decided(second, "approve", seconds=10)
    assert CLOCK.elapsed() > 15


@in_virtual_time
async def test_joins_do_not_parse_the_admitted_list_again(monkeypatch):
    parses, parse = [], admitted.read_entries
    monkeypatch.setattr(admitted, "read_entries", lambda *given, **more: parses.append(1) or parse(*given, **more))
    data = {"hosts.yaml": "".join(f"- name: w{number}\n" for number in range(5))}
    server = Server(objects.plain("v1", "ConfigMap", "hosts", "other", data=data))
    replica = Replica(server, {"hostsConfigMap": "other/hosts"})
    for number in range(5):
        server.add(join := make.bootstrap(f"w{number}"))
        await replica.decided(join, "approve")
    assert len(parses) == 1


@in_virtual_time
async def test_our_own_approvals_are_not_logged_as_anothers_when_the_watch_is_far_behind():
    replica = await Replica(server := Server(make.joined("w1"))).ready()
    model = make.serving("w1", "w1")
    server.add([model | {"metadata": {"name": f"r{n}", "uid": f"u{n}"}} for n in range(2100)])
    replica.link.lag = 10
    await until(lambda: len(replica.lines("decision")) == 2100)
    server.add(anothers := make.bootstrap("stranger"))
    server.settle(anothers)
    assert [await replica.logged("settled", anothers)] == replica.lines("settled")
