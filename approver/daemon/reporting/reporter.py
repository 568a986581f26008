"""Tell operators. One decision becomes a log line, a count and, where one is due, an Event."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

from approver.daemon.reporting.events import EventRecorder
from approver.daemon.reporting.history import UNKNOWN_KIND
from approver.daemon.reporting.logs import log
from approver.daemon.reporting.metrics import Metrics
from approver.daemon.requests.queue import Pending, Settlement, Stage
from approver.engine.judging import Judgement
from approver.model.decision import DENY_REASONS, Decision, Reason, Verdict
from approver.model.evidence import Silence
from approver.model.request import Request, State
from approver.model.sources import Health

EVENT_AFTER = 10
_EVENT_RETRY = 30
_GRACE = 3
"""A wait for evidence that is on its way is not worth a log line before this."""
_REMEMBERED = 2000


@dataclass(slots=True)
class _Told:
    decision: Decision
    event_reason: Reason | None = None


def _certificate(request: Request, decision: Decision) -> dict[str, Any]:
    """Return what an auditor needs: who asked for which names, for which key, and on what evidence."""
    content = request.content
    return {
        "uid": request.uid,
        "requester": request.username,
        "sans": list(content.sans + content.other_sans) if content else [],
        "key_sha256": content.key_sha256 if content else None,
        "evidence": [{"value": evidence.value, "source": evidence.source} for evidence in decision.evidence],
    }


class Reporter:
    """Reports each change of a request's verdict or reason once. Without an event recorder, this is a dry run."""

    def __init__(self, metrics: Metrics, events: EventRecorder | None) -> None:
        self.on_written: Callable[[Judgement], None] = lambda _: None
        self._metrics = metrics
        self._events = events
        self._marks = {} if events else {"dry_run": True}
        self._told: dict[Pending, _Told] = {}
        self._recorded: dict[str, None] = {}

    def last_told(self, one: Pending) -> Decision | None:
        return told.decision if (told := self._told.get(one)) else None

    def forget(self, one: Pending) -> None:
        self._told.pop(one, None)

    def forget_ended(self) -> None:
        self._told = {one: told for one, told in self._told.items() if one.stage is not Stage.DONE}

    def unwritten(self, one: Pending, decision: Decision, now: float) -> float | None:
        """Report a decision that leaves the request pending, and return when to report on it again."""
        before = self.last_told(one)
        if any(not isinstance(need, Silence) for need in decision.needs):
            if before is None and now < one.seen + _GRACE:
                return one.seen + _GRACE
            decision = before or decision
        if before is None or (before.verdict, before.reason) != (decision.verdict, decision.reason):
            self._tell(one.request, decision)
        told = self._told.setdefault(one, _Told(decision))
        told.decision = decision
        if self._events is None or decision.verdict is not Verdict.WAIT or told.event_reason is decision.reason:
            return None
        if now < one.seen + EVENT_AFTER:
            return one.seen + EVENT_AFTER
        if not self._events.record(one.request, decision, now):
            return now + _EVENT_RETRY
        told.event_reason = decision.reason
        return None

    def written(self, one: Pending, request: Request, decision: Decision, now: float) -> None:
        self.forget(one)
        self._is_first_record(request)
        self._tell(request, decision, **_certificate(request, decision))
        self._metrics.decision_seconds.observe(now - one.seen)
        if self._events and decision.verdict is Verdict.DENY:
            self._events.record(request, decision, now)
        self.on_written(Judgement(request, decision))

    def _tell(self, request: Request, decision: Decision, **more: Any) -> None:
        self._metrics.decisions.labels(decision.kind or UNKNOWN_KIND, decision.verdict, decision.reason).inc()
        report = log.warning if decision.verdict is Verdict.DENY else log.info
        report("decision", **self._fields(request, decision), **more)

    def _fields(self, request: Request, decision: Decision) -> dict[str, Any]:
        return {
            "csr": request.name,
            "node": request.node,
            "kind": decision.kind,
            "verdict": decision.verdict,
            "reason": decision.reason,
            "message": decision.message,
            "hint": decision.hint,
            **self._marks,
        }

    def _is_first_record(self, request: Request) -> bool:
        is_first, self._recorded[request.uid] = request.uid not in self._recorded, None
        if len(self._recorded) > _REMEMBERED:
            del self._recorded[next(iter(self._recorded))]
        return is_first

    def settled(self, settlement: Settlement, ours: Decision) -> None:
        """Record a verdict that someone else wrote."""
        request = settlement.request
        if ours.reason is Reason.OTHER_SIGNER or not self._is_first_record(request):
            return
        if ours.admission and ours.needs:
            # Only our last fresh reads were missing.
            ours = replace(
                ours, verdict=Verdict.APPROVE, reason=ours.admission.reason, message=ours.admission.message, hint=""
            )
        theirs = {"settled_as": request.settled_reason[:100], "settled_by": settlement.program[:128]}
        log.info(
            "settled", **self._fields(request, ours), **_certificate(request, ours), outcome=request.state, **theirs
        )
        if request.state is not State.APPROVED or ours.verdict not in (Verdict.WAIT, Verdict.DENY):
            return
        if ours.reason not in DENY_REASONS:
            self._metrics.unverified_approvals.labels(ours.reason).inc()
            return
        self._metrics.foreign_approvals.labels(ours.reason).inc()
        log.error(
            "someone else approved a request that we would deny",
            csr=request.name,
            node=request.node,
            reason=ours.reason,
            message=ours.message,
            approved_as=theirs["settled_as"],
        )

    def source(self, name: str, before: Health, after: Health) -> None:
        if after.error and after.error != before.error:
            log.error("source unavailable", source=name, error=after.error)
        elif after.warning and after.warning != before.warning:
            log.error("source not reloaded", source=name, error=after.warning)
        elif after.gap and after.gap != before.gap:
            log.error("source incomplete", source=name, error=after.gap)
        elif after.up and not (after.warning or after.gap) and (before.error or before.warning or before.gap):
            log.info("source available again", source=name)
