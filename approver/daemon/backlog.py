"""The pending CSRs: which to judge next, and what would wake each of the others."""

import heapq
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from enum import IntEnum
from itertools import count

from approver.model.decision import Decision, Key, Reason
from approver.model.request import Request
from approver.model.times import TIMELESS


class Priority(IntEnum):
    ANSWERED = 0
    """Its evidence just came, and goes stale if it queues."""
    NORMAL = 1
    DENIAL = 2
    """Known to be a denial, which can wait for every approval."""


@dataclass(slots=True, eq=False)
class Entry:
    request: Request
    kept: str
    """What a write must send back."""
    seen: float
    decision: Decision | None = None
    shown: Decision | None = None
    """The decision that operators were last told of."""
    announced: Reason | None = None
    had_host: bool = False
    writing: bool = False
    sent: Decision | None = None
    """The last write whose fate is unknown."""
    settled_reason: str = ""
    failures: int = 0
    error: str = ""
    not_before: float = 0
    ticket: int = 0
    priority: Priority | None = None
    wake_at: float = TIMELESS


class Backlog:
    def __init__(self) -> None:
        self.entries: dict[str, Entry] = {}
        self.polls: Counter[str] = Counter()
        """How many waiting requests each cloud source could help."""
        self._waiters: dict[Key, set[Entry]] = {}
        # The heaps hold names, and keep superseded places until they are popped or compacted.
        self._queue: list[tuple[Priority, float, int, str]] = []
        self._timers: list[tuple[float, str]] = []
        self._tickets = count(1)

    def add(self, entry: Entry) -> None:
        self.entries[entry.request.name] = entry
        self.enqueue(entry)

    def remove(self, entry: Entry) -> None:
        if self.holds(entry):
            self.park(entry, None)
            del self.entries[entry.request.name]

    def holds(self, entry: Entry) -> bool:
        return self.entries.get(entry.request.name) is entry

    def enqueue(self, entry: Entry, priority: Priority = Priority.NORMAL) -> None:
        """Queue an entry. Within a priority the newest goes first: its kubelet is the likeliest to be waiting."""
        if entry.writing or (entry.priority is not None and entry.priority <= priority):
            return
        entry.priority, entry.ticket = priority, -next(self._tickets)
        heapq.heappush(self._queue, (priority, -entry.request.created, entry.ticket, entry.request.name))

    def peek(self) -> Entry | None:
        while self._queue:
            _, _, ticket, name = self._queue[0]
            entry = self.entries.get(name)
            if entry and entry.ticket == ticket:
                return entry
            heapq.heappop(self._queue)
        return None

    def dequeue(self, entry: Entry) -> None:
        entry.priority, entry.ticket, entry.wake_at = None, 0, TIMELESS

    def park(self, entry: Entry, decision: Decision | None) -> None:
        """Replace an entry's decision, and with it the keys that wake it."""
        if old := entry.decision:
            for key in old.keys:
                self._waiters[key].discard(entry)
                if not self._waiters[key]:
                    del self._waiters[key]
            self.polls.subtract(_polls(old))
        entry.decision = decision
        if decision:
            for key in decision.keys:
                self._waiters.setdefault(key, set()).add(entry)
            self.polls.update(_polls(decision))

    def is_awaited(self, key: Key) -> bool:
        return key in self._waiters

    def wake(self, keys: Iterable[Key], priority: Priority = Priority.NORMAL) -> None:
        for key in keys:
            for entry in self._waiters.get(key, ()):
                self.enqueue(entry, priority)

    def wake_at(self, entry: Entry, moment: float | None) -> None:
        if moment is not None and moment < entry.wake_at:
            entry.wake_at = moment
            heapq.heappush(self._timers, (moment, entry.request.name))

    def fire_timers(self, now: float) -> float:
        """Queue what is due, and return when the next is."""
        while self._timers and self._timers[0][0] <= now:
            moment, name = heapq.heappop(self._timers)
            if (entry := self.entries.get(name)) and entry.wake_at == moment:
                self.enqueue(entry)
        return self._timers[0][0] if self._timers else TIMELESS

    def compact(self) -> None:
        """Give back what a flood left behind. A dict or set does not shrink until it is copied."""
        self.entries = dict(self.entries.items())
        self._waiters = {key: set(iter(waiters)) for key, waiters in self._waiters.items()}
        self._timers = sorted((e.wake_at, name) for name, e in self.entries.items() if e.wake_at != TIMELESS)
        self._queue = sorted(
            (e.priority, -e.request.created, e.ticket, name)
            for name, e in self.entries.items()
            if e.priority is not None
        )


def _polls(decision: Decision) -> tuple[str, ...]:
    # A request named localhost wants one sweep for its hint, but no sweep could approve it.
    return () if decision.reason is Reason.LOCALHOST else decision.polls
