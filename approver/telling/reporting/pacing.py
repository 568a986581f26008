"""Do long work in short slices, so that a request never waits for it."""

import asyncio
from collections.abc import AsyncIterator, Iterable
from typing import TypeVar

from approver.clock import SYSTEM_CLOCK

T = TypeVar("T")
_SLICE_SECONDS = 0.0001
"""An approval takes about ten turns of the event loop, and waits for one slice in each."""


async def paced(items: Iterable[T]) -> AsyncIterator[T]:
    """Yield the items, and let other tasks run now and then. Pass a copy of anything that those could change."""
    deadline = SYSTEM_CLOCK.elapsed() + _SLICE_SECONDS
    for item in items:
        yield item
        if SYSTEM_CLOCK.elapsed() > deadline:
            await asyncio.sleep(0)
            deadline = SYSTEM_CLOCK.elapsed() + _SLICE_SECONDS
