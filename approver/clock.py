"""The one place that reads the time. Tests replace it, together with the event loop's."""

import time


class Clock:
    def now(self) -> float:
        """Return seconds since the epoch, to compare with times in API objects."""
        return time.time()

    def elapsed(self) -> float:
        """Return seconds that never jump, as the event loop counts them."""
        return time.monotonic()

    def block(self, seconds: float) -> None:
        """Sleep in a thread. Tasks use asyncio.sleep."""
        time.sleep(seconds)


SYSTEM_CLOCK = Clock()
