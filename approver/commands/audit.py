"""`csr-approver audit`: judge what is pending, and with --all look again at what is approved."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, NamedTuple

from approver.clock import SYSTEM_CLOCK
from approver.commands.output import report
from approver.commands.output.terminal import note
from approver.commands.output.verdicts import select, show_verdicts
from approver.commands.reading.inputs import Inputs
from approver.commands.reading.survey import Survey
from approver.engine.judging import Judgement, precedence
from approver.errors import InputError
from approver.model.decision import APPROVE_REASONS, Decision, Finding, Reason, Verdict
from approver.model.request import SERVING_SIGNER, Request, State
from approver.model.times import format_time
from approver.policy.review.settled import TOO_LATE, Standing, review

_ADDRESS_REASONS = (Reason.ADDRESS_CONFLICT, Reason.UNKNOWN_ADDRESS)
_HELD_REASONS = {
    Reason.NO_HOST,
    Reason.CREDENTIAL_MISMATCH,
    Reason.UNBOUND_CREDENTIAL,
    Reason.OUTSIDE_JOIN_WINDOW,
    Reason.GROUP_FULL,
}
_UNKNOWABLE_REASONS = {Reason.SOURCE_UNAVAILABLE, Reason.NODE_NOT_FOUND}


def main(output: str, nodes: tuple[str, ...], verdicts: tuple[str, ...], approved_too: bool, **shared: Any) -> int:
    inputs, rows, counts, now = Inputs(**shared), [], Counter[str](), SYSTEM_CLOCK.now()
    for reading in inputs.surveys():
        if (survey := reading.survey) is None:
            rows.append(report.unread_row(reading.cluster, reading.fault, now))
            continue
        rows += select(report.rows_of(survey.audit(), reading.cluster), nodes, verdicts)
        now = survey.now
        if approved_too:
            review = review_approved(survey)._asdict()
            parts = {
                key: select(report.rows_of(part, reading.cluster), nodes, verdicts) for key, part in review.items()
            }
            rows += parts["flagged"] + parts["overtaken"]
            counts.update(
                {key: len(part) for key, part in parts.items()}, approved=len(survey.in_state(State.APPROVED))
            )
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
    if approved_too and not counts["approved"] and output in ("json", "yaml"):
        note(closing[-1])
    empty = "No request matches." if nodes or verdicts else "No request is pending."
    return show_verdicts(rows, now, output, empty=empty, closing=closing)


class Approvals(NamedTuple):
    """The approved requests of which there is something to say."""

    flagged: list[Judgement]
    overtaken: list[Judgement]
    held: list[Judgement]
    """Nothing vouches for them today."""
    unchecked: list[Judgement]
    """They are not ours, or the cluster has moved on."""


def review_approved(survey: Survey) -> Approvals:
    found, cluster = Approvals([], [], [], []), survey.trial()
    approved = sorted(map(survey.decoded, survey.in_state(State.APPROVED)), key=precedence)
    in_order = sorted(approved, key=lambda request: (request.created, request.revision))
    newest = {request.node: request for request in in_order if request.signer == SERVING_SIGNER and request.signed}
    for request in approved:
        standing, decision = review(request, cluster, is_ours=request.settled_reason in APPROVE_REASONS)
        reasons, issued = {finding.reason for finding in decision.findings}, survey.issued(request)
        is_void = request.signer_failed or (issued is not None and issued.not_after < survey.now)
        if standing is Standing.WRONG:
            decision = decision if request.poses_as else replace(decision, hint=TOO_LATE)
            found.flagged.append(Judgement(replace(request, node=request.poses_as or request.node), decision))
        elif standing is Standing.RIGHT or is_void:
            continue
        elif standing is Standing.OVERTAKEN:
            is_newest = newest.get(request.node, request) is request
            found.overtaken.append(Judgement(request, _overtaken(survey, request, decision, is_newest=is_newest)))
        # Hosts come and go, so a missing one proves nothing. A SAN that the host does not have does.
        elif decision.reason in _ADDRESS_REASONS:
            found.flagged.append(Judgement(request, replace(decision, hint=TOO_LATE)))
        elif reasons & _HELD_REASONS and not reasons & _UNKNOWABLE_REASONS:
            found.held.append(Judgement(request, decision))
        else:
            found.unchecked.append(Judgement(request, decision))
    return found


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


def summary(counts: Mapping[str, int]) -> str:
    """`counts` has the length of each part of the reviews, and the number of `approved` requests."""
    if not counts["approved"]:
        return (
            "No approved request is left to check, as Kubernetes deletes them after an hour. To see the certificates "
            "that kubelets serve now, run `csr-approver certificates`."
        )
    overtaken = f" Approved rightly, for an address that another node has since got: {counts['overtaken']}."
    return (
        f"Of {counts['approved']} requests that are already approved, we would have refused {counts['flagged']}, "
        f"would have held {counts['held']} that nothing vouches for today, and could not check {counts['unchecked']}."
    ) + overtaken * bool(counts["overtaken"])
