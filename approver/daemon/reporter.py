"""Tell operators: a log line and a count for each change of verdict, and an Event where one is due."""

from collections import deque
from collections.abc import Callable

from approver.daemon.announcer import Announcer
from approver.daemon.backlog import Entry
from approver.daemon.ledger import UNKNOWN_KIND
from approver.daemon.logs import log
from approver.daemon.metrics import Metrics
from approver.model.decision import Decision, Finding, Verdict
from approver.model.evidence import Silence
from approver.model.request import Request
from approver.model.sources import Health

EVENT_AFTER = 10
_EVENT_RETRY = 30
_GRACE = 3
"""A wait for evidence that is on its way is not worth a log line before this."""


class Reporter:
    def __init__(self, metrics: Metrics, announcer: Announcer | None) -> None:
        """Without an announcer, this is a dry run."""
        self.on_change: Callable[[Entry], None] = lambda _: None
        self._metrics = metrics
        self._announcer = announcer
        self._marks = {} if announcer else {"dry_run": True}
        self._foreign: deque[str] = deque(maxlen=1000)

    def unwritten(self, entry: Entry, decision: Decision, now: float) -> float | None:
        """Report a decision that leaves the CSR pending, and return when to report on it again."""
        if any(not isinstance(need, Silence) for need in decision.needs):
            if entry.shown is None and now < entry.seen + _GRACE:
                return entry.seen + _GRACE
            decision = entry.shown or decision
        self._show(entry, decision)
        if self._announcer is None or decision.verdict is not Verdict.WAIT or entry.announced is decision.reason:
            return None
        if now < entry.seen + EVENT_AFTER:
            return entry.seen + EVENT_AFTER
        if not self._announcer.announce(entry.request, decision, now):
            return now + _EVENT_RETRY
        entry.announced = decision.reason
        return None

    def written(self, entry: Entry, decision: Decision, now: float) -> None:
        if self._show(entry, decision):
            self._metrics.decision_seconds.observe(now - entry.seen)
            if self._announcer and decision.verdict is Verdict.DENY:
                self._announcer.announce(entry.request, decision, now)

    def _show(self, entry: Entry, decision: Decision) -> bool:
        before, entry.shown = entry.shown, decision
        if before and (before.verdict, before.reason) == (decision.verdict, decision.reason):
            return False
        self._metrics.decisions.labels(decision.kind or UNKNOWN_KIND, decision.verdict, decision.reason).inc()
        (log.warning if decision.verdict is Verdict.DENY else log.info)(
            "decision",
            csr=entry.request.name,
            node=entry.request.node,
            kind=decision.kind,
            verdict=decision.verdict,
            reason=decision.reason,
            message=decision.message,
            hint=decision.hint,
            **self._marks,
        )
        self.on_change(entry)
        return True

    def foreign_approval(self, request: Request, finding: Finding) -> None:
        if request.uid not in self._foreign:
            self._foreign.append(request.uid)
            self._metrics.foreign_approvals.labels(finding.reason).inc()
            log.error(
                "someone else approved a request that we would deny",
                csr=request.name,
                node=request.node,
                reason=finding.reason,
                message=finding.message,
                approved_as=request.settled_reason[:100],
            )

    def source(self, name: str, before: Health, after: Health) -> None:
        if after.error and after.error != before.error:
            log.error("source unavailable", source=name, error=after.error)
        elif after.warning and after.warning != before.warning:
            log.error("source not reloaded", source=name, error=after.warning)
        elif after.up and not after.warning and (before.error or before.warning):
            log.info("source available again", source=name)
