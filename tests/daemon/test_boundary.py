"""Whatever the code that reports does, the core writes the same."""

import asyncio
import json
import subprocess
import sys
from pathlib import Path

import pytest

from approver.telling.reporting import adviser
from approver.telling.reporting.news import News
from lab.api import verdict_of
from tests import virtual
from tests.replicas import Replica, until
from tests.simulation import Simulation
from tests.virtual import CLOCK, in_virtual_time
from tests.virtual_api import CSRS, Server
from tests.world import make

HEAR = News.hear


def raises(_news, _happening):
    raise RuntimeError


def does_nothing(_news, _happening):
    pass


def lags(news, happening):
    asyncio.get_running_loop().call_later(7, HEAR, news, happening)


def blocks(news, happening):
    virtual.block_the_loop(0.02)
    HEAR(news, happening)


async def what_is_written(seed):
    """No write fails here, and each step has time to settle. Otherwise a microsecond could decide a race."""
    simulation = Simulation(seed)
    simulation.is_calm = True
    for step in range(1, 41):
        await asyncio.sleep(max(0, step * 20 - CLOCK.elapsed()))
        await simulation.step()
    simulation.calm_down()
    await asyncio.sleep(60)
    assert simulation.faults == []
    stored = simulation.server.objects[CSRS]
    return {name: (verdict_of(csr), sorted(csr["metadata"].get("annotations", {}))) for name, csr in stored.items()}


@pytest.mark.slow
@pytest.mark.usefixtures("decoding_once")
@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("listener", [raises, does_nothing, lags, blocks])
def test_the_simulation_writes_the_same_with_a_listener_that(listener, seed, monkeypatch):
    expected = virtual.run(what_is_written(seed))
    monkeypatch.setattr(News, "hear", listener)
    assert virtual.run(what_is_written(seed)) == expected
    assert any(verdict for verdict, _ in expected.values())


@in_virtual_time
async def test_nothing_is_written_while_the_log_is_not_read():
    replica = await Replica(server := Server(make.joined("w1"))).ready()
    replica.output.is_behind = True
    server.add(csr := make.serving("w1", "w1"))
    await asyncio.sleep(60)
    assert replica.link.writes == []
    replica.output.is_behind = False
    await replica.decided(csr, "approve", seconds=1)


@in_virtual_time
async def test_fixes_are_searched_for_later_and_still_reach_the_log():
    replica = await Replica(server := Server(make.joined("w1"))).ready()
    server.add(good := make.serving("w1", "w1", name="z-last"), [make.bootstrap(f"x{n}") for n in range(200)])
    await until(lambda: len(replica.lines("decision")) == 201)
    assert all("add to `hosts`" in line["hint"] for line in replica.lines("decision", verdict="wait"))
    assert server.verdict(good) == ("Approved", "HostVerified")


@in_virtual_time
async def test_a_fault_in_the_search_for_a_fix_keeps_neither_the_line_nor_the_denial_back(monkeypatch):
    monkeypatch.setattr(adviser, "advised", lambda *_: 1 / 0)
    replica = Replica(Server(make.joined("w1"), join := make.bootstrap("x")), {"policy": {"denyAfter": "1m"}})
    await replica.decided(join, "wait", "NoHost")
    await replica.decided(join, "deny", "NoHost")
    assert replica.lines("cannot look for a fix")


def test_the_worker_loads_only_the_core_and_little_enough_to_review():
    code = (
        "import json, sys, approver.deciding.worker\n"
        "print(json.dumps({n: m.__file__ for n, m in sys.modules.items() if n.startswith('approver.')}))"
    )
    loaded = json.loads(subprocess.check_output([sys.executable, "-c", code]))
    assert [name for name in loaded if name.split(".")[1] in ("telling", "daemon", "commands", "cli")] == []
    assert sum(len(Path(file).read_text().splitlines()) for file in loaded.values()) <= 9000
