"""How much one workload cluster may cost a fleet. Its administrator decides what its API server sends.

Each limit is well above what real clusters bring. docs/fleet.md lists them.
"""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager

from approver.clock import SYSTEM_CLOCK
from approver.errors import TooLargeError

MOST_BYTES = 4 << 20
MOST_VALUES = 200_000
"""In one answer or watch event. Parsed, a value can take 30 times the bytes that it was sent in."""
MOST_OBJECTS = 10_000
MOST_KEPT_TEXT = 4_000_000
"""Of one kind, such as Nodes. What we keep of a real Node is about 400 characters."""
MOST_REQUESTS = 100_000
MOST_PENDING = 5000
MOST_REQUESTER_TEXT = 4096
MOST_UNREADABLE = 1000
MOST_ADMITTED = 2000
MOST_ADMITTED_TEXT = 512 << 10
LINES_AT_ONCE, SECONDS_PER_LINE = 200, 1
"""Of each kind of log line that is no approval."""

_CORE_SHARE = 0.1
_BURST_SECONDS = 3
_NOTICEABLE_SECONDS = 0.002
_UNREADABLE_SECONDS = 0.0025
"""What an object that cannot be read counts as. Each is cheap, so a stream of them would make the burst last long."""


def check_values(data: bytes | bytearray) -> None:
    """Count, without parsing it, the values that some JSON can hold at most. Raises TooLargeError."""
    if len(data) > MOST_VALUES and sum(map(data.count, b",[{")) > MOST_VALUES:
        raise TooLargeError(f"the server sent over {MOST_VALUES:,} JSON values at once")


class TimeShare:
    """Slows the reading of one cluster to a tenth of a core, after a burst of 3 seconds."""

    def __init__(self) -> None:
        self._paid_until = 0.0
        self._since_pause = 0.0

    @contextmanager
    def counting(self) -> Iterator[None]:
        """Count the processor time of work that does not await."""
        started = SYSTEM_CLOCK.busy()
        try:
            yield
        finally:
            spent = SYSTEM_CLOCK.busy() - started
            self._since_pause += spent
            self._charge(spent)

    def count_unreadable(self) -> None:
        self._charge(_UNREADABLE_SECONDS)

    def _charge(self, seconds: float) -> None:
        self._paid_until = max(self._paid_until, SYSTEM_CLOCK.elapsed()) + seconds / _CORE_SHARE

    async def pause(self) -> None:
        """Even within its burst, leave the other clusters as much time as this one just took."""
        overdrawn = self._paid_until - SYSTEM_CLOCK.elapsed() - _BURST_SECONDS / _CORE_SHARE
        if (seconds := max(overdrawn, self._since_pause)) > _NOTICEABLE_SECONDS:
            self._since_pause = 0
            await asyncio.sleep(seconds)
