"""The one place that reads the time. Tests replace it, together with the event loop's."""

import time
from collections.abc import Callable

LARGE_SKEW = 30


class Clock:
    def now(self) -> float:
        """Return seconds since the epoch."""
        return time.time()

    def elapsed(self) -> float:
        """Return seconds that never jump, as the event loop counts them."""
        return time.monotonic()

    def busy(self) -> float:
        """Return the processor seconds that this thread has used."""
        return time.thread_time()

    def block(self, seconds: float) -> None:
        """Sleep in a thread. Tasks use asyncio.sleep."""
        time.sleep(seconds)


class ServerClock(Clock):
    """The API server's time of day. `skew` returns how far that is ahead of our own."""

    def __init__(self, own: Clock, skew: Callable[[], float]) -> None:
        self._own = own
        self._skew = skew

    def now(self) -> float:
        return self._own.now() + self._skew()


def describe_skew(skew: float) -> str:
    return (
        f"This computer's clock is {abs(skew):.0f}s {'behind' if skew > 0 else 'ahead of'} the API server's. Times "
        "from the cluster are compared with the server's clock, but check NTP on both."
    )


SYSTEM_CLOCK = Clock()
