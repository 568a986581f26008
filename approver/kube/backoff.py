"""Growing pauses between attempts, with jitter so that clients do not return together."""

import random


def pause(failures: int, *, first: float = 0.25, longest: float = 10) -> float:
    return min(longest, first * 2.0 ** min(failures, 20)) * random.uniform(0.7, 1)  # noqa: S311
