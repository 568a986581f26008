"""How is this node doing, why, and what is the next step? `explain`, `doctor` and the gauges all ask here."""

from collections.abc import Sequence
from enum import StrEnum
from typing import NamedTuple

from approver.model.decision import Decision, Verdict
from approver.model.inventory import Node
from approver.model.request import CLEAN_UP_SECONDS, SERVING_SIGNER, Kind, Request, State
from approver.model.text import listing, printable, shell_word, show
from approver.model.times import format_age
from approver.policy.rules import hints
from approver.policy.rules.screening import classify
from approver.telling.advice.decision import decide
from approver.telling.forecast import is_given_up, is_left_over, next_request
from approver.telling.review.history import UNKNOWN_KIND, History, order_of
from approver.telling.review.risk import if_filed_at_all, risk_to, with_a_kubelet_that_answers
from approver.telling.review.settled import TOO_LATE, review_in_hindsight, signing_fault
from approver.telling.review.stuck import Waiting, stuck_nodes
from approver.telling.review.unchecked import is_unchecked
from approver.telling.trial import Trial

_SECONDS_TO_ASK = 120
_TURN_IT_ON = "serverTLSBootstrap: true on its kubelet, and restart that"


class Condition(StrEnum):
    """How a node is doing, from worst to best."""

    STUCK = "stuck"
    UNSIGNED = "unsigned"
    SILENT = "silent"
    NOT_REGISTERED = "notRegistered"
    AT_RISK = "atRisk"
    NOT_ASKING = "notAsking"
    UNKNOWN = "unknown"
    REVOKED = "revoked"
    FINE = "fine"


class Diagnosis(NamedTuple):
    node: str
    condition: Condition
    summary: str
    cause: str
    next_step: str
    is_flagged: bool = False
    """It has a certificate that we would have refused."""
    is_unchecked: bool = False
    """It has a pending request that only a handshake can judge, and none can be made from here."""


def diagnose(name: str, requests: Sequence[Request], decisions: dict[str, Decision], cluster: Trial) -> Diagnosis:
    """`requests` are all of this node's. `decisions` has today's verdict on those that are open, by their name."""
    if revocation := cluster.inquiry.revocation(name):
        cause, step = hints.revoked(revocation, cluster.settings.workload_cluster)
        return Diagnosis(name, Condition.REVOKED, "is revoked, and gets no certificate", cause, step)
    requests, node = sorted(requests, key=order_of), cluster.inquiry.node(name)
    current = _current(requests, cluster)
    found = (
        _stuck(name, requests, decisions, cluster)
        or _unsigned(name, current, cluster)
        or _flagged(name, requests, cluster)
    )
    if node is None:
        return found or _without_a_node(name, current, cluster)
    return found or _silent(node, cluster) or _unsettled(name, current) or _outlook(node, requests, cluster)


def _outlook(node: Node, requests: list[Request], cluster: Trial) -> Diagnosis:
    """Nothing is wrong with its requests so far. Only this calls a node fine."""
    name = node.name
    upcoming = next_request(node, cluster.now)
    decision, caveat = cluster.judge(upcoming), ""
    if is_unchecked(decision, cluster.facts):
        caveat = "Its kubelet cannot be asked from here, so the handshake for its next certificate was not tried"
        cluster = with_a_kubelet_that_answers(node, cluster)
    if risk_to(node, cluster):
        refusal = if_filed_at_all(upcoming, decide(upcoming, cluster.facts, cluster.settings, cluster.now))
        summary = f"would not get its next serving certificate ({refusal.reason})"
        return Diagnosis(name, Condition.AT_RISK, summary, refusal.message, refusal.hint)
    if not node.ready:
        cause = "Its kubelet reports that, and none of its requests is open"
        return Diagnosis(
            name, Condition.UNKNOWN, "is not Ready", cause, f"Run `kubectl describe node {shell_word(name)}`."
        )
    if decision.verdict is Verdict.IGNORE:
        return Diagnosis(name, Condition.FINE, "is left alone", decision.message, "")
    summary, age = "waits for nothing", cluster.inquiry.server_now - node.created
    if age < _SECONDS_TO_ASK or any(request.signer == SERVING_SIGNER for request in requests):
        return Diagnosis(name, Condition.FINE, summary, caveat, "")
    if age < CLEAN_UP_SECONDS:
        summary, cause = (
            "has not asked for a serving certificate",
            f"It joined {format_age(age)} ago, and has filed none",
        )
        return Diagnosis(name, Condition.NOT_ASKING, summary, cause, f"Set {_TURN_IT_ON}.")
    cause = "Kubernetes keeps requests for an hour, so it has a serving certificate already, or else never asks"
    step = f"`csr-approver certificates --node {shell_word(name)}` tells which. If it is SelfSigned, set {_TURN_IT_ON}."
    return Diagnosis(name, Condition.FINE, summary, cause, step)


def _stuck(name: str, requests: list[Request], decisions: dict[str, Decision], cluster: Trial) -> Diagnosis | None:
    history, judged = History(cluster.settings), [request for request in requests if request.name in decisions]
    for request in (request for request in requests if request.state is not State.PENDING):
        history.note(request)
    waiting = [Waiting(r, decisions[r.name].reason) for r in judged if r.state is State.PENDING]
    if not (stuck := min(stuck_nodes(waiting, history, cluster.inquiry), default=None)):
        return None
    age = format_age(cluster.inquiry.server_now - stuck.since)
    wanted = "a certificate" if stuck.kind == UNKNOWN_KIND else f"its {stuck.kind} certificate"
    summary = f"is stuck: it has been asking for {wanted} for {age}"
    newest = [request for request in judged if history.key_of(request) == (name, stuck.kind)][-1]
    decision = decisions[newest.name]
    cause, step = decision.message, decision.hint
    if is_unchecked(decision, cluster.facts):
        summary = f"has been asking for its serving certificate for {age}, which cannot be judged from here"
        return Diagnosis(name, Condition.UNKNOWN, summary, cause, step, is_unchecked=True)
    if decision.verdict is Verdict.APPROVE and newest.state is State.PENDING:
        cause = f"Its request {show(newest.name)} passes every check, and is yet to be approved"
        step = "If that lasts, run `csr-approver doctor` to see whether the daemon runs and may approve."
    elif decision.verdict is Verdict.APPROVE:
        cause = f"Its request {show(newest.name)} was denied ({printable(newest.settled_message)}), and would pass now"
        step = "Its kubelet asks again within a minute. If that is denied too, another approver is at work."
    head_start = f", head start: {decision.head_start.state}" if decision.head_start else ""
    return Diagnosis(name, Condition.STUCK, f"{summary} ({stuck.reason}{head_start})", cause, step)


def _current(requests: list[Request], cluster: Trial) -> list[Request]:
    """Return the newest request for each signer, leaving out those that the kubelet has moved on from."""
    inquiry = cluster.inquiry
    stale = {
        r.name
        for r in requests
        if r.state is not State.APPROVED and (is_given_up(inquiry, r) or is_left_over(inquiry, r))
    }
    return list({request.signer: request for request in requests if request.name not in stale}.values())


def _unsigned(name: str, current: list[Request], cluster: Trial) -> Diagnosis | None:
    faults = filter(None, (signing_fault(request, cluster.inquiry.server_now) for request in current))
    return next(
        (Diagnosis(name, Condition.UNSIGNED, "did not get the certificate that it asked for", *f) for f in faults), None
    )


def _flagged(name: str, requests: list[Request], cluster: Trial) -> Diagnosis | None:
    for request in (request for request in requests if request.state is State.APPROVED):
        if (found := review_in_hindsight(request, cluster)).is_flagged:
            summary = f"has a certificate that we would have refused ({show(request.name)})"
            return Diagnosis(name, Condition.UNKNOWN, summary, found.decision.message, TOO_LATE, is_flagged=True)
    return None


def _without_a_node(name: str, current: list[Request], cluster: Trial) -> Diagnosis:
    step = "If it should run, look at its kubelet's log. If it was retired, there is nothing to do."
    # A kubelet asks for a serving certificate only once it has a Node. So that one was deleted, as autoscalers do.
    has_had_a_node = any(request.signer == SERVING_SIGNER for request in current)
    for request in () if has_had_a_node else current:
        age = cluster.inquiry.server_now - request.settled_at
        if request.signed and classify(request, cluster.settings) is Kind.BOOTSTRAP and age > _SECONDS_TO_ASK:
            cause = f"Its join {show(request.name)} was signed {format_age(age)} ago"
            return Diagnosis(name, Condition.NOT_REGISTERED, "was let in, and has no Node", cause, step)
    cause = listing(f"{show(request.name)} is {request.state}" for request in current)
    return Diagnosis(name, Condition.UNKNOWN, "has no Node", f"Its requests: {cause}", step)


def _silent(node: Node, cluster: Trial) -> Diagnosis | None:
    if node.silent_since is None:
        return None
    summary = f"has been silent for {format_age(cluster.inquiry.server_now - node.silent_since)}"
    cause = "It is off, cannot reach the API server, or was locked out when its client certificate expired"
    step = "Look at the computer and its kubelet's log. After an expired certificate, it needs a bootstrap token."
    return Diagnosis(node.name, Condition.SILENT, summary, cause, step)


def _unsettled(name: str, current: list[Request]) -> Diagnosis | None:
    for request in (request for request in current if not request.signed):
        state = "not signed yet" if request.state is State.APPROVED else request.state
        step = f"Run `csr-approver explain {shell_word(request.name)}`, and look at its kubelet's log."
        return Diagnosis(
            name, Condition.UNKNOWN, "has a request that got no certificate", f"{show(request.name)} is {state}", step
        )
    return None
