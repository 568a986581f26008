"""From a request and the facts to a verdict, before any fix is looked for."""

from collections import Counter

from approver.model import keys
from approver.model.decision import DENY_REASONS, RANK, Decision, Evidence, Finding, Reason, Verdict
from approver.model.inventory import Family, Role
from approver.model.names import is_node_name
from approver.model.request import Kind, Request
from approver.model.times import TIMELESS
from approver.policy.facts import Facts
from approver.policy.hosts.assembly import Hosts
from approver.policy.inquiry import Inquiry
from approver.policy.rules.identity import report_no_host
from approver.policy.rules.joining import judge_bootstrap
from approver.policy.rules.screening import classify, disabled, not_ours, screen
from approver.policy.rules.serving import judge_serving
from approver.sections.rules import Rules

# A request may have 1,024 bad SANs, and waits in memory with its findings.
_FINDINGS_PER_REASON = 20
_STILL_FETCHING = Finding(
    Reason.SOURCE_UNAVAILABLE,
    "The kubelet has not shown its certificate yet",
    "Nothing to do: it is judged again in a moment.",
)


def judge(request: Request, facts: Facts, settings: Rules, now: float) -> Decision:
    kind = classify(request, settings)
    if kind is None:
        return _ignore(None, not_ours(request))
    if switched_off := disabled(request, kind, settings):
        return _ignore(kind, switched_off)
    inquiry = Inquiry(facts, settings, now, waive_age=request.hypothetical)
    screen(inquiry, request, kind)
    grounds = _weigh(inquiry, request, kind)
    if inquiry.findings and inquiry.hosts and not inquiry.polls:
        # A cloud may yet add to a host that has no provider ID.
        for source in inquiry.in_role(Role.INSTANCE):
            inquiry.working(source)
    return _conclude(inquiry, request, kind, grounds)


def _ignore(kind: Kind | None, finding: Finding) -> Decision:
    return Decision(Verdict.IGNORE, kind, finding.reason, finding.message, finding.hint, findings=(finding,))


def _weigh(inquiry: Inquiry, request: Request, kind: Kind) -> Finding | None:
    name, content = request.node, request.content
    if content is None or name is None or not is_node_name(name):
        return None
    nodes_known = inquiry.require(inquiry.sources(Family.NODES))
    inquiry.ran(Reason.SOURCE_UNAVAILABLE)
    if kind is Kind.BOOTSTRAP:
        return judge_bootstrap(inquiry, request, name)
    inquiry.ran(Reason.NODE_NOT_FOUND)
    if inquiry.node(name) is None and nodes_known:
        inquiry.find(
            Reason.NODE_NOT_FOUND,
            f"A {kind} request comes from an existing node, but there is no Node {name}",
            "If the Node was deleted by mistake, restart its kubelet. If on purpose, shut the host down.",
        )
    if kind is Kind.SERVING:
        return judge_serving(inquiry, content, name)
    return _judge_renewal(inquiry, name)


def _judge_renewal(inquiry: Inquiry, name: str) -> Finding:
    """Check as little as possible, so that a fault in an inventory cannot cost a working node its identity."""
    if inquiry.policy.require_machine:
        inquiry.require(inquiry.in_role(Role.MACHINE))
        inquiry.ran(Reason.NO_HOST)
        found = Hosts(inquiry).of_node(name)
        if not any(host.machines for host in found):
            report_no_host(inquiry, name, found)
    inquiry.evidence.append(Evidence(name, "the requester's own client certificate"))
    return Finding(Reason.NODE_RENEWED, f"Node {name} exists and renews its own client certificate")


def _conclude(inquiry: Inquiry, request: Request, kind: Kind, grounds: Finding | None) -> Decision:
    findings = _ranked(inquiry.findings)
    if grounds and not findings and not inquiry.needs:
        verdict, lead = Verdict.APPROVE, grounds
    else:
        lead = findings[0] if findings else _STILL_FETCHING
        verdict = _refusal(inquiry, request, lead.reason)
    final = verdict is Verdict.APPROVE or lead.reason in DENY_REASONS
    return Decision(
        verdict=verdict,
        kind=kind,
        reason=lead.reason,
        message=lead.message,
        hint=lead.hint,
        findings=findings,
        evidence=tuple(dict.fromkeys(inquiry.evidence)),
        hosts=inquiry.hosts,
        needs=() if final else tuple(inquiry.needs),
        polls=() if final and lead.reason is not Reason.LOCALHOST else tuple(sorted(inquiry.polls)),
        keys=tuple(inquiry.keys),
        recheck_at=None if final or inquiry.recheck_at == TIMELESS else inquiry.recheck_at,
        admission=inquiry.admission,
        checked=tuple(inquiry.checked),
    )


def _refusal(inquiry: Inquiry, request: Request, reason: Reason) -> Verdict:
    if not inquiry.policy.deny:
        return Verdict.WAIT
    if reason in DENY_REASONS:
        return Verdict.DENY
    if request.is_reused or request.hypothetical:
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
