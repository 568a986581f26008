"""A command runs on the operator's computer, which may not reach a kubelet that the daemon reaches."""

from approver.model.decision import Decision, Reason
from approver.model.evidence import Handshake, Inconclusive
from approver.policy.facts import Facts

_UNPROVED = (Reason.NO_HOST, Reason.UNKNOWN_ADDRESS)


def is_unchecked(decision: Decision, facts: Facts) -> bool:
    """Say whether a request only lacks a proof, and the handshake that might give it could not be tried from here."""
    answers = (facts.answer(key) for key in decision.keys if isinstance(key, Handshake))
    was_not_tried = any(answer and isinstance(answer.result, Inconclusive) for answer in answers)
    return was_not_tried and bool(decision.findings) and all(f.reason in _UNPROVED for f in decision.findings)
