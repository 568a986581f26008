"""When a request that stays pending gets a log line, and when an Event."""

import asyncio
from dataclasses import dataclass

from approver.clock import Clock
from approver.deciding.listener import Status, View
from approver.model.decision import Decision, Reason, Verdict
from approver.model.evidence import Silence
from approver.model.request import Request
from approver.telling.reporting.reporter import Reporter
from approver.telling.review.daemons_view import EVENT_AFTER
from approver.telling.review.stuck import WRITE_FAILED, Waiting

_EVENT_RETRY = 30
_GRACE = 3
"""A wait for evidence that is on its way is not worth a log line before this."""


@dataclass(slots=True)
class _Told:
    logged: Decision | None = None
    in_its_event: tuple[Reason, Reason | None] | None = None
    """The reason and the hold that its last Event shows."""
    reminder: asyncio.TimerHandle | None = None


class Waits:
    def __init__(self, core: View, reporter: Reporter, clock: Clock) -> None:
        self._core = core
        self._reporter = reporter
        self._clock = clock
        self._told: dict[str, _Told] = {}

    def judged(self, request: Request, decision: Decision, seen: float) -> None:
        told, now = self._told.setdefault(request.uid, _Told()), self._clock.now()
        if told.reminder:
            told.reminder.cancel()
        again = self._report(told, request, decision, seen, now)
        loop = asyncio.get_running_loop()
        told.reminder = loop.call_later(again - now, self._look_again, request.name) if again else None

    def _look_again(self, name: str) -> None:
        """If the request is about to be judged again or written, the core will soon tell us more itself."""
        status = self._core.status_of(name)
        if status and status.is_waiting and status.decision and not status.decision.verdict.is_final:
            self.judged(status.request, status.decision, status.seen)

    def _report(self, told: _Told, request: Request, decision: Decision, seen: float, now: float) -> float | None:
        """Report a decision if its reason is new. Return when to look at it again."""
        before = told.logged
        if any(not isinstance(need, Silence) for need in decision.needs):
            if before is None and now < seen + _GRACE:
                return seen + _GRACE
            decision = before or decision
        if before is None or (before.verdict, before.reason) != (decision.verdict, decision.reason):
            self._reporter.decided(request, decision)
        told.logged = decision
        is_stuck = decision.verdict is Verdict.WAIT or decision.hold
        if not is_stuck or told.in_its_event == (decision.reason, decision.hold):
            return None
        if now < seen + EVENT_AFTER:
            return seen + EVENT_AFTER
        if not self._reporter.post_event(request, decision):
            return now + _EVENT_RETRY
        told.in_its_event = decision.reason, decision.hold
        return None

    def forget(self, uid: str) -> None:
        if (told := self._told.pop(uid, None)) and told.reminder:
            told.reminder.cancel()

    def forget_all(self) -> None:
        for uid in list(self._told):
            self.forget(uid)

    def as_waiting(self, status: Status) -> Waiting:
        """Return a request as the gauges count it, which is by the reason that the log shows."""
        logged = told.logged if (told := self._told.get(status.request.uid)) else None
        decision = logged or status.decision
        reason = WRITE_FAILED if status.error else logged.reason if logged else None
        host_vanished = status.had_host and not (status.decision and status.decision.hosts)
        if decision and decision.kind and (status.error or decision.verdict in (Verdict.WAIT, Verdict.DENY)):
            return Waiting(status.request, reason, host_vanished, (decision.kind, reason or decision.reason))
        return Waiting(status.request, reason, host_vanished)
