"""Add to a verdict what would end the wait. The verdict itself, and what is written, stay as the rules gave them."""

from dataclasses import replace

from approver.model.decision import Decision
from approver.model.request import Request
from approver.model.text import shell_word
from approver.policy.facts import Facts
from approver.policy.inquiry import Inquiry
from approver.policy.verdict import judge
from approver.sections.rules import Rules
from approver.telling.advice.fixes import with_fix, with_hints
from approver.telling.forecast import is_left_over


def decide(request: Request, facts: Facts, settings: Rules, now: float) -> Decision:
    return advised(judge(request, facts, settings, now), request, facts, settings, now)


def advised(decision: Decision, request: Request, facts: Facts, settings: Rules, now: float) -> Decision:
    if decision.hold and is_left_over(Inquiry(facts, settings, now), request):
        hint = f"Nothing to do: this is a leftover from before Node {request.node} joined, and will be cleaned up."
        return with_hints(decision, lambda _: hint)
    decision = with_fix(decision, request, facts, settings, now)
    if not (decision.hold and decision.findings):
        return decision
    held = (
        f"Meanwhile the join is held for {decision.hold}, so the head start keeps kube-controller-manager from "
        f"approving it. An administrator can override that: `kubectl certificate approve {shell_word(request.name)}`."
    )
    lead = replace(decision.findings[0], hint=f"{decision.hint} {held}")
    return replace(decision.led_by(lead), findings=(lead, *decision.findings[1:]))
