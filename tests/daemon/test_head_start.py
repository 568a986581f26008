"""Bad joins are stopped before the head start is over, whatever else goes on, and good ones get their pass."""

import asyncio
import random
from collections import defaultdict
from uuid import uuid4

import pytest

from approver.errors import ApiError
from approver.model.times import parse_time
from lab.api import verdict_of
from tests.replicas import ELECTION, Replica, until
from tests.simulation import MACHINES, SEEDS, is_held, template
from tests.virtual import CLOCK, in_virtual_time
from tests.virtual_api import CSRS, Link, Server
from tests.world import make

pytestmark = pytest.mark.usefixtures("decoding_once")


def copies(model, count):
    return [model | {"metadata": {"name": f"csr-{uuid4().hex[:9]}", "uid": str(uuid4())}} for _ in range(count)]


def is_cleared(csr):
    return csr["metadata"].get("annotations", {}).get("csr-approver/cleared") == csr["metadata"]["uid"]


def chances(server, bad):
    """Name the bad joins that kube-controller-manager could have approved at some moment, by the policy's rule."""
    names, versions = {csr["metadata"]["name"] for csr in bad}, defaultdict(list)
    for _, at, _, csr in server.changes[CSRS]:
        versions[csr["metadata"]["name"]].append((at + server.now() - CLOCK.elapsed(), csr))
    found = []
    for name in names:
        ends = [at for at, _ in versions[name][1:]] + [server.now()]
        for (_, csr), end in zip(versions[name], ends, strict=True):
            is_old = end >= parse_time(csr["metadata"]["creationTimestamp"]) + 20
            found += [name] * (not (verdict_of(csr) or is_held(csr)) and (is_old or is_cleared(csr)))
    return found


@in_virtual_time
async def test_a_good_join_gets_its_pass_at_once_and_its_approval_raises_no_alert():
    replica = await Replica(server := Server(make.node("w1", ready=False))).ready()
    server.add(joins := [make.bootstrap("w1"), make.bootstrap_as("w2", "node-enroller", "enrollers")])
    await until(lambda: all(is_cleared(server.current(join)) for join in joins), seconds=0.2)
    for join in joins:
        server.settle(join, reason="AutoApproved")
        assert (await replica.logged("join cleared", join))["head_start"] == "cleared"
        assert (await replica.logged("settled", join))["head_start"] == "cleared"
    assert replica.counted("csr_approver_unverified_approvals_total") == 0
    assert replica.counted("csr_approver_foreign_approvals_total") == 0


@in_virtual_time
async def test_a_node_that_the_watch_has_not_shown_yet_gets_its_name_held():
    server = Server(join := make.bootstrap("w1"))
    replica = Replica(server, link=Link(server, lag=1000))
    replica.output.is_behind = True
    await replica.ready()
    server.add(make.node("w1"))
    replica.output.is_behind = False
    await replica.logged("join held", join, held="NodeExists")
    assert chances(server, [join]) == []


@in_virtual_time
async def test_a_pass_is_taken_back_when_evidence_comes_and_given_again_when_it_goes():
    replica = Replica(server := Server(join := make.bootstrap("w1")))
    await replica.logged("join cleared", join)
    server.add(node := make.node("w1"))
    await replica.logged("join held", join, seconds=2)
    assert server.current(join)["metadata"]["annotations"] == {"csr-approver/held": "NodeExists"}
    server.delete(node)
    await replica.logged("join no longer held", join, seconds=5, head_start="cleared")
    assert is_cleared(server.current(join))
    assert not is_held(server.current(join))


@in_virtual_time
async def test_a_flood_of_bad_joins_is_held_oldest_first_and_delays_no_approval():
    replica = await Replica(server := Server(make.joined("cp"), make.machine("m", "new")), workers=32).ready()
    replica.link.on_write = lambda _: (0.05, None)
    bad = []
    for _ in range(5):
        server.add(batch := copies(template("cp", None), 600))
        bad += batch
        await asyncio.sleep(1)
    server.add(good := [make.serving("cp", "cp"), make.bootstrap("new")], batch := copies(template("cp", None), 600))
    await until(lambda: all(map(server.verdict, good)), seconds=0.5)
    assert is_held(server.current(bad[0]))
    assert not is_held(server.current(batch[0]))
    await asyncio.sleep(25)
    assert chances(server, bad + batch) == []


@in_virtual_time
async def test_a_stream_of_newer_good_requests_does_not_bury_a_bad_join():
    replica = await Replica(server := Server(make.joined("w1")), workers=1).ready()
    replica.link.on_write = lambda _: (0.5, None)
    server.add(copies(renewal := make.renewal("w1"), 5))
    await asyncio.sleep(0.1)
    server.add(bad := make.bootstrap("localhost", name="z"))
    for _ in range(25):
        server.add(copies(renewal, 5))
        await asyncio.sleep(1)
    assert chances(server, [bad]) == []


@pytest.mark.parametrize("phase", [0, 0.5, 1, 1.5, 1.99])
@in_virtual_time
async def test_a_new_leader_stops_joins_in_time_even_while_its_list_takes_long(phase):
    server = Server(make.node("cp"))
    leader = await Replica(server, election=ELECTION).ready()
    await asyncio.sleep(0.9)
    standby = await Replica(server, election=ELECTION).ready()
    standby.link.list_seconds = 12
    await asyncio.sleep(5 + phase)
    leader.kill()
    bad = []
    for _ in range(25):
        server.add(pair := [make.bootstrap("localhost"), make.bootstrap("cp")])
        bad += pair
        await asyncio.sleep(0.6)
    await asyncio.sleep(40)
    assert chances(server, bad) == []


@in_virtual_time
async def test_a_hold_does_not_wait_for_the_last_leaders_writes():
    server = Server(make.machine("m", "t1.corp"), first := make.bootstrap("t1"), second := make.bootstrap("t1.corp"))
    await Replica(server, election=ELECTION).ready()
    await asyncio.sleep(1)
    server.add(make.node("t1"))
    await until(lambda: is_held(server.current(first)) and is_held(server.current(second)), seconds=1.5)


@in_virtual_time
async def test_a_join_too_large_for_our_denial_is_held():
    (join := make.bootstrap("localhost"))["metadata"]["annotations"] = {"padding": "x" * 9000}
    server = Server(join)
    too_large = ApiError(500, "etcdserver: request is too large")
    Replica(server, link=Link(server, on_write=lambda body: (0, too_large if verdict_of(body) else None)))
    await asyncio.sleep(60)
    assert chances(server, [join]) == []


@pytest.mark.slow
@pytest.mark.parametrize("seed", SEEDS[: len(SEEDS) // 10])
@in_virtual_time
async def test_in_any_interleaving_every_hold_is_in_time_and_none_ends_in_an_outage(seed):
    choose = random.Random(seed).choice
    settings = {"nodeGroups": [{"name": "g", "nodes": ["edge-*"], "join": "token", "maxNodes": 9}]}
    server = Server(make.node("cp"), make.node("m.corp"), make.machine("m", "m.corp"), skew=choose([0, 1200]))

    def start():
        link = Link(server, on_write=lambda _: (choose([0, 0, 0.1, 0.3]), choose([None] * 8 + ["lost"])))
        return Replica(server, settings, link=link, election=ELECTION, workers=32)

    replicas, bad, next_kill = [await start().ready(), await start().ready()], [], 0
    for _ in range(40):
        step = choose(["join", "join", "join", "flood", "renewals", "outage", "expire", "kill"])
        if step in ("join", "flood"):
            server.add(batch := copies(template(choose(["cp", "localhost"]), None), 1 if step == "join" else 15))
            bad += batch
        elif step == "renewals":
            server.add(copies(make.renewal("cp"), 30))
        elif step == "expire":
            choose(replicas).link.expire_watches()
        elif step == "kill" and CLOCK.elapsed() > next_kill:
            next_kill = CLOCK.elapsed() + 40
            replicas.sort(key=lambda replica: replica.leadership.term)
            replicas.pop().kill()
            replicas.append(start())
        elif step == "outage" and CLOCK.elapsed() > next_kill:
            # Only the Machines show that these two are bad, so they are held before the outage starts.
            server.add(batch := [*copies(template("m", None), 1), *copies(template("edge-1", None), 1)])
            bad += batch
            await until(lambda batch=batch: all(is_held(server.current(join)) for join in batch), seconds=18)
            for kind in (MACHINES, ()):
                for replica in replicas:
                    replica.link.fail(kind)
                await asyncio.sleep(35)
        await asyncio.sleep(choose([0, 0.3, 1, 3]))
    await asyncio.sleep(25)
    assert chances(server, bad) == []


@in_virtual_time
async def test_a_hold_is_sent_once_however_far_the_watch_is_behind():
    server, sent = Server(make.node("cp"), make.bootstrap("cp")), []
    Replica(server, link=Link(server, lag=30, on_write=lambda body: (sent.append(body) or 0, None)))
    await asyncio.sleep(60)
    assert len(sent) == 1
