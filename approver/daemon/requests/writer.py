"""Write verdicts, a few at a time, and slow down when the API server is in trouble."""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import replace
from enum import Enum, auto
from typing import NamedTuple

from approver.clock import Clock
from approver.daemon.requests.queue import Pending
from approver.errors import ApiError, cause_of
from approver.kube.client import Client
from approver.kube.csr import with_verdict
from approver.kube.fields import Json, text
from approver.kube.listing import read_named
from approver.kube.resources import CSRS
from approver.model.decision import Decision, Verdict
from approver.model.request import Request

_DENIALS_AT_ONCE = 2
_FAILURES_BEFORE_PAUSE = 10
_PAUSE = 1


class Outcome(Enum):
    WRITTEN = auto()
    NOT_WRITTEN = auto()
    CONFLICT = auto()
    """The request changed or went. Someone else may have approved it."""
    UNKNOWN = auto()
    """The server may have acted."""


class WriteResult(NamedTuple):
    outcome: Outcome
    error: str = ""
    retry_after: float = 0


class Writer:
    """Sends conditional writes, and says of each what is known of its fate."""

    def __init__(self, client: Client, at_once: int, clock: Clock) -> None:
        self.paused_until = 0.0
        self._client = client
        self._at_once = at_once
        self._clock = clock
        self._slots = asyncio.Semaphore(at_once)
        self._writing: dict[Pending, Verdict] = {}
        self._failures = 0

    @property
    def in_flight(self) -> int:
        return len(self._writing)

    def is_writing(self, one: Pending) -> bool:
        return one in self._writing

    def has_room(self, *, for_denial: bool) -> bool:
        if for_denial and list(self._writing.values()).count(Verdict.DENY) >= _DENIALS_AT_ONCE:
            return False
        return self.in_flight < 2 * self._at_once and self._clock.now() >= self.paused_until

    def reserve(self, one: Pending, decision: Decision) -> None:
        """Count a write from the moment that it is decided. `write` must follow."""
        self._writing[one] = decision.verdict

    async def write(
        self, one: Pending, kept: str, decision: Decision, is_still_right: Callable[[], Awaitable[bool]]
    ) -> WriteResult:
        """`is_still_right` is asked last of all, just before sending."""
        outcome = Outcome.NOT_WRITTEN
        try:
            async with self._slots:
                if not await is_still_right():
                    return WriteResult(outcome)
                outcome, body = Outcome.UNKNOWN, with_verdict(kept, decision, self._clock.now())
                await self._client.send("PUT", f"{CSRS.path(one.request.name)}/approval", body)
        except Exception as error:  # noqa: BLE001 - the request is tried again
            return self._failed(outcome, error)
        finally:
            del self._writing[one]
        self._failures = 0
        return WriteResult(Outcome.WRITTEN)

    def _failed(self, outcome: Outcome, error: Exception) -> WriteResult:
        retry_after = getattr(error, "retry_after", 0)
        if isinstance(error, ApiError) and outcome is Outcome.UNKNOWN:
            if error.status in (404, 409):
                return WriteResult(Outcome.CONFLICT)
            outcome = Outcome.NOT_WRITTEN if error.status < 500 else outcome
        # One request that fails is that request's problem. Many in a row are the server's.
        self._failures += 1
        wait = max(retry_after, _PAUSE if self._failures >= _FAILURES_BEFORE_PAUSE else 0)
        self.paused_until = max(self.paused_until, self._clock.now() + wait)
        return WriteResult(outcome, cause_of(error), retry_after)

    async def read(self, request: Request) -> Json | None:
        """Read a request again, past the watch. Raises SourceError."""
        objects, _ = await read_named(self._client, replace(CSRS, name=request.name))
        return next((obj for obj in objects if text(obj, "metadata", "uid") == request.uid), None)
