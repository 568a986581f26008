"""Count the Nodes whose next serving request would fail, a few at a time when there is nothing else to do."""

from approver.clock import Clock
from approver.log import log
from approver.model.inventory import Node
from approver.policy.facts import Overview
from approver.settings.schema import Settings
from approver.telling.review.risk import risk_to, with_a_kubelet_that_answers
from approver.telling.trial import Trial

_SLICE = 5
_REST_FACTOR = 50
"""Rest this many times as long as a pass took, so that a changing cluster costs a fiftieth of a core."""


class RiskForecast:
    """Judges every Ready Node's next request again, whenever the index has changed."""

    def __init__(self, facts: Overview, settings: Settings, clock: Clock) -> None:
        self._clock = clock
        self.at_risk = 0
        self._facts = facts
        self._settings = settings
        self._surveyed = -1
        self._rest_until = 0.0
        self._left: list[Node] = []
        self._found = 0
        self._spent = 0.0
        self._has_failed = False

    @property
    def is_due(self) -> bool:
        return bool(self._left) or (
            self._surveyed != self._facts.generation and self._clock.elapsed() >= self._rest_until
        )

    def step(self, now: float) -> None:
        started = self._clock.elapsed()
        if not self._left:
            self._surveyed, self._found, self._spent = self._facts.generation, 0, 0
            self._left = self._facts.nodes()
        self._found += sum(self._is_at_risk(node, now) for node in self._left[-_SLICE:])
        del self._left[-_SLICE:]
        self._spent += self._clock.elapsed() - started
        if not self._left:
            self.at_risk = self._found
            self._rest_until = self._clock.elapsed() + self._spent * _REST_FACTOR

    def _is_at_risk(self, node: Node, now: float) -> bool:
        try:
            cluster = with_a_kubelet_that_answers(node, Trial(self._facts, self._settings, now))
            return node.ready and risk_to(node, cluster) is not None
        except Exception:  # noqa: BLE001 - its real request would meet the same fault, and wait
            if not self._has_failed:
                log.exception("cannot judge this node's next request, so it counts as at risk", node=node.name)
            self._has_failed = True
            return True
