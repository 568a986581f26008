"""What our verdict would have been on a request that someone else has settled."""

from dataclasses import replace

from approver.engine.index import Index
from approver.model.decision import Decision, Finding, Reason, Verdict
from approver.model.request import Kind, Request, State
from approver.model.text import show
from approver.policy import decide
from approver.settings import Settings

_OWN_NODE = (Reason.NODE_EXISTS, Reason.HOST_TAKEN)


def judge_in_hindsight(request: Request, index: Index, settings: Settings, now: float) -> Decision:
    if request.poses_as:
        return bypass(request)
    decision = decide(replace(request, state=State.PENDING), index, settings, now)
    if decision.admission and decision.needs:
        # Only our last fresh reads were missing.
        return _led_by(decision, Verdict.APPROVE, decision.admission)
    node = index.node(request.node or "")
    if decision.kind is Kind.BOOTSTRAP and decision.reason in _OWN_NODE and node and node.created >= request.settled_at:
        # This very approval let the Node appear, so the Node is no reason against it.
        if others := [finding for finding in decision.findings if finding.reason not in _OWN_NODE]:
            return _led_by(decision, Verdict.WAIT, others[0])
        return _led_by(decision, Verdict.APPROVE, Finding(Reason.HOST_VERIFIED, f"{node.name} joined after it"))
    return decision


def bypass(request: Request) -> Decision:
    """Describe a node's identity that came from a signer for which neither we nor the guard decide."""
    finding = Finding(
        Reason.OTHER_SIGNER,
        f"It gives the identity of node {show(request.poses_as)} through the signer {request.signer}",
        "No kubelet asks there. Run `csr-approver doctor` to see who may approve for that signer.",
    )
    return Decision(Verdict.DENY, None, finding.reason, finding.message, finding.hint, (finding,))


def _led_by(decision: Decision, verdict: Verdict, finding: Finding) -> Decision:
    return replace(decision, verdict=verdict, reason=finding.reason, message=finding.message, hint=finding.hint)
