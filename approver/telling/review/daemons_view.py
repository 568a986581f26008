"""A command judges a request again, with the operator's network and perhaps with other settings.

What happens to the node is what the daemon finds. So where the two differ, the daemon's last Event comes first.
"""

from dataclasses import replace

from approver.model.decision import Decision, Finding, Reason, Verdict
from approver.model.request import Request, State
from approver.policy.facts import Facts
from approver.telling.review.unchecked import is_unchecked

EVENT_AFTER = 10
"""The daemon posts an Event for a request that has waited for this many seconds."""


def may_have_an_event(request: Request, decision: Decision, now: float) -> bool:
    is_open = request.state is State.PENDING and decision.verdict in (Verdict.APPROVE, Verdict.WAIT)
    return is_open and now - request.created >= EVENT_AFTER


def with_the_daemons_view(decision: Decision, reason: str, message: str, facts: Facts, *, is_a_trial: bool) -> Decision:
    """`reason` and `message` are the Event's. In a trial of other settings, the verdict stays the one from here."""
    could_not_tell = is_unchecked(decision, facts)
    if reason not in set(Reason) or (reason == decision.reason and not could_not_tell):
        return decision
    reported = f"The daemon reports: {message.rstrip('.')}"
    if is_a_trial:
        hint = f"The daemon has its own settings and network, and has not approved it. {reported}."
        findings = (*decision.findings, Finding(Reason(reason), reported))
        return replace(decision, hint=f"{decision.hint} {hint}".strip(), findings=findings)
    from_here = "cannot be judged" if could_not_tell else f"gets {decision.verdict} ({decision.reason})"
    hint = f"Go by that. From here it {from_here}, but the daemon has its own network, rights and memory."
    finding = Finding(Reason(reason), reported, hint)
    fix = decision.fix if reason == decision.reason else None
    others = () if could_not_tell else decision.findings
    return replace(decision.led_by(finding), verdict=Verdict.WAIT, findings=(finding, *others), keys=(), fix=fix)
