"""Keep one workload cluster from filling a fleet's log. The record of an approval is never left out."""

from collections import Counter, defaultdict
from contextvars import ContextVar

import structlog
from structlog.typing import EventDict, WrappedLogger

from approver.clock import Clock
from approver.kube.limits import LINES_AT_ONCE, SECONDS_PER_LINE
from approver.telling.reporting.allowance import Allowance


class LogLimit:
    """Each kind of line has its own allowance, so that a flood of waits cannot hide an outage."""

    def __init__(self, clock: Clock) -> None:
        self._clock = clock
        self._allowances = defaultdict[str, Allowance](lambda: Allowance(LINES_AT_ONCE, SECONDS_PER_LINE))
        self._dropped = Counter[str]()

    def start(self) -> None:
        """Apply it to this task, and to the tasks that it starts."""
        _current.set(self)

    def apply(self, line: EventDict) -> EventDict:
        kind = line["event"]
        if self._allowances[kind].take(self._clock.elapsed()):
            return {**line, "dropped_before": dropped} if (dropped := self._dropped.pop(kind, 0)) else line
        self._dropped[kind] += 1
        raise structlog.DropEvent


_current: ContextVar[LogLimit | None] = ContextVar("log limit", default=None)


def _is_an_approval(line: EventDict) -> bool:
    is_ours = line["event"] in ("decision", "unconfirmed") and line.get("verdict") == "approve"
    return is_ours or line["event"] == "issued" or line.get("outcome") == "approved"


def within_limit(_logger: WrappedLogger, _method: str, line: EventDict) -> EventDict:
    limit = _current.get()
    return line if limit is None or _is_an_approval(line) else limit.apply(line)
