"""Turn an outcome into a log line, a metric and an Event. The caller decides whether it is worth reporting."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

from approver.clock import LARGE_SKEW, Clock, describe_skew
from approver.kube import guard
from approver.kube.issued import Issued
from approver.log import log
from approver.model.decision import Decision, JoinState, Judgement, Reason, Verdict
from approver.model.inventory import Family, Item, Revocation
from approver.model.request import CSR_SOURCE, NODE_PREFIX, Kind, Request, State
from approver.model.sources import Health, Listed, Update
from approver.model.text import cluster_flag, shell_word
from approver.model.times import format_time
from approver.telling.reporting.adviser import Adviser
from approver.telling.reporting.events import EventRecorder
from approver.telling.reporting.metrics import Metrics
from approver.telling.review.history import UNKNOWN_KIND
from approver.telling.review.settled import Review, Standing

_MOST_FAULTS_NAMED = 20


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
    """Writes log lines, metrics and Events. In a dry run it has no event recorder."""

    def __init__(self, metrics: Metrics, events: EventRecorder | None, adviser: Adviser, server_clock: Clock) -> None:
        self.on_written: Callable[[Judgement], None] = lambda _: None
        self.is_dry_run = events is None
        self._metrics = metrics
        self._events = events
        self._adviser = adviser
        self._server_clock = server_clock
        self._revoked: Mapping[str, Item] = {}

    def decided(self, request: Request, decision: Decision) -> None:
        self._adviser.advise_and_report(request, decision, partial(self._log_decision, request))

    def _log_decision(self, request: Request, decision: Decision, **more: Any) -> None:
        self._metrics.decisions.labels(decision.kind or UNKNOWN_KIND, decision.verdict, decision.reason).inc()
        report = log.warning if decision.verdict is Verdict.DENY else log.info
        report("decision", **self._fields(request, decision), **more)

    def post_event(self, request: Request, decision: Decision) -> bool:
        """Return False if the Event was held back by a limit, and is worth trying again later."""
        return self._events is None or self._events.record(request, decision, self._server_clock.now())

    def written(self, request: Request, decision: Decision, seconds: float) -> None:
        def report(advised: Decision) -> None:
            self._log_decision(request, advised, **_certificate(request, advised))
            self.on_written(Judgement(request, advised))

        self._adviser.advise_and_report(request, decision, report)
        self._metrics.decision_seconds.observe(seconds)
        if decision.verdict is Verdict.DENY:
            self.post_event(request, decision)

    def head_start_written(self, request: Request, decision: Decision) -> None:
        event = "join held" if decision.hold else "join cleared" if request.held_for is None else "join no longer held"
        report = partial(log.warning if decision.hold else log.info, event)
        self._adviser.advise_and_report(request, decision, lambda advised: report(**self._fields(request, advised)))

    def not_written(self, request: Request, decision: Decision, error: str) -> None:
        advice = {}
        if name := guard.named_in(error):
            hint = f"This guard does not allow our user. If it is left over, run: {guard.removal_command([name])}"
            advice = {"guard": name, "hint": hint}
        log.error("cannot write the verdict", csr=request.name, verdict=decision.verdict, error=error, **advice)

    def unconfirmed(self, request: Request, decision: Decision) -> None:
        """Record a verdict that we sent, when we will never learn whether it landed."""
        log.warning("unconfirmed", **self._fields(request, decision), **_certificate(request, decision))

    def settled(self, request: Request, program: str, review: Review, *, counts: bool) -> None:
        """Record a verdict that another process wrote, beside what ours was or would have been."""
        self._adviser.give_up_on(request.uid)
        standing, ours = review
        fields = {key: value for key, value in self._fields(request, ours).items() if key != "head_start"}
        fields |= {"head_start": JoinState.CLEARED} if request.is_cleared else {}
        theirs = {"outcome": request.state, "settled_as": request.settled_reason[:100], "settled_by": program[:128]}
        log.info("settled", **fields, **_certificate(request, ours), **theirs, review=standing)
        # At a start, the cluster has moved on since the approval. Only what we would deny at once is still certain.
        # And an approval that follows our own pass is routine.
        alarming = (Verdict.WAIT, Verdict.DENY) if counts and not request.is_cleared else (Verdict.DENY,)
        if request.state is not State.APPROVED or ours.verdict not in alarming:
            return
        if standing is Standing.WRONG and ours.reason is Reason.NODE_NOT_FOUND:
            self._metrics.deleted_node_renewals.inc()
            log.error("a deleted node renewed its certificate", csr=request.name, node=request.node, hint=ours.hint)
        if ours.verdict is not Verdict.DENY:
            # A join under a Node that has stopped reporting is an ordinary reinstall, which we let go ahead on purpose.
            is_reinstall = ours.kind is Kind.BOOTSTRAP and ours.reason in (Reason.NODE_EXISTS, Reason.HOST_TAKEN)
            if ours.hold or standing is Standing.WRONG or not is_reinstall:
                self._metrics.unverified_approvals.labels(ours.hold or ours.reason).inc()
            return
        self._metrics.foreign_approvals.labels(ours.reason).inc()
        log.error(
            "someone else approved a request that we would deny",
            **{key: fields[key] for key in ("csr", "node", "reason", "message")},
            approved_as=theirs["settled_as"],
        )

    def issued(self, request: Request, kind: Kind | None, issued: Issued) -> None:
        """Log a signed certificate, under the node that it names, whoever asked for it."""
        log.info(
            "issued",
            csr=request.name,
            uid=request.uid,
            node=dict(issued.subject).get("CN", "").removeprefix(NODE_PREFIX)[:300] or request.node,
            kind=kind,
            requester=request.username,
            sans=list(issued.sans),
            serial=issued.serial,
            not_after=format_time(issued.not_after),
            key_sha256=issued.key_sha256,
        )

    def _fields(self, request: Request, decision: Decision) -> dict[str, Any]:
        return {
            "csr": request.name,
            "node": request.node or request.poses_as or None,
            "kind": decision.kind,
            "verdict": decision.verdict,
            "reason": decision.reason,
            "message": decision.message,
            "hint": decision.hint,
            **({"head_start": decision.head_start.state} if decision.head_start else {}),
            **({"held": decision.hold} if decision.hold else {}),
            **({"dry_run": True} if self.is_dry_run else {}),
        }

    def _revocations(self, before: Mapping[str, Item], after: Mapping[str, Item]) -> None:
        """Restoring etcd lifts revocations with nobody meaning to. These lines have all that it takes to redo them."""
        for name in sorted(before.keys() ^ after.keys()):
            if isinstance(entry := after.get(name) or before[name], Revocation):
                report, event = (log.info, "node revoked") if name in after else (log.error, "revocation lifted")
                report(event, node=name, revoked_by=entry.by, revoked_at=entry.at, reason=entry.reason)
                self._metrics.lifted_revocations.inc(name not in after)

    def came_back(self, node: str, cluster: str, *, has_lost_its_host: bool) -> None:
        """Operators delete a Node and restart its kubelet on purpose, so only one whose host is gone is an alarm."""
        hint = f"If that was not meant, run: csr-approver revoke {cluster_flag(cluster)}{shell_word(node)}"
        self._metrics.deleted_node_renewals.inc(has_lost_its_host)
        report = log.error if has_lost_its_host else log.warning
        report("a deleted Node came back with no new bootstrap", node=node, hint=hint)

    def too_many_pending(self, limit: int) -> None:
        log.warning("too many pending requests", message=f"Only the newest {limit:,} are judged.")

    def source_updated(self, update: Update, before: Health, after: Health) -> None:
        if isinstance(update, Listed):
            self._listed(update)
        self._health(update.source, before, after)
        if update.source == CSR_SOURCE and abs(after.skew) > LARGE_SKEW >= abs(before.skew):
            log.warning("clock skew", seconds=round(after.skew), message=describe_skew(after.skew))

    def _listed(self, update: Listed) -> None:
        if update.source == Family.REVOKED:
            self._revocations(self._revoked, update.items)
            self._revoked = update.items
        for warning in update.doubts:
            log.warning("risky setting", message=warning)
        for fault in update.set_aside[:_MOST_FAULTS_NAMED]:
            log.warning("object set aside", source=update.source, error=fault)

    def _health(self, name: str, before: Health, after: Health) -> None:
        if after.error and after.error != before.error:
            log.error("source unavailable", source=name, error=after.error)
        elif after.warning and after.warning != before.warning:
            log.error("source not reloaded", source=name, error=after.warning)
        elif after.gap and after.gap != before.gap:
            log.error("source incomplete", source=name, error=after.gap)
        elif after.up and not (after.warning or after.gap) and (before.error or before.warning or before.gap):
            log.info("source available again", source=name)
