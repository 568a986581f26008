"""Remember the Nodes that were deleted, and what has become of each since.

A deleted node's certificate can make its Node again. This is kept in memory only: a stored list of refused names
would keep out a new computer that gets an old name while we are down.
"""

from collections.abc import Iterable, Mapping
from dataclasses import replace

from approver.model.inventory import Deletion

_REMEMBERED = 10_000


class DeletedNodes:
    def __init__(self) -> None:
        self._deletions: dict[str, Deletion] = {}
        self._back_since: dict[str, float] = {}
        self._lost_host: set[str] = set()

    def deletion(self, name: str) -> Deletion | None:
        return self._deletions.get(name)

    @property
    def back_since(self) -> Mapping[str, float]:
        return self._back_since

    def went_with_its_host(self, name: str) -> bool:
        return name in self._lost_host and self.is_unreplaced(name)

    def is_unreplaced(self, name: str) -> bool:
        """Say whether this Node was deleted, and no new computer has got its name since."""
        return name in self._deletions and not self._deletions[name].is_replaced

    def note_node_deleted(self, name: str, now: float, last_join: float | None) -> None:
        self._deletions.pop(name, None)  # It is added again at the end, as the oldest are dropped first.
        self._deletions[name] = Deletion(now, last_join or 0)
        self._back_since.pop(name, None)
        if len(self._deletions) > _REMEMBERED:
            self._note_replaced(oldest := next(iter(self._deletions)))
            del self._deletions[oldest]

    def note_node_added(self, name: str, now: float) -> None:
        if self.is_unreplaced(name):
            self._back_since.setdefault(name, now)

    def note_join(self, name: str, approved_at: float) -> None:
        # Every new list of the requests shows the old node's own join again, and that is no new computer.
        if name in self._deletions and approved_at > self._deletions[name].last_join:
            self._note_replaced(name)

    def note_hosts(self, lost: Iterable[str], found: Iterable[str]) -> None:
        """Take the node names that a host's record has lost, and those that it has gained."""
        self._lost_host.update(lost)
        for name in self._lost_host.intersection(found):
            self._note_replaced(name)

    def _note_replaced(self, name: str) -> None:
        if name in self._deletions:
            self._deletions[name] = replace(self._deletions[name], is_replaced=True)
        self._back_since.pop(name, None)
        self._lost_host.discard(name)
