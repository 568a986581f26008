"""How is this node doing, why, and what is the next step? `explain`, `doctor` and the gauges all ask here."""

from collections.abc import Sequence

from approver.model import keys
from approver.model.decision import Decision, Verdict
from approver.model.evidence import Certificate, Handshake, NoCertificateYet, Result, Untrusted
from approver.model.inventory import KubeletCA, Node
from approver.model.names import matches
from approver.model.request import CLEAN_UP_SECONDS, SERVING_SIGNER, Request, State
from approver.model.text import printable, shell_word, show
from approver.model.times import format_age
from approver.policy.facts import Facts
from approver.policy.rules import hints
from approver.policy.rules.kubelet import kubelet_address
from approver.telling.advice.decision import decide
from approver.telling.forecast import is_given_up, next_request
from approver.telling.review.conditions import Condition, Diagnosis
from approver.telling.review.history import UNKNOWN_KIND, History, order_of
from approver.telling.review.no_node import without_a_node
from approver.telling.review.risk import if_filed_at_all, risk_to, with_a_kubelet_that_answers
from approver.telling.review.settled import TOO_LATE, review_in_hindsight, signing_fault
from approver.telling.review.stuck import Waiting, stuck_nodes
from approver.telling.review.unchecked import is_unchecked
from approver.telling.trial import Trial

_SECONDS_TO_ASK = 120
_SECONDS_TO_DECIDE = 30
_WAITS_FOR_NOTHING = "waits for nothing"
_HAS_NOT_ASKED = "has not asked for a serving certificate"
_TURN_IT_ON = "serverTLSBootstrap: true on its kubelet, and restart that"


def diagnose(name: str, requests: Sequence[Request], decisions: dict[str, Decision], cluster: Trial) -> Diagnosis:
    """`requests` are all of this node's. `decisions` has today's verdict on those that are open, by their name."""
    if revocation := cluster.inquiry.revocation(name):
        cause, step = hints.revoked(revocation, cluster.settings.workload_cluster)
        return Diagnosis(name, Condition.REVOKED, "is revoked, and gets no certificate", cause, step)
    requests, node = sorted(requests, key=order_of), cluster.inquiry.node(name)
    # A request that is older than the Node is from before the node got in, perhaps from under another name.
    recent = [request for request in requests if node is None or request.created >= node.created]
    current = _current(recent, cluster)
    found = (
        _stuck(name, recent, decisions, cluster)
        or _unsigned(name, current, cluster)
        or _flagged(name, requests, cluster)
    )
    if node is None:
        return found or without_a_node(name, requests, decisions, cluster)
    return found or _silent(node, cluster) or _unsettled(name, current) or _outlook(node, recent, cluster)


def _outlook(node: Node, requests: list[Request], cluster: Trial) -> Diagnosis:
    """Nothing is wrong with its requests so far. Only this calls a node fine."""
    name, question = node.name, look_at_its_kubelet(node, cluster.facts)
    shown = answer.result if question and (answer := cluster.facts.answer(question)) else None
    is_ignored = matches(name, cluster.settings.policy.ignore_nodes)
    has_asked = any(request.signer == SERVING_SIGNER for request in requests)
    if isinstance(shown, Untrusted) and shown.is_self_signed and not (is_ignored or has_asked):
        cause = "Its kubelet shows a self-signed certificate, as kubelets do by default"
        return Diagnosis(name, Condition.NOT_ASKING, _HAS_NOT_ASKED, cause, f"Set {_TURN_IT_ON}.")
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
    if has_asked:
        return Diagnosis(name, Condition.FINE, _WAITS_FOR_NOTHING, caveat, "")
    return _with_no_serving_request(node, shown, caveat, cluster.inquiry.server_now - node.created)


def _with_no_serving_request(node: Node, shown: Result | None, caveat: str, age: float) -> Diagnosis:
    """`shown` is its kubelet's answer to a handshake, if one was made."""
    name = node.name
    if age < _SECONDS_TO_ASK or isinstance(shown, Certificate):
        return Diagnosis(name, Condition.FINE, _WAITS_FOR_NOTHING, caveat, "")
    if isinstance(shown, NoCertificateYet):
        cause, step = "Its kubelet shows none, and has filed no request within the hour", "Look at its kubelet's log."
        return Diagnosis(name, Condition.UNKNOWN, "has no serving certificate", cause, step)
    if age < CLEAN_UP_SECONDS:
        cause = f"It joined {format_age(age)} ago, and has filed none"
        return Diagnosis(name, Condition.NOT_ASKING, _HAS_NOT_ASKED, cause, f"Set {_TURN_IT_ON}.")
    cause = "Kubernetes keeps requests for an hour, so it has a serving certificate already, or else never asks"
    step = f"`csr-approver certificates --node {shell_word(name)}` tells which. If it is SelfSigned, set {_TURN_IT_ON}."
    return Diagnosis(name, Condition.FINE, _WAITS_FOR_NOTHING, cause, step)


def look_at_its_kubelet(node: Node, facts: Facts) -> Handshake | None:
    """Return the question whose answer shows the certificate that a node serves now."""
    address = kubelet_address(node)
    ca = next((bundle.pem for bundle in facts.items(keys.KUBELET_CA) if isinstance(bundle, KubeletCA)), "")
    return None if isinstance(address, str) else Handshake(*address, ca)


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
    if decision.verdict is Verdict.APPROVE and decision.findings:
        cause = f"Its request {show(newest.name)} would pass with the settings that you gave"
    elif decision.verdict is Verdict.APPROVE and newest.state is State.PENDING:
        is_new = cluster.inquiry.server_now - newest.created < _SECONDS_TO_DECIDE
        outlook = (
            "passes every check, and is yet to be approved"
            if is_new
            else "looks good from here, but the daemon has neither approved it nor said why"
        )
        cause = f"Its request {show(newest.name)} {outlook}"
        step = "If that lasts, run `csr-approver doctor` to see whether the daemon runs and may approve."
    elif decision.verdict is Verdict.APPROVE:
        cause = f"Its request {show(newest.name)} was denied ({printable(newest.settled_message)}), and would pass now"
        step = "Its kubelet asks again within a minute. If that is denied too, another approver is at work."
    head_start = f", head start: {decision.head_start.state}" if decision.head_start else ""
    return Diagnosis(name, Condition.STUCK, f"{summary} ({stuck.reason}{head_start})", cause, step)


def _current(requests: list[Request], cluster: Trial) -> list[Request]:
    """Return the newest request for each signer, leaving out those that the kubelet has moved on from."""
    given_up = {r.name for r in requests if r.state is not State.APPROVED and is_given_up(cluster.inquiry, r)}
    return list({r.signer: r for r in requests if r.name not in given_up}.values())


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
