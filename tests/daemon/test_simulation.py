"""Random interleavings of requests, source changes, slow and lost writes, handovers and other approvers.

`make simulation` runs more seeds, and SIMULATION_SEEDS=FIRST:END chooses them.
"""

import asyncio
from contextlib import suppress

import pytest

from tests.replicas import until
from tests.simulation import SEEDS, Simulation
from tests.virtual import in_virtual_time
from tests.virtual_api import CSRS

pytestmark = pytest.mark.slow


@pytest.mark.usefixtures("decoding_once")
@pytest.mark.parametrize("seed", SEEDS)
@in_virtual_time
async def test_any_interleaving_is_safe_logged_and_ends_well(seed):
    simulation = Simulation(seed)
    for replica in simulation.replicas:
        await replica.ready()
    for _ in range(60):
        await simulation.step()
    simulation.calm_down()
    await asyncio.sleep(16)  # The slowest write has landed by then.
    with suppress(AssertionError):
        unfinished = (simulation.good_but_pending, simulation.unlogged, simulation.wrongly_held_or_free)
        await until(lambda: not any(find() for find in unfinished), seconds=120)
    assert simulation.good_but_pending() == []
    assert simulation.unlogged() == []
    assert simulation.wrongly_held_or_free() == []
    assert simulation.faults == []
    for names in simulation.admitted(simulation.server.objects[CSRS].values()).values():
        assert len([node for node, reasons in names.items() if reasons - {"ByHand"}]) <= 1
    assert [line for replica in simulation.replicas for line in replica.log if "exc_info" in line] == []
    for replica in simulation.replicas:
        replica.kill()
