"""Run a source's blocking sweep within its time limit."""

import asyncio
from contextlib import suppress
from dataclasses import replace

from approver.engine.threads import in_thread
from approver.errors import SourceError
from approver.model.sources import Listed, Meter
from approver.sources.budget import SHORTEST_INTERVAL
from approver.sources.interface import Cloud, Sweep

_LOG_OUT_SECONDS = 1.5


class Sweeper:
    """Never has two calls under way, so a source that hangs costs one thread."""

    def __init__(self, sweep: Sweep, meter: Meter) -> None:
        self._sweep = sweep
        self._meter = meter
        self._cloud: Cloud | None = None
        self._call: asyncio.Future[Listed] | None = None

    @property
    def interval(self) -> float:
        return self._cloud.interval if self._cloud else SHORTEST_INTERVAL

    async def sweep(self, now: float) -> Listed:
        if self._call is None or self._call.done():
            self._call = in_thread(self._blocking_sweep)
            self._call.add_done_callback(lambda call: call.cancelled() or call.exception())
            await asyncio.wait([self._call], timeout=self._sweep.time_limit)
        if not self._call.done():
            raise SourceError(f"it did not answer within {self._sweep.time_limit:g}s")
        listed = self._call.result()
        return replace(listed, as_of=min(listed.as_of, now))

    def _blocking_sweep(self) -> Listed:
        self._cloud = self._cloud or self._sweep.connect(self._meter)
        return self._cloud.sweep()

    async def aclose(self) -> None:
        if self._cloud:
            with suppress(Exception):  # A session that is left open expires by itself.
                await asyncio.wait_for(in_thread(self._cloud.close), _LOG_OUT_SECONDS)
