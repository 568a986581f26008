"""How long we have ourselves seen a node's Lease stand still, without a break."""

from dataclasses import replace
from typing import NamedTuple

from approver.model.evidence import NodeStatus, Result
from approver.policy.bootstrap import LEASE_POLL_SECONDS

_LONGEST_GAP = 2 * LEASE_POLL_SECONDS


class _Sighting(NamedTuple):
    """The signs of life that were read, and when they were first and last the same."""

    signs: tuple[object, ...]
    first: float
    last: float


class Silences:
    """Times how long readings of each node stay the same. A gap or an outage starts the count again."""

    def __init__(self) -> None:
        self._sightings: dict[str, _Sighting] = {}

    def observe(self, node: str, result: Result, clock: float) -> Result:
        """Add to a reading how long it has been the same. `clock` is monotonic."""
        before = self._sightings.pop(node, None)
        if not isinstance(result, NodeStatus):
            return result
        signs = (result.lease_renewed, result.node and (result.node.ready, result.node.heartbeat))
        first = before.first if before and before.signs == signs and clock - before.last <= _LONGEST_GAP else clock
        self._sightings[node] = _Sighting(signs, first, clock)
        return replace(result, unchanged_for=clock - first)

    def interrupt(self) -> None:
        self._sightings.clear()

    def forget(self, clock: float) -> None:
        self._sightings = {node: seen for node, seen in self._sightings.items() if clock - seen.last <= _LONGEST_GAP}
