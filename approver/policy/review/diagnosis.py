"""How is this node doing, why, and what is the next step? `explain`, `doctor` and the gauges all ask here."""

from collections.abc import Sequence
from dataclasses import replace
from enum import StrEnum
from typing import NamedTuple

from approver.model.decision import Decision, Finding, Reason, Verdict
from approver.model.inventory import Node
from approver.model.request import SERVING_SIGNER, Request, State
from approver.model.text import shell_word, show
from approver.model.times import format_age
from approver.policy.advice import hints
from approver.policy.advice.trial import Trial
from approver.policy.decision import decide
from approver.policy.review.forecast import CLEAN_UP_SECONDS, next_request
from approver.policy.review.history import History, order_of, signing_overdue_at
from approver.policy.review.stuck import Departures, Waiting, stuck_nodes
from approver.sections.groups import group_of

_SECONDS_TO_ASK = 120
_TURN_IT_ON = "serverTLSBootstrap: true on its kubelet, and restart that"


class Condition(StrEnum):
    """How a node is doing, from worst to best."""

    STUCK = "stuck"
    UNSIGNED = "unsigned"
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


def if_filed_at_all(request: Request, decision: Decision) -> Decision:
    """Correct the verdict on a Node's next request, where its kubelet would file none."""
    if decision.verdict is not Verdict.APPROVE or (request.content and request.content.ips):
        return decision
    finding = Finding(
        Reason.UNKNOWN_ADDRESS,
        f"Node {request.name} lists no IP, so its kubelet will file no serving request",
        "Set the kubelet's --node-ip, or find out why the cloud provider has not given the Node its addresses.",
    )
    return replace(decision.led_by(finding), verdict=Verdict.WAIT, findings=(finding,))


def _would_fail(decision: Decision) -> bool:
    """Say whether a request would not be approved. One that only lacks evidence that is yet to be fetched passes."""
    return decision.verdict in (Verdict.WAIT, Verdict.DENY) and not decision.needs


def is_at_risk(node: Node, cluster: Trial) -> bool:
    """Say whether a running node that we are meant to serve would fail its next renewal."""
    if not (node.ready and node.addresses) or cluster.inquiry.revocation(node.name):
        return False
    # No kubelet is dialled for a gauge. One that does not answer shows as stuck once it asks.
    upcoming = next_request(node, cluster.now)
    decision = cluster.with_kubelet_of(upcoming).judge(upcoming)
    is_served = decision.hosts or group_of(node.name, cluster.settings.node_groups)
    return _would_fail(decision) and bool(is_served or cluster.inquiry.verifies_by_handshake())


def diagnose(name: str, requests: Sequence[Request], decisions: dict[str, Decision], cluster: Trial) -> Diagnosis:
    """`requests` are all of this node's. `decisions` has today's verdict on those that are open, by their name."""
    if revocation := cluster.inquiry.revocation(name):
        cause, step = hints.revoked(revocation, cluster.settings.workload_cluster)
        return Diagnosis(name, Condition.REVOKED, "is revoked, and gets no certificate", cause, step)
    requests, node = sorted(requests, key=order_of), cluster.inquiry.node(name)
    found = _stuck(name, requests, decisions, cluster) or _unsigned(name, requests, cluster)
    if found or node is None:
        return found or Diagnosis(name, Condition.FINE, "has no Node, and no longer asks to join", "", "")
    upcoming = next_request(node, cluster.now)
    decision, caveat = decide(upcoming, cluster.facts, cluster.settings, cluster.now), ""
    if decision.is_unchecked:
        caveat = "Its kubelet cannot be asked from here, so the handshake for its next certificate was not tried"
        decision = decide(upcoming, cluster.with_kubelet_of(upcoming).facts, cluster.settings, cluster.now)
    decision = if_filed_at_all(upcoming, decision)
    if _would_fail(decision):
        summary = f"would not get its next serving certificate ({decision.reason})"
        return Diagnosis(name, Condition.AT_RISK, summary, decision.message, decision.hint)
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
    if not (stuck := min(stuck_nodes(waiting, history, Departures(started=0), cluster.inquiry), default=None)):
        return None
    age = format_age(cluster.inquiry.server_now - stuck.since)
    summary = f"is stuck: it has been asking for its {stuck.kind} certificate for {age}"
    newest = [request for request in judged if history.key_of(request) == (name, stuck.kind)][-1]
    decision = decisions[newest.name]
    cause, step = decision.message, decision.hint
    if decision.is_unchecked:
        summary = f"has been asking for its serving certificate for {age}, which cannot be judged from here"
        return Diagnosis(name, Condition.UNKNOWN, summary, cause, step)
    if decision.verdict is Verdict.APPROVE and newest.state is State.PENDING:
        cause = f"Its request {show(newest.name)} passes every check, and is yet to be approved"
        step = "If that lasts, run `csr-approver doctor` to see whether the daemon runs and may approve."
    elif decision.verdict is Verdict.APPROVE:
        cause = f"Its request {show(newest.name)} was denied as {show(newest.settled_reason)}, and would pass now"
        step = "Its kubelet asks again within a minute. If that is denied too, another approver is at work."
    return Diagnosis(name, Condition.STUCK, f"{summary} ({stuck.reason})", cause, step)


def _unsigned(name: str, requests: list[Request], cluster: Trial) -> Diagnosis | None:
    for request in {request.signer: request for request in requests}.values():
        if (overdue := signing_overdue_at(request)) is not None and overdue < cluster.inquiry.server_now:
            fate = "refused by the signer" if request.signer_failed else "never signed"
            cause = f"Its request {show(request.name)} was {fate}"
            step = "Check that kube-controller-manager runs, and its --cluster-signing-* flags."
            return Diagnosis(name, Condition.UNSIGNED, "was approved, and has no certificate", cause, step)
    return None
