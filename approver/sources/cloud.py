"""A source that is swept whole, within a budget of calls.

No request ever shapes a call, so a name in a CSR cannot act as a filter, and a thousand requests cost no more
than one.
"""

import time
from collections import deque
from typing import Protocol

from approver.model.sources import Listed, Source

CALLS_PER_MINUTE = 20
TIMEOUT = 20
_SHORTEST_INTERVAL = 5


class Cloud(Protocol):
    source: Source
    interval: float
    """The least time from the start of the last sweep to the start of the next."""

    def sweep(self) -> Listed:
        """Read every instance in scope. Raises SourceError."""

    def close(self) -> None: ...


class Budget:
    def __init__(self) -> None:
        self._recent: deque[float] = deque(maxlen=CALLS_PER_MINUTE)

    def spend(self) -> None:
        """Wait until one more call fits into the last minute."""
        if len(self._recent) == CALLS_PER_MINUTE:
            time.sleep(max(0, self._recent[0] + 61 - time.monotonic()))
        self._recent.append(time.monotonic())


def interval_for(calls: int) -> float:
    """Space sweeps evenly, leaving a few calls a minute for logins and retries."""
    return max(_SHORTEST_INTERVAL, 60 * calls / (CALLS_PER_MINUTE - 4))
