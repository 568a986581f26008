"""Virtual time: an event loop that skips ahead instead of waiting, and a clock that follows it."""

import asyncio
import random
import selectors
from contextlib import asynccontextmanager
from functools import wraps

from approver.clock import Clock
from tests.world import NOW


class _SkippingSelector(selectors.DefaultSelector):
    time = 0.0
    patience = 0.0

    def select(self, timeout=None):
        assert timeout is not None, "every task waits for ever"
        if not (events := super().select(min(timeout, self.patience))):
            self.time += max(timeout, 1e-6)
        return events


class _Loop(asyncio.SelectorEventLoop):
    def __init__(self):
        super().__init__(_SkippingSelector())

    def time(self):
        return self._selector.time


class VirtualClock(Clock):
    def elapsed(self):
        return asyncio.get_running_loop().time()

    def now(self):
        return NOW + self.elapsed()


CLOCK = VirtualClock()


def run(scenario, *, threads=False):
    """With `threads`, give them a moment of real time before each skip."""
    random.seed(0)  # The daemon's pauses have jitter, which would otherwise reorder events from run to run.
    with asyncio.Runner(loop_factory=_Loop) as runner:
        runner.get_loop()._selector.patience = 0.05 * threads
        return runner.run(scenario)


def block_the_loop(seconds):
    """Let time pass as code that computes does: nothing else runs meanwhile."""
    asyncio.get_running_loop()._selector.time += seconds


@asynccontextmanager
async def running(work):
    task = asyncio.create_task(work)
    yield
    assert not task.done(), task.exception()
    task.cancel()


def in_virtual_time(test):
    @wraps(test)
    def synchronous(*arguments, **fixtures):
        run(test(*arguments, **fixtures))

    return synchronous
