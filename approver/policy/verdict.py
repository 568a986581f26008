"""The rules' one entry point: from a request and the facts to a verdict."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from approver.model import keys
from approver.model.decision import DENY_REASONS, RANK, WAIT_REASONS, Decision, Evidence, Finding, Reason, Verdict
from approver.model.inventory import Family, Role
from approver.model.names import is_node_name
from approver.model.request import Kind, Request, State
from approver.model.times import TIMELESS
from approver.policy.facts import Facts
from approver.policy.inquiry import Inquiry
from approver.policy.rules.case import Case
from approver.policy.rules.checks import SCREENING, STEPS, Check, Ground
from approver.policy.rules.holding import CLEARED, head_start_for
from approver.policy.rules.screening import classify, disabled, not_ours
from approver.sections.rules import Rules

# A request may have 1,024 bad SANs, and waits in memory with its findings.
_FINDINGS_PER_REASON = 20
_AGAINST_THE_NODE = set(WAIT_REASONS) - {Reason.SOURCE_UNAVAILABLE, Reason.ADDRESS_CONFLICT, Reason.UNKNOWN_ADDRESS}
_STILL_FETCHING = Finding(
    Reason.SOURCE_UNAVAILABLE,
    "The kubelet has not shown its certificate yet",
    "Nothing to do: it is judged again in a moment.",
)


def judge(request: Request, facts: Facts, settings: Rules, now: float) -> Decision:
    kind, inquiry = classify(request, settings), Inquiry(facts, settings, now, waive_age=request.hypothetical)
    if kind is None:
        return _ignore(inquiry, request, kind, not_ours(request))
    if switched_off := disabled(request, kind, settings):
        return _ignore(inquiry, request, kind, switched_off)
    case = _examine(inquiry, request, kind)
    admission = _read_again(STEPS[kind].last_reads, case)
    if case.findings and case.candidates and not inquiry.polls:
        # Ask the clouds for fresh data. If the host has no provider ID, one of them may list it by name later.
        for source in inquiry.in_role(Role.INSTANCE):
            inquiry.working(source)
    return _conclude(case, _ranked(case.findings), admission)


def _examine(inquiry: Inquiry, request: Request, kind: Kind) -> Case:
    screened, steps = Case(inquiry, request, kind), STEPS[kind]
    _object(SCREENING, screened)
    if not (request.content and is_node_name(screened.name)) or inquiry.revocation(screened.name):
        return screened
    inquiry.require(inquiry.sources(Family.NODES))
    case = steps.case(inquiry, request)
    case.findings, case.checked = screened.findings, screened.checked
    _find_grounds(steps.grounds, case)
    _object(steps.objections, case)
    return case


def _object(checks: Sequence[Check], case: Case) -> None:
    for check in [check for check in checks if check.applies(case)]:
        case.checked.append(check.reason)
        case.findings += [Finding(check.reason, *objection) for objection in check.objections(case)]


def _find_grounds(grounds: Sequence[Ground], case: Case) -> None:
    """Take the first that holds. If a veto would stop that one, go on, as a firmer one may hold too."""
    for ground in grounds:
        if message := ground.evidence(case):
            case.grounds = Finding(ground.reason, message)
            if not case.would_be_vetoed():
                return


def _read_again(last_reads: Sequence[Check], case: Case) -> Finding | None:
    """Make the last reads if nothing objects so far. Return the grounds, unless one of them speaks against those."""
    if case.findings or not last_reads:
        return None
    for check in last_reads:
        if not case.findings:
            _object([check], case)
    return case.grounds if all(finding.reason is Reason.SOURCE_UNAVAILABLE for finding in case.findings) else None


def _has_head_start(inquiry: Inquiry, request: Request) -> bool:
    return request.is_join and request.state is State.PENDING and not inquiry.settings.node_client_cert.disabled


def _ignore(inquiry: Inquiry, request: Request, kind: Kind | None, finding: Finding) -> Decision:
    """We write no verdict. But kube-controller-manager may approve any user's join, so that still gets its answer."""
    decision = Decision(Verdict.IGNORE, kind, finding.reason, finding.message, finding.hint, findings=(finding,))
    if not _has_head_start(inquiry, request):
        return decision
    if disabled(request, Kind.BOOTSTRAP, inquiry.settings):
        return replace(decision, head_start=CLEARED)
    case = _examine(inquiry, request, Kind.BOOTSTRAP)
    head_start = head_start_for(case)
    against = [found.message for found in case.findings if found.reason is head_start.hold]
    message = ". ".join([finding.message, "Its join is held", *against[:1]]) if head_start.hold else finding.message
    findings = (replace(finding, message=message),)
    return _with_what_wakes_it(replace(decision, message=message, findings=findings, head_start=head_start), inquiry)


def _with_what_wakes_it(decision: Decision, inquiry: Inquiry) -> Decision:
    return replace(
        decision,
        needs=tuple(inquiry.needs),
        polls=tuple(sorted(inquiry.polls)),
        keys=tuple(inquiry.keys),
        recheck_at=None if inquiry.recheck_at == TIMELESS else inquiry.recheck_at,
    )


def _conclude(case: Case, findings: tuple[Finding, ...], admission: Finding | None) -> Decision:
    inquiry = case.inquiry
    if case.grounds and not findings and not inquiry.needs:
        verdict, lead = Verdict.APPROVE, case.grounds
    else:
        lead = findings[0] if findings else _STILL_FETCHING
        verdict = _refusal(inquiry, case.request, lead.reason)
    head_start = head_start_for(case) if verdict is Verdict.WAIT and _has_head_start(inquiry, case.request) else None
    final = verdict is Verdict.APPROVE or lead.reason in DENY_REASONS
    return Decision(
        verdict=verdict,
        kind=case.kind,
        reason=lead.reason,
        message=lead.message,
        hint=lead.hint,
        findings=findings,
        evidence=_vouching(case, findings),
        hosts=tuple(host.label for host in case.candidates),
        needs=() if final else tuple(inquiry.needs),
        polls=() if final and lead.reason is not Reason.LOCALHOST else tuple(sorted(inquiry.polls)),
        keys=tuple(inquiry.keys),
        recheck_at=None if final or inquiry.recheck_at == TIMELESS else inquiry.recheck_at,
        admission=admission,
        head_start=head_start,
        checked=tuple(case.checked),
    )


def _vouching(case: Case, findings: tuple[Finding, ...]) -> tuple[Evidence, ...]:
    """A finding against one address leaves the evidence for the others. Any other means that nothing vouches."""
    if any(finding.reason in _AGAINST_THE_NODE for finding in findings):
        return ()
    return tuple(evidence for evidence in dict.fromkeys(case.evidence) if evidence.value not in case.vetoed)


def _refusal(inquiry: Inquiry, request: Request, reason: Reason) -> Verdict:
    if not inquiry.policy.deny:
        return Verdict.WAIT
    if reason in DENY_REASONS:
        return Verdict.DENY
    if request.is_reused or request.hypothetical or reason is Reason.REVOKED:
        return Verdict.WAIT
    if not (inquiry.facts.has_hosts() or inquiry.settings.dns or inquiry.settings.node_groups):
        # Nothing is set up yet, and good nodes should not be turned away for that.
        inquiry.keys.add(keys.ANY_HOST)
        return Verdict.WAIT
    # The API server stamped the request, so the deadline is on its clock.
    deadline = request.created + inquiry.policy.deny_after - inquiry.facts.health(Family.NODES).skew
    if inquiry.now < deadline:
        inquiry.recheck(deadline)
        return Verdict.WAIT
    if inquiry.unsure or inquiry.needs:
        return Verdict.WAIT
    inquiry.need_newer_than(deadline)
    return Verdict.WAIT if inquiry.needs else Verdict.DENY


def _ranked(findings: list[Finding]) -> tuple[Finding, ...]:
    seen: Counter[Reason] = Counter()
    kept = []
    for finding in sorted(dict.fromkeys(findings), key=lambda finding: RANK[finding.reason]):
        seen[finding.reason] += 1
        if seen[finding.reason] <= _FINDINGS_PER_REASON:
            kept.append(finding)
    return tuple(kept)
