"""Run the rules over the index: once for the daemon, or to the end for a command."""

from collections.abc import Callable, Iterable

from approver.engine.index import Index
from approver.model import keys
from approver.model.decision import Decision, Judgement, Verdict
from approver.model.evidence import Answer, Question, Result
from approver.model.request import Kind, Request, State, precedence
from approver.settings.schema import Settings
from approver.telling.advice.decision import decide

Answerer = Callable[[set[Question]], dict[Question, Result]]


def admits(decision: Decision) -> bool:
    return decision.verdict is Verdict.APPROVE and decision.kind is Kind.BOOTSTRAP


def settle(
    requests: Iterable[Request], index: Index, settings: Settings, now: float, answerer: Answerer
) -> list[Judgement]:
    """Judge newest first, fetching what is needed and judging again until nothing is."""
    ordered = sorted(requests, key=precedence)
    decisions: dict[str, Decision] = {}
    while True:
        claims = []
        for request in ordered:
            before = decisions.get(request.name)
            # A join depends on which hosts earlier joins have claimed, so it is judged again in every round.
            if before is None or before.needs or any(map(keys.is_claim, before.keys)):
                decisions[request.name] = decide(request, index, settings, now)
            if request.node and request.state is State.PENDING and admits(decisions[request.name]):
                index.claim(request.node, request.name, now)
                claims.append((request.node, request.name))
        for node, name in claims:
            index.release(node, name)
        needs = (need for decision in decisions.values() for need in decision.needs)
        questions = {need for need in needs if isinstance(need, Question) and need not in index.answers}
        if not questions:
            return [Judgement(request, decisions[request.name]) for request in ordered]
        index.answers |= {question: Answer(result) for question, result in answerer(questions).items()}
