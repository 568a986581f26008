"""The rules' one entry point: a verdict and, for a request that waits, what would end the wait."""

from approver.model.decision import Decision
from approver.model.request import Request
from approver.policy.advice.fixes import with_fix
from approver.policy.facts import Facts
from approver.policy.verdict import judge
from approver.sections.rules import Rules


def decide(request: Request, facts: Facts, settings: Rules, now: float) -> Decision:
    return with_fix(judge(request, facts, settings, now), request, facts, settings, now)
