"""Remember the Nodes that were deleted and have not joined again, and whether their host went too.

A deleted node's certificate can make its Node again. This is kept in memory only: a stored list of refused names
would keep out a new computer that gets an old name while we are down.
"""

from collections.abc import Iterable

_REMEMBERED = 10_000


class Returns:
    def __init__(self) -> None:
        self.back_since: dict[str, float] = {}
        """The deleted Nodes that exist again, until they are reported."""
        self.deleted: dict[str, float] = {}
        """Each deleted Node, with the time of its last join before that."""
        self._lost_host: set[str] = set()

    def went_with_its_host(self, name: str) -> bool:
        return name in self.deleted and name in self._lost_host

    def note_node_deleted(self, name: str, last_join: float | None) -> None:
        self.deleted[name] = last_join or 0
        self.back_since.pop(name, None)
        if len(self.deleted) > _REMEMBERED:
            self.forget(next(iter(self.deleted)))

    def note_node_added(self, name: str, now: float) -> None:
        if name in self.deleted:
            self.back_since[name] = now

    def note_join(self, name: str, when: float) -> None:
        if when > self.deleted.get(name, when):
            self.forget(name)

    def note_hosts(self, lost: Iterable[str], found: Iterable[str]) -> None:
        self._lost_host.update(lost)
        self._lost_host.difference_update(found)

    def forget(self, name: str) -> None:
        self.deleted.pop(name, None)
        self.back_since.pop(name, None)
        self._lost_host.discard(name)
