"""The rules' one entry point: a verdict and, for a request that waits, what would end the wait."""

from dataclasses import replace

from approver.model.decision import Decision
from approver.model.request import Request
from approver.policy.facts import Facts
from approver.policy.inquiry import Inquiry
from approver.policy.rules import hints
from approver.policy.verdict import judge
from approver.sections.rules import Rules
from approver.telling.advice.fixes import with_fix, with_hints
from approver.telling.forecast import is_left_over


def decide(request: Request, facts: Facts, settings: Rules, now: float) -> Decision:
    decision = judge(request, facts, settings, now)
    if decision.hold and is_left_over(Inquiry(facts, settings, now), request):
        hint = f"Nothing to do: this is a leftover from before Node {request.node} joined, and will be cleaned up."
        return with_hints(decision, lambda _: hint)
    decision = with_fix(decision, request, facts, settings, now)
    if not (decision.hold and decision.findings):
        return decision
    lead = replace(decision.findings[0], hint=f"{decision.hint} {hints.held(request, decision.hold)}")
    return replace(decision.led_by(lead), findings=(lead, *decision.findings[1:]))
