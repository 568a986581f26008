"""Keep a source's calls within a number a minute. This blocks, so it is for a sweep's own thread."""

import threading
from collections import deque
from collections.abc import Callable
from typing import Any, TypeVar

from approver.clock import SYSTEM_CLOCK, Clock
from approver.model.sources import Meter, unmetered

T = TypeVar("T")

CALLS_PER_MINUTE = 20
TIMEOUT = 20
SHORTEST_INTERVAL = 5


class Budget:
    def __init__(self, meter: Meter = unmetered, calls: int = CALLS_PER_MINUTE, clock: Clock = SYSTEM_CLOCK) -> None:
        self.clock = clock
        self._meter = meter
        self._turn = threading.Lock()
        self._recent: deque[float] = deque(maxlen=calls)

    def spend(self) -> None:
        """Wait until one more call fits into the last minute."""
        with self._turn:
            if len(self._recent) == self._recent.maxlen:
                self.clock.block(max(0, self._recent[0] + 61 - self.clock.elapsed()))
            self._recent.append(self.clock.elapsed())

    def call(self, method: Callable[..., T], *arguments: Any, **keywords: Any) -> T:
        """Make one call, counting it against the budget and timing it."""
        self.spend()
        started, worked = self.clock.elapsed(), False
        try:
            result = method(*arguments, **keywords)
            worked = True
        finally:
            self._meter(self.clock.elapsed() - started, worked)
        return result


def interval_for(calls: int) -> float:
    """Space sweeps evenly, leaving a few calls a minute for logins and retries."""
    return max(SHORTEST_INTERVAL, 60 * calls / (CALLS_PER_MINUTE - 4))
