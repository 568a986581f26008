"""The pending requests of one cluster, and the stage that each is in. No other module changes one.

              +--------------- a consulted key changes, or a timer fires ---------------+
              v                                                                         |
(seen) --> QUEUED --> [LOADING] --> judged --> WAITING ---------------------------------+
              ^                        |
              +---- BACKING_OFF <-- WRITING --> DONE <-- (settled by someone else, or deleted)
"""

import heapq
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from enum import Enum, IntEnum, auto
from typing import NamedTuple

from approver.daemon.requests.wakeups import Wakeups
from approver.engine.judging import precedence
from approver.model.decision import Decision, Key
from approver.model.request import Request
from approver.model.times import TIMELESS


class Stage(Enum):
    QUEUED = auto()
    LOADING = auto()
    """It is too large to keep in memory, and is being read again."""
    WAITING = auto()
    WRITING = auto()
    BACKING_OFF = auto()
    """A write or a load failed, and only a timer brings it back."""
    DONE = auto()


class Priority(IntEnum):
    ANSWERED = 0
    """Its evidence just came, and goes stale if it queues."""
    NORMAL = 1
    DENIAL = 2
    """Known to be a denial, which can wait for every approval."""
    OVERSIZED = 3


class Settlement(NamedTuple):
    """A verdict that the cluster shows."""

    request: Request
    program: str


@dataclass(slots=True, eq=False)
class Pending:
    """One request that has no verdict in the cluster yet."""

    request: Request
    kept: str
    """What a write must send back. Empty if the request is oversized."""
    seen: float
    stage: Stage = Stage.WAITING
    priority: Priority = Priority.NORMAL
    wake_at: float = TIMELESS
    decision: Decision | None = None
    had_host: bool = False
    failures: int = 0
    error: str = ""
    in_doubt: bool = False
    """A write met a conflict or got no answer, and the watch has not shown the outcome."""
    unanswered: Decision | None = None
    """The last write that may have landed."""
    settlement: Settlement | None = None
    fate_known: bool = False


class Queue:
    """Orders the pending requests. `on_work` is called whenever one becomes ready to judge."""

    def __init__(self, on_work: Callable[[], None], most: int | None = None) -> None:
        self._most = most
        self.pending: dict[str, Pending] = {}
        self.wakeups = Wakeups()
        self._on_work = on_work
        self._by_node: dict[str | None, set[Pending]] = {}
        # The heaps hold names, and keep superseded places until they are popped or compacted.
        self._ready: list[tuple[Priority, float, str]] = []
        self._timers: list[tuple[float, str]] = []

    def of_nodes(self, nodes: Iterable[str]) -> list[Pending]:
        return [one for node in nodes for one in self._by_node.get(node, ())]

    def add(self, request: Request, kept: str, now: float) -> None:
        if self._most and len(self.pending) >= self._most:
            self.remove(next(one for one in self.pending.values() if one.stage is not Stage.WRITING))
        one = self.pending[request.name] = Pending(request, kept, now)
        self._by_node.setdefault(request.node, set()).add(one)
        self.enqueue(one)

    def update(self, one: Pending, request: Request, kept: str) -> None:
        """Take in a sighting that is still pending. If it is newer, no write that we sent before can land."""
        if request.revision != one.request.revision:
            one.in_doubt = False
        one.request, one.kept = request, kept
        self.enqueue(one)

    def end(self, one: Pending, settlement: Settlement | None) -> None:
        """Remove a request whose fate the watch has shown."""
        one.settlement, one.fate_known = settlement, True
        self.remove(one)

    def remove(self, one: Pending) -> None:
        if one.stage is Stage.DONE:
            return
        if one.decision:
            self.wakeups.forget(one.request.name, one.decision)
        one.stage = Stage.DONE
        del self.pending[one.request.name]
        self._by_node[one.request.node].remove(one)
        if not self._by_node[one.request.node]:
            del self._by_node[one.request.node]

    def enqueue(self, one: Pending, priority: Priority = Priority.NORMAL) -> None:
        priority = priority if one.kept else Priority.OVERSIZED
        if one.stage is Stage.WAITING or (one.stage is Stage.QUEUED and priority < one.priority):
            one.stage, one.priority = Stage.QUEUED, priority
            heapq.heappush(self._ready, (priority, *precedence(one.request)))
            self._on_work()

    def peek(self) -> Pending | None:
        while self._ready:
            priority, created, name = self._ready[0]
            one = self.pending.get(name)
            if one and one.stage is Stage.QUEUED and (one.priority, -one.request.created) == (priority, created):
                return one
            heapq.heappop(self._ready)
        return None

    def start_loading(self, one: Pending) -> None:
        one.stage = Stage.LOADING

    def judged(self, one: Pending, decision: Decision) -> Decision:
        """Let a request wait on the keys of a new decision, and return what is kept of that."""
        if one.decision:
            self.wakeups.forget(one.request.name, one.decision)
        one.stage, one.wake_at = Stage.WAITING, TIMELESS
        one.had_host |= bool(decision.hosts)
        one.decision = self.wakeups.watch(one.request.name, decision)
        return one.decision

    def nothing_to_write(self, one: Pending) -> None:
        one.error = ""

    def start_writing(self, one: Pending) -> None:
        one.stage = Stage.WRITING

    def doubt(self, one: Pending, unanswered: Decision | None) -> None:
        one.in_doubt, one.unanswered = True, unanswered or one.unanswered

    def back_off(self, one: Pending, until: float, error: str = "") -> None:
        if one.stage is not Stage.DONE:
            one.stage, one.wake_at, one.error = Stage.BACKING_OFF, TIMELESS, error or one.error
            one.failures += 1
            self.wake_at(one, until)

    def wake(self, keys: Iterable[Key], priority: Priority = Priority.NORMAL) -> None:
        for name in self.wakeups.woken_by(keys):
            self.enqueue(self.pending[name], priority)

    def wake_in_batch(self) -> None:
        for name in self.wakeups.woken_in_batch():
            self.enqueue(self.pending[name])

    def wake_at(self, one: Pending, moment: float | None) -> None:
        if moment is not None and moment < one.wake_at:
            one.wake_at = moment
            heapq.heappush(self._timers, (moment, one.request.name))
            self._on_work()

    def fire_timers(self, now: float) -> float:
        """Queue what is due, and return when the next is."""
        while self._timers and self._timers[0][0] <= now:
            moment, name = heapq.heappop(self._timers)
            if (one := self.pending.get(name)) and one.wake_at == moment:
                one.stage = Stage.WAITING if one.stage is Stage.BACKING_OFF else one.stage
                self.enqueue(one)
        return self._timers[0][0] if self._timers else TIMELESS

    def compact(self) -> None:
        """Drop superseded places, which a standby never pops."""
        everyone = self.pending.values()
        self._timers = sorted((one.wake_at, one.request.name) for one in everyone if one.wake_at != TIMELESS)
        self._ready = sorted((one.priority, *precedence(one.request)) for one in everyone if one.stage is Stage.QUEUED)
