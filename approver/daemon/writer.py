"""Write verdicts from a pool of threads, and slow down when the API server is in trouble."""

from collections.abc import Callable
from functools import partial
from time import time

from approver.daemon.backlog import Entry
from approver.engine.workers import Workers
from approver.errors import SourceError
from approver.kube.connection import ApiError, Connection
from approver.kube.csr import write_verdict
from approver.model.decision import Decision, Verdict

_DENIALS_AT_ONCE = 2
_FAILURES_BEFORE_PAUSE = 10
_PAUSE = 1

Done = Callable[[Entry, Decision, SourceError | None], None]


class NotLeadingError(SourceError):
    """The write was not sent."""


def is_overtaken(error: SourceError) -> bool:
    """Say whether the CSR merely changed or went, in which case the watch will tell us how."""
    return isinstance(error, NotLeadingError) or (isinstance(error, ApiError) and error.status in (404, 409))


def is_refusal(error: SourceError) -> bool:
    """Say whether the write certainly did not happen."""
    return isinstance(error, NotLeadingError) or (isinstance(error, ApiError) and error.status < 500)


class Writer:
    """All methods are for the controller's thread. `done` is called on a worker's."""

    def __init__(self, connection: Connection, size: int, may_write: Callable[[], bool], done: Done) -> None:
        self.workers = Workers("write", size)
        self.in_flight = 0
        self.paused_until = 0.0
        self._connection = connection
        self._may_write = may_write
        self._done = done
        self._denials = 0
        self._failures = 0

    @property
    def has_room_for_denial(self) -> bool:
        return self._denials < _DENIALS_AT_ONCE

    def start(self, entry: Entry, decision: Decision) -> None:
        self.in_flight += 1
        self._denials += decision.verdict is Verdict.DENY
        self.workers.submit(partial(self._write, entry, entry.kept, decision))

    def finish(self, decision: Decision, error: SourceError | None, now: float) -> None:
        self.in_flight -= 1
        self._denials -= decision.verdict is Verdict.DENY
        if error is None:
            self._failures = 0
        elif not is_overtaken(error):
            # One CSR that fails is that CSR's problem. Many in a row are the server's.
            self._failures += 1
            wait = max(error.retry_after, _PAUSE if self._failures >= _FAILURES_BEFORE_PAUSE else 0)
            self.paused_until = max(self.paused_until, now + wait)

    def _write(self, entry: Entry, kept: str, decision: Decision) -> None:
        try:
            if not self._may_write():
                raise NotLeadingError("this replica is no longer the leader")
            write_verdict(self._connection, kept, decision, time())
        except SourceError as error:
            self._done(entry, decision, error)
        else:
            self._done(entry, decision, None)
