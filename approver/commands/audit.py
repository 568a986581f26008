"""`csr-approver audit`: judge what is pending, and with --all look again at what is approved."""

from collections import Counter
from dataclasses import replace
from typing import Any

from approver.clock import SYSTEM_CLOCK
from approver.commands.output import report
from approver.commands.output.report import Row
from approver.commands.output.terminal import note
from approver.commands.output.verdicts import select, show_verdicts
from approver.commands.reading.inputs import Inputs
from approver.commands.reading.survey import Survey
from approver.errors import InputError
from approver.model.decision import Decision, Finding, Reason, Verdict
from approver.model.request import SERVING_SIGNER, Kind, Request, State
from approver.model.times import format_time
from approver.telling.review.history import order_of
from approver.telling.review.settled import TOO_LATE, Standing, review_in_hindsight, signing_fault
from approver.telling.review.unchecked import is_unchecked
from approver.telling.trial import Trial

_UNKNOWABLE_REASONS = {Reason.SOURCE_UNAVAILABLE, Reason.NODE_NOT_FOUND, Reason.DISABLED}
_COUNTS = {
    "pending": "pending",
    "denied": "denied or failed",
    "right": "approved rightly",
    "wrong": "approved, although we would have refused",
    "unproved": "approved, although nothing vouches for them today",
    "overtaken": "approved for an address that another node has since got",
    "unsigned": "approved, and not signed as asked",
    "unchecked": "approved, and could not be checked",
}


def main(output: str, nodes: tuple[str, ...], verdicts: tuple[str, ...], approved_too: bool, **shared: Any) -> int:
    inputs, rows, counts, now = Inputs(**shared), [], Counter[str](), SYSTEM_CLOCK.now()
    for reading in inputs.surveys():
        if (survey := reading.survey) is None:
            rows.append(report.unread_row(reading.cluster, reading.fault, now))
            continue
        found, now = report.rows_of(survey.audit(), reading.cluster), survey.now
        if approved_too:
            settled = select(review_settled(survey, reading.cluster), nodes, ())
            pending = (row for row in select(found, nodes, ()) if row.request.state is State.PENDING)
            counts.update(
                (row.review for row in settled), pending=sum(row.request.has_kubelet_signer for row in pending)
            )
            found += _not_plainly_right(survey, settled, shown={row.request.name for row in found})
        rows += select(found, nodes, verdicts)
    if inputs.has_only_fleet and not rows:
        raise InputError("No workload cluster was audited. Add --all-clusters, or --cluster NAMESPACE/NAME.")

    closing = []
    can_settle = any(row.request.state is State.PENDING and row.decision.verdict is Verdict.APPROVE for row in rows)
    if can_settle and not (inputs.cluster or inputs.all_clusters):
        flags = {"--recover": inputs.recover, f"--config {inputs.settings_name}": inputs.is_remote}
        command = " ".join(["csr-approver run --once", *(flag for flag, wanted in flags.items() if wanted)])
        closing.append(
            f"To carry these verdicts out: `{command}`, with the same settings. It judges each request again first."
        )
    if approved_too:
        closing.append(summary(counts))
    if approved_too and counts.total() == counts["pending"] and output in ("json", "yaml"):
        note(closing[-1])
    empty = "No request matches." if nodes or verdicts else "No request is pending."
    more = {"counts": {key: counts[key] for key in _COUNTS}} if approved_too else None
    return show_verdicts(rows, now, output, empty=empty, closing=closing, more=more)


def review_settled(survey: Survey, cluster: str = "") -> list[Row]:
    """Put each settled request of a kubelet signer, or for a node's identity, into exactly one of the counts."""
    ours = (r for r in survey.requests.values() if r.state is not State.PENDING and r.concerns_a_node)
    settled, trial = sorted(map(survey.decoded, ours), key=order_of), survey.trial()
    newest = {request.node: request for request in settled if request.signer == SERVING_SIGNER and request.signed}
    rows = []
    for request in reversed(settled):
        count, decision = _count_of(survey, trial, request)
        if count == "overtaken":
            decision = _overtaken(survey, request, decision, is_newest=newest.get(request.node, request) is request)
        rows.append(Row(replace(request, node=request.poses_as or request.node), decision, cluster, count))
    return rows


def _count_of(survey: Survey, trial: Trial, request: Request) -> tuple[str, Decision]:
    found, issued = review_in_hindsight(request, trial), survey.issued(request)
    decision, reasons = found.decision, {finding.reason for finding in found.decision.findings}
    if request.state is not State.APPROVED:
        return "denied", decision
    if found.standing is not Standing.WRONG and (fault := signing_fault(request, survey.now)):
        return "unsigned", decision.led_by(Finding(decision.reason, *fault))
    has_expired = issued is not None and issued.not_after < survey.now
    if found.standing is Standing.WRONG or (found.is_flagged and not has_expired):
        return "wrong", decision if decision.kind is None else replace(decision, hint=TOO_LATE)
    # With nothing set up, letting in a join that we know nothing against is the design.
    is_let_in = (
        decision.kind is Kind.BOOTSTRAP and reasons == {Reason.NO_HOST} and trial.inquiry.verifies_by_handshake()
    )
    if has_expired or is_let_in:
        return "right", decision
    is_unknowable = found.standing is Standing.UNPROVED and (
        reasons & _UNKNOWABLE_REASONS or is_unchecked(decision, trial.facts)
    )
    return "unchecked" if is_unknowable else found.standing.value, decision


def _not_plainly_right(survey: Survey, settled: list[Row], shown: set[str]) -> list[Row]:
    """Of a node's denied requests, only the newest can still matter."""
    newest = {
        (request.node, request.signer): request.name for request in sorted(survey.requests.values(), key=order_of)
    }
    current = set(newest.values()) - shown
    rows = (row for row in settled if row.review != "right" and (row.review != "denied" or row.request.name in current))
    return [row._replace(review="") if row.review == "denied" else row for row in rows]


def _overtaken(survey: Survey, request: Request, decision: Decision, *, is_newest: bool) -> Decision:
    """Mark an approval whose address has moved on as waiting, but only if its kubelet still serves that certificate."""
    node, issued = survey.index.node(request.node or ""), survey.issued(request)
    is_served = is_newest and node is not None and node.ready
    until = f"until {format_time(issued.not_after)} " if issued else ""
    hint = f"Its kubelet still serves it. To see why it has no newer one: `csr-approver explain node/{request.node}`."
    finding = Finding(
        decision.reason,
        f"Its certificate is valid {until}for {decision.message}",
        hint if is_served else "Nothing to do: it was right when it was approved, and its kubelet no longer serves it.",
    )
    return replace(
        decision.led_by(finding), verdict=Verdict.WAIT if is_served else Verdict.APPROVE, findings=(finding,)
    )


def summary(counts: Counter[str]) -> str:
    if counts.total() == counts["pending"]:
        return (
            "No settled request is left to check, as Kubernetes deletes them after an hour. To see the certificates "
            "that kubelets serve now, run `csr-approver certificates`."
        )
    parts = "; ".join(f"{counts[key]} {words}" for key, words in _COUNTS.items() if counts[key])
    return f"Of {counts.total()} kubelet requests: {parts}."
