"""Which waiting requests a change could help. A request is judged again only when something that it read changes."""

from array import array
from collections import Counter
from collections.abc import Iterable
from dataclasses import replace

from approver.model.decision import Decision, Key, Reason

_MOST_EXACT_KEYS = 100


class Wakeups:
    """Requests, by name, under the index keys that their last decision consulted.

    A request may have a thousand SANs. Such a one keeps only hashes of its keys, which are looked through in batches.
    """

    def __init__(self) -> None:
        self.polls: Counter[str] = Counter()
        """How many waiting requests each swept source could help."""
        self._waiters: dict[Key, set[str]] = {}
        self._hashed: dict[str, array[int]] = {}
        self._touched: set[int] = set()

    def watch(self, name: str, decision: Decision) -> Decision:
        """Return the decision as it should be kept, and later given to `forget`."""
        if len(decision.keys) > _MOST_EXACT_KEYS:
            self._hashed[name] = array("q", map(hash, decision.keys))
            needs = tuple(key for key in decision.keys if not isinstance(key, str))
            decision = replace(decision, keys=needs, findings=decision.findings[:1], evidence=(), fix=None)
        for key in decision.keys:
            self._waiters.setdefault(key, set()).add(name)
        self.polls.update(_polls(decision))
        return decision

    def forget(self, name: str, decision: Decision) -> None:
        self._hashed.pop(name, None)
        for key in decision.keys:
            self._waiters[key].discard(name)
            if not self._waiters[key]:
                del self._waiters[key]
        self.polls.subtract(_polls(decision))

    def is_awaited(self, key: Key) -> bool:
        return key in self._waiters

    def woken_by(self, keys: Iterable[Key]) -> list[str]:
        names: list[str] = []
        for key in keys:
            names += self._waiters.get(key, ())
            if self._hashed and isinstance(key, str):
                self._touched.add(hash(key))
        return names

    def woken_in_batch(self) -> list[str]:
        touched, self._touched = self._touched, set()
        return [name for name, hashes in self._hashed.items() if touched and not touched.isdisjoint(hashes)]


def _polls(decision: Decision) -> tuple[str, ...]:
    # A request named localhost wants one sweep for its hint, but no sweep could approve it.
    return () if decision.reason is Reason.LOCALHOST else decision.polls
