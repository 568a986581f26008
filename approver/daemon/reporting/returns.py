"""Warn of a deleted Node that comes back with no new bootstrap: its old certificate made it again.

Operators do that on purpose, by deleting a Node and restarting its kubelet, so it raises no alert.
"""

from approver.daemon.reporting.logs import log
from approver.engine.index import Index
from approver.model.text import cluster_flag, shell_word

_REMEMBERED = 10_000
_GRACE_SECONDS = 2
"""The watch of Nodes can be ahead of the one that shows the approved bootstrap."""


class Returns:
    def __init__(self, index: Index, cluster: str | None) -> None:
        self._index = index
        self._flags = cluster_flag(cluster)
        self._gone: dict[str, float | None] = {}
        """Each deleted Node, with the time of the last bootstrap before that."""
        self._back: dict[str, float] = {}

    def note_deleted(self, name: str) -> None:
        self._gone[name] = self._index.claimed_at(name)
        self._back.pop(name, None)
        if len(self._gone) > _REMEMBERED:
            del self._gone[next(iter(self._gone))]

    def note_added(self, name: str, now: float) -> None:
        if name in self._gone:
            self._back[name] = now

    def report(self, now: float) -> None:
        for name in [name for name, since in self._back.items() if now >= since + _GRACE_SECONDS]:
            del self._back[name]
            if self._index.claimed_at(name) in (None, self._gone.pop(name, None)):
                hint = f"If that was not meant, run: csr-approver revoke {self._flags}{shell_word(name)}"
                log.warning("a deleted Node came back with no new bootstrap", node=name, hint=hint)
