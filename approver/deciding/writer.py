"""Send one verdict, or one answer to the head start, to the API server, and report whether it was stored."""

from enum import Enum, auto
from typing import NamedTuple

from approver.clock import Clock
from approver.deciding.needs import RequestApi
from approver.errors import ApiError, SourceError, cause_or_bug
from approver.kube.csr import with_head_start, with_verdict
from approver.model.decision import Decision

WRITE_SECONDS = 15
"""The API server is told to give up after this too, so no write lands later."""
_FAILURES_BEFORE_PAUSE = 10
_PAUSE = 1


class Outcome(Enum):
    WRITTEN = auto()
    REFUSED = auto()
    CONFLICT = auto()
    """The request changed or went. Someone else may have approved it."""
    UNKNOWN = auto()
    """The server may have acted."""


class WriteResult(NamedTuple):
    outcome: Outcome
    error: str = ""
    retry_after: float = 0


class Writer:
    """`paused_until` tells the worker when the API server can take another write."""

    def __init__(self, api: RequestApi, clock: Clock) -> None:
        self.paused_until = 0.0
        self._api = api
        self._clock = clock
        self._failures = 0

    async def log_in(self) -> bool:
        """Fetch credentials before a request is judged: an exec plugin can take so long that the verdict goes stale."""
        try:
            await self._api.log_in()
        except SourceError:  # The watches meet the same fault, and report it.
            self.paused_until = self._clock.now() + _PAUSE
            return False
        return True

    async def write(self, name: str, kept: str, decision: Decision) -> WriteResult:
        """Send it once. A second attempt is the worker's, which judges the request again first."""
        try:
            now = self._clock.now() + self._api.skew
            answer = decision.head_start
            body = with_head_start(kept, answer) if answer else with_verdict(kept, decision, now)
            await self._api.put_approval(name, body, WRITE_SECONDS)
        except Exception as error:  # noqa: BLE001 - the request is tried again
            return self._failed(error)
        self._failures = 0
        return WriteResult(Outcome.WRITTEN)

    def _failed(self, error: Exception) -> WriteResult:
        status = error.status if isinstance(error, ApiError) else 500
        if status in (404, 409):
            return WriteResult(Outcome.CONFLICT)
        # One request that fails is that request's problem. Many in a row are the server's.
        self._failures += 1
        retry_after = getattr(error, "retry_after", 0)
        wait = max(retry_after, _PAUSE if self._failures >= _FAILURES_BEFORE_PAUSE else 0)
        self.paused_until = max(self.paused_until, self._clock.now() + wait)
        return WriteResult(Outcome.REFUSED if status < 500 else Outcome.UNKNOWN, cause_or_bug(error), retry_after)
