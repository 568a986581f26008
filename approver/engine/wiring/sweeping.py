"""Run a source's blocking sweep within its time limit."""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any, TypeVar

from approver.errors import SourceError
from approver.model.sources import Listed, Meter
from approver.sources.budget import SHORTEST_INTERVAL
from approver.sources.interface import Cloud, Sweep
from approver.threads import in_thread

T = TypeVar("T")

MOST_HANGING = 8
_LOG_OUT_SECONDS = 1.5


class Sweeper:
    """A call that hangs cannot be stopped. It is left behind with its client, and the next sweep gets a new one."""

    def __init__(self, sweep: Sweep, meter: Meter) -> None:
        self._sweep = sweep
        self._meter = meter
        self._cloud: Cloud | None = None
        self._hanging: set[asyncio.Future[Any]] = set()

    @property
    def interval(self) -> float:
        return self._cloud.interval if self._cloud else SHORTEST_INTERVAL

    async def sweep(self, now: float) -> Listed:
        if len(self._hanging) >= MOST_HANGING:
            raise SourceError(f"{MOST_HANGING} calls to it still hang, so it is not called again until one returns")
        deadline = asyncio.get_running_loop().time() + self._sweep.time_limit
        self._cloud = self._cloud or await self._call(partial(self._sweep.connect, self._meter), deadline)
        listed = await self._call(self._cloud.sweep, deadline)
        return replace(listed, as_of=min(listed.as_of, now))

    async def _call(self, blocking: Callable[[], T], deadline: float) -> T:
        call = in_thread(blocking)
        call.add_done_callback(lambda done: done.cancelled() or done.exception())
        await asyncio.wait([call], timeout=deadline - asyncio.get_running_loop().time())
        if not call.done():
            self._cloud = None
            self._hanging.add(call)
            call.add_done_callback(self._hanging.discard)
            raise SourceError(f"it did not answer within {self._sweep.time_limit:g}s")
        return call.result()

    async def aclose(self) -> None:
        if self._cloud:
            with suppress(Exception):  # A session that is left open expires by itself.
                await asyncio.wait_for(in_thread(self._cloud.close), _LOG_OUT_SECONDS)
