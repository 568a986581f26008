"""Measure how long this process has observed no renewal of a node's Lease."""

from dataclasses import replace
from typing import NamedTuple

from approver.model.evidence import NodeStatus, Result
from approver.policy.rules.joining import LEASE_POLL_SECONDS

_LONGEST_GAP = 2 * LEASE_POLL_SECONDS


class _Sighting(NamedTuple):
    """A node's Lease and heartbeat times, and when we first and last read these same values."""

    signs: tuple[object, ...]
    first: float
    last: float


class Silences:
    """Counts how long each node has been silent. The count starts again after a gap in our reads or an API outage."""

    def __init__(self) -> None:
        self._sightings: dict[str, _Sighting] = {}

    def observe(self, node: str, result: Result, clock: float) -> Result:
        """Return the result with `unchanged_for` filled in. `clock` is monotonic."""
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
