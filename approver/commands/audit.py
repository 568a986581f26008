"""`audit --all`: look again at the requests that are already approved."""

from collections.abc import Mapping
from dataclasses import replace
from typing import NamedTuple

from approver.commands.reading.survey import Survey
from approver.engine.judging import Judgement, precedence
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
    """A kubelet that runs serves the newest certificate that it got. Only that one still needs attention."""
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
