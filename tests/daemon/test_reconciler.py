"""Writes, claims and deadlines, in virtual time. The test plays the watches."""

import asyncio
from contextlib import asynccontextmanager
from types import SimpleNamespace
from unittest.mock import AsyncMock, Mock

import pytest

from approver.daemon import reconciler
from approver.daemon.leadership import Leadership
from approver.daemon.options import Options
from approver.engine.wiring.follow import Follower
from approver.errors import ApiError, SourceError
from approver.model.sources import Confirmed, Listed
from tests.virtual import CLOCK, run, running
from tests.world import MACHINES, NOW, World, make


class Following(Follower):
    """Shows a world's items, and confirms them on request unless it is stale."""

    def __init__(self, name, items, subscriber):
        self.name, self.items, self.subscriber, self.is_stale = name, items, subscriber, False

    async def run(self):
        self.subscriber.post(Listed(self.name, self.items, CLOCK.now()))

    def refresh(self):
        if not self.is_stale:
            asyncio.get_running_loop().call_later(0.1, self.subscriber.post, Confirmed(self.name, CLOCK.now()))

    async def reread(self, key):
        return self.items.get(key)


@pytest.fixture(autouse=True)
def _no_watch(monkeypatch):
    monkeypatch.setattr(reconciler, "Watcher", lambda *_: AsyncMock())


@asynccontextmanager
async def cluster(world, *answers):
    """Each write gets the next of the answers, and then the last again."""
    writes, followers = [], {}

    async def send(_method, path, body):
        if path.endswith("/approval"):
            writes.append((round(CLOCK.elapsed()), body["metadata"]["name"], body["status"]["conditions"][0]["type"]))
            if answers and (error := answers[min(len(writes), len(answers)) - 1]):
                raise error

    async def nothing():
        yield []

    def follow(inventory, _client, subscriber, *_):
        name = inventory.source.name
        return followers.setdefault(name, Following(name, world.index.table(name), subscriber))

    client = AsyncMock(send=send, metered=lambda _: client)
    client.find.return_value, client.get.return_value = None, {"metadata": {"resourceVersion": "1"}}
    process = reconciler.Process(Options(), Leadership(client, None, CLOCK), Mock(is_behind=False), CLOCK)
    daemon = reconciler.Reconciler(world.settings, client, process, follow)
    async with running(daemon.run()):
        await daemon.csrs.listed(nothing(), NOW)

        async def see(*csrs, deleted=False, then=0.5):
            for csr in csrs:
                daemon.csrs.changed(csr, deleted=deleted)
            await asyncio.sleep(then)

        yield SimpleNamespace(see=see, writes=writes, followers=followers)


@pytest.mark.parametrize("fault", [ApiError(409, "conflict"), SourceError("lost"), ApiError(504, "timeout")])
@pytest.mark.parametrize(("fate", "second_gets_it"), [("Approved", False), ("Denied", True), ("deleted", True)])
def test_a_claim_stands_until_the_fate_of_its_request_is_known(fault, fate, second_gets_it):
    first, second = make.bootstrap("t1", name="first"), make.bootstrap("t1.corp", name="second")

    async def scenario():
        async with cluster(World(make.machine("m", "t1.corp")), fault) as c:
            await c.see(first)
            await c.see(second, then=30)
            assert {name for _, name, _ in c.writes} == {"first"}
            await c.see(first if fate == "deleted" else make.settled(first, fate), deleted=fate == "deleted", then=5)
            return "second" in {name for _, name, _ in c.writes}

    assert run(scenario()) == second_gets_it


def test_a_claim_ends_after_fifteen_minutes():
    async def scenario():
        async with cluster(World(make.machine("m", "t1.corp"))) as c:
            await c.see(
                make.settled(make.bootstrap("t1"), "Approved"), make.bootstrap("t1.corp", name="late"), then=1000
            )
            return c.writes

    assert run(scenario()) == [(900, "late", "Approved")]


@pytest.mark.parametrize(("stale", "writes"), [(False, [(3600, "csr", "Denied")]), (True, [])])
def test_a_denial_comes_at_the_deadline_and_only_on_data_from_after_it(stale, writes):
    async def scenario():
        async with cluster(World(make.machine("m", "other"))) as c:
            await c.see(make.bootstrap("w1", name="csr"), then=3590)
            c.followers[MACHINES].refresh()
            c.followers[MACHINES].is_stale = stale
            await asyncio.sleep(600)
            return c.writes

    assert run(scenario()) == writes


def test_failing_writes_back_off_and_obey_retry_after():
    async def scenario(*answers):
        async with cluster(World(make.joined("w1")), *answers) as c:
            await c.see(make.serving("w1", "w1"), then=50)
            return [time for time, _, _ in c.writes]

    assert run(scenario(ApiError(429, "slow down", retry_after=20), None)) == [0, 20]
    assert 8 <= len(run(scenario(ApiError(500, "down")))) <= 13
