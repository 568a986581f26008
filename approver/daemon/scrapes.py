"""Answer a scrape of /metrics, if need be only after asking the API server who is calling."""

import asyncio
import copy
import hashlib
from collections.abc import Awaitable, Callable, Iterable
from dataclasses import dataclass

from prometheus_client import generate_latest
from prometheus_client.core import Metric

from approver.clock import Clock
from approver.errors import SourceError
from approver.kube.access import review_reader
from approver.kube.client import Client
from approver.log import log
from approver.telling.reporting.pacing import paced

_REVIEW_SECONDS = 60
_MAX_REVIEWS = 100


_SAMPLES_AT_ONCE = 50

Collect = Callable[[], Awaitable[list[Metric]]]


@dataclass
class _Part:
    """Some samples of one metric, in the shape that prometheus_client formats."""

    family: Metric
    start: int

    def collect(self) -> Iterable[Metric]:
        part = copy.copy(self.family)
        part.samples = part.samples[self.start : self.start + _SAMPLES_AT_ONCE]
        return [part]

    def as_text(self) -> bytes:
        text = generate_latest(self)
        # The two lines of HELP and TYPE may stand only once.
        return text.split(b"\n", 2)[2] if self.start else text


class MetricsRoute:
    """Without a reviewer, anyone may read."""

    def __init__(self, collect: Collect, reviewer: Client | None, clock: Clock) -> None:
        self._collect = collect
        self._reviewer = reviewer
        self._clock = clock
        self._admitted_until: dict[bytes, float] = {}
        self._one_review = asyncio.Lock()
        self._one_scrape = asyncio.Lock()

    async def __call__(self, authorization: str) -> tuple[int, bytes]:
        try:
            status = await self._admit(self._reviewer, authorization) if self._reviewer else 200
        except SourceError as error:
            log.error("cannot authenticate a scrape", error=str(error))
            return 503, b"unavailable\n"
        return status, await self._text() if status == 200 else b"not allowed\n"

    async def _text(self) -> bytes:
        async with self._one_scrape:
            families = await self._collect()
            parts = (_Part(f, start) for f in families for start in range(0, len(f.samples) or 1, _SAMPLES_AT_ONCE))
            return b"".join([part.as_text() async for part in paced(parts)])

    async def _admit(self, reviewer: Client, authorization: str) -> int:
        scheme, _, token = authorization.partition(" ")
        if scheme.lower() != "bearer" or not token.strip():
            return 401
        digest = hashlib.sha256(token.encode(errors="replace")).digest()
        if self._clock.elapsed() < self._admitted_until.get(digest, 0):
            return 200
        # One at a time, so that strangers cannot flood the API server through us.
        async with self._one_review:
            status = await review_reader(reviewer, token.strip(), "/metrics")
        if status == 200:
            if len(self._admitted_until) >= _MAX_REVIEWS:
                self._admitted_until.clear()
            self._admitted_until[digest] = self._clock.elapsed() + _REVIEW_SECONDS
        return status
