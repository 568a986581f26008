"""The background checks' timing, in virtual time."""

import asyncio
from itertools import pairwise

import pytest

from approver.engine import kubelets
from approver.model.certificates import Served, Trust
from tests.replicas import ELECTION, Replica, until
from tests.virtual import CLOCK, in_virtual_time
from tests.virtual_api import Server
from tests.world import NOW, make


@pytest.fixture
def looks(monkeypatch):
    looks = []

    async def look_at(node, _authority):
        looks.append((CLOCK.elapsed(), node.name))
        lifetime = 4 * 3600 if node.name == "short" else 10**7
        trust = Trust.OWN_ROOT if node.name == "w0" else Trust.TRUSTED
        return Served(f"system:node:{node.name}", (node.name,), NOW, NOW + lifetime, "1", trust)

    monkeypatch.setattr(kubelets, "look_at", look_at)
    monkeypatch.setattr(kubelets, "connection_authority", lambda _: None)
    return looks


@in_virtual_time
async def test_only_the_leader_looks_spread_out_and_again_sooner_at_what_was_wrong(looks):
    server = Server([make.joined(f"w{n}") for n in range(10)])
    for _ in range(2):
        await Replica(server, certificate_interval=900, election=ELECTION).ready()
    await asyncio.sleep(1195)
    assert [round(after - before) for (before, _), (after, _) in pairwise(looks[:10])] == [30] * 9
    assert [sum(name == wanted for _, name in looks) for wanted in ("w0", "w1")] == [4, 2]


@in_virtual_time
async def test_no_look_starts_while_requests_are_being_worked_on(looks):
    replica = await Replica(server := Server(make.joined("w1")), certificate_interval=1, workers=8).ready()
    replica.link.on_write = lambda _: (5, None)
    server.add([make.serving("w1", "w1") for _ in range(40)])
    await until(lambda: replica.link.writes)
    before = len(looks)
    await asyncio.sleep(20)
    assert len(looks) == before
    await until(lambda: len(looks) > before)


@in_virtual_time
async def test_a_certificate_that_lasts_hours_is_looked_at_again_before_it_expires(looks):
    await Replica(Server(make.joined("short")), certificate_interval=86400).ready()
    await asyncio.sleep(4 * 3600 - 900)
    assert [round(when - looks[0][0]) for when, _ in looks[:2]] == [0, 13200]
