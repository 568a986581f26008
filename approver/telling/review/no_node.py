"""A name that has requests and no Node. Only those requests show whether it is trying to get in, or has left."""

from approver.model.decision import Decision, Verdict
from approver.model.request import Request, State
from approver.model.text import listing, show
from approver.model.times import format_age
from approver.telling.review.conditions import Condition, Diagnosis
from approver.telling.trial import Trial

_SECONDS_TO_REGISTER = 120
_WHY_NOT = "Look in its kubelet's log for why it does not register"


def without_a_node(name: str, requests: list[Request], decisions: dict[str, Decision], cluster: Trial) -> Diagnosis:
    """`requests` are oldest first."""
    # A kubelet renews, or asks for a serving certificate, once it has a Node. So only the joins since then still count.
    as_a_node = [request for request in requests if not request.is_join]
    joins = [r for r in requests if r.is_join and not (as_a_node and r.created <= as_a_node[-1].created)]
    now = cluster.inquiry.server_now
    if joins and joins[-1].state is State.PENDING:
        return _with_a_pending_join(name, joins[-1], decisions[joins[-1].name], now)
    if (signed := [join for join in joins if join.signed]) and (found := _let_in(name, signed, now)):
        return found
    newest = {request.signer: request for request in requests}.values()
    cause = f"Its requests: {listing(f'{show(request.name)} is {request.state}' for request in newest)}"
    if joins:
        return Diagnosis(name, Condition.UNKNOWN, "has no Node", cause, "If it should run, look at its kubelet's log.")
    step = (
        "If it was retired, there is nothing to do. If it should run, restart its kubelet, which makes the Node again."
    )
    if pending := [request for request in as_a_node if request.state is State.PENDING]:
        cause += f". It last asked {format_age(now - pending[-1].created)} ago, and a scale-down leaves such a request"
        step += " A newer request would show that its computer still runs."
    return Diagnosis(name, Condition.UNKNOWN, "has no Node", cause, step)


def _with_a_pending_join(name: str, join: Request, decision: Decision, now: float) -> Diagnosis:
    filed = f"{show(join.name)}, which it filed {format_age(now - join.created)} ago"
    if decision.verdict is Verdict.IGNORE:
        summary = f"has no Node, and csr-approver ignores its join {filed} ({decision.reason})"
        return Diagnosis(
            name, Condition.UNKNOWN, summary, decision.message, decision.hint or "Approve it by other means."
        )
    step = f"If it should run, look at its kubelet's log. {decision.hint}"
    return Diagnosis(
        name, Condition.UNKNOWN, f"has no Node, and its join {filed}, is still pending", decision.message, step
    )


def _let_in(name: str, signed: list[Request], now: float) -> Diagnosis | None:
    age = now - signed[-1].settled_at
    if len(signed) > 1:
        cause = f"The last was signed {format_age(age)} ago. A kubelet joins again only if it has lost its certificate"
        step = f"{_WHY_NOT}, and check whether its computer is rebuilt again and again, or several share this name."
        return Diagnosis(
            name, Condition.NOT_REGISTERED, f"was let in {len(signed)} times, and has no Node", cause, step
        )
    if age <= _SECONDS_TO_REGISTER:
        return None
    cause = f"Its join {show(signed[0].name)} was signed {format_age(age)} ago"
    return Diagnosis(name, Condition.NOT_REGISTERED, "was let in, and has no Node", cause, f"{_WHY_NOT}.")
