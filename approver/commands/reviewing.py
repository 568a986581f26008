"""`audit --all`: look again at the requests that are already approved."""

from collections.abc import Mapping
from dataclasses import replace
from typing import NamedTuple

from approver.commands.survey import Survey
from approver.engine.hindsight import bypass
from approver.engine.judging import Judgement, precedence
from approver.model.decision import DENY_REASONS, Decision, Finding, Reason, Verdict
from approver.model.request import SERVING_SIGNER, Request, State
from approver.model.times import format_time
from approver.policy import decide
from approver.policy.review.live_certificates import foreign_addresses

_ADDRESS_REASONS = (Reason.ADDRESS_CONFLICT, Reason.UNKNOWN_ADDRESS)
_HELD_REASONS = {
    Reason.NO_HOST,
    Reason.CREDENTIAL_MISMATCH,
    Reason.UNBOUND_CREDENTIAL,
    Reason.OUTSIDE_JOIN_WINDOW,
    Reason.GROUP_FULL,
}
_UNKNOWABLE_REASONS = {Reason.SOURCE_UNAVAILABLE, Reason.NODE_NOT_FOUND}
_TOO_LATE = "It is already approved. If the certificate is not one you want, it stays valid until it expires."


class Review(NamedTuple):
    """Approved requests that we would not approve."""

    flagged: list[Judgement]
    held: list[Judgement]
    """Nothing vouches for them today."""
    unchecked: list[Judgement]
    """They are not ours, or the cluster has moved on."""


def review_approved(survey: Survey) -> Review:
    """Check approved requests by the rules that do not depend on when they were judged."""
    review = Review([], [], [])
    for request in sorted(map(survey.decoded, survey.in_state(State.APPROVED)), key=precedence):
        if request.poses_as:
            review.flagged.append(Judgement(replace(request, node=request.poses_as), bypass(request)))
            continue
        today = decide(replace(request, hypothetical=True), survey.index, survey.settings, survey.now)
        reasons = {finding.reason for finding in today.findings}
        # Hosts come and go, so a missing one proves nothing. A SAN that the host does not have does.
        if today.reason in DENY_REASONS + _ADDRESS_REASONS:
            verdict = Verdict.DENY if today.reason in DENY_REASONS else Verdict.WAIT
            findings = tuple(f for f in today.findings if verdict is Verdict.WAIT or f.reason in DENY_REASONS)
            flagged = Decision(verdict, today.kind, today.reason, today.message, _TOO_LATE, findings)
            review.flagged.append(Judgement(request, flagged))
        elif finding := _now_anothers(survey, request):
            decision = Decision(Verdict.WAIT, today.kind, finding.reason, finding.message, finding.hint, (finding,))
            review.flagged.append(Judgement(request, decision))
        elif reasons & _HELD_REASONS and not reasons & _UNKNOWABLE_REASONS:
            review.held.append(Judgement(request, today))
        elif today.verdict is not Verdict.APPROVE:
            review.unchecked.append(Judgement(request, today))
    return review


def _now_anothers(survey: Survey, request: Request) -> Finding | None:
    """Look past the node's own state: its certificate stays valid when its Node or host is gone."""
    issued = survey.issued(request)
    if request.signer != SERVING_SIGNER or request.signer_failed or (issued and issued.not_after < survey.now):
        return None
    sans = (issued and issued.sans) or (request.content.sans if request.content else ())
    if not (foreign := foreign_addresses(survey.inquiry(), request.node or "", sans)):
        return None
    until = f"until {format_time(issued.not_after)} " if issued else ""
    return Finding(Reason.ADDRESS_CONFLICT, f"Its certificate is valid {until}for {foreign}", _TOO_LATE)


def summary(counts: Mapping[str, int]) -> str:
    """`counts` has the length of each part of the reviews, and the number of `approved` requests."""
    if not counts["approved"]:
        return (
            "No approved request is left to check, as Kubernetes deletes them after an hour. To see the certificates "
            "that kubelets serve now, run `csr-approver certificates`."
        )
    return (
        f"Of {counts['approved']} requests that are already approved, we would have refused {counts['flagged']}, "
        f"would have held {counts['held']} that nothing vouches for today, and could not check {counts['unchecked']}."
    )
