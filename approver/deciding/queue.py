"""The order in which pending requests are judged, and what brings a waiting one back."""

import heapq
from collections.abc import Callable, Iterable

from approver.clock import Clock
from approver.deciding.pending import Pending, Priority, Stage
from approver.deciding.wakeups import Wakeups
from approver.model.decision import Decision, Key
from approver.model.request import precedence
from approver.model.times import TIMELESS


class Queue:
    """Only this class changes a request's stage. `on_work` is called whenever there may be more to judge."""

    def __init__(self, on_work: Callable[[], None], clock: Clock) -> None:
        self.pending: dict[str, Pending] = {}
        self.wakeups = Wakeups()
        self._on_work = on_work
        self._clock = clock
        self._by_node: dict[str | None, set[Pending]] = {}
        # Removing from the middle of a heap is slow, so outdated entries stay until they are popped or compacted.
        self._ready: list[tuple[Priority, float, str]] = []
        self._urgent: list[tuple[float, int, str]] = []
        self._timers: list[tuple[float, str]] = []
        self._by_age: list[tuple[float, int, str]] = []

    def of_nodes(self, nodes: Iterable[str]) -> list[Pending]:
        return [pending for node in nodes for pending in self._by_node.get(node, ())]

    def add(self, pending: Pending) -> None:
        self.pending[pending.request.name] = pending
        self._by_node.setdefault(pending.request.node, set()).add(pending)
        heapq.heappush(self._by_age, _age(pending))
        self.enqueue(pending)

    def oldest(self) -> Pending:
        """Return the request that was created first. A list comes in the order of names, so arrival does not tell."""
        while True:
            created, _, name = self._by_age[0]
            if (pending := self.pending.get(name)) and pending.request.created == created:
                return pending
            heapq.heappop(self._by_age)

    def remove(self, pending: Pending) -> None:
        if pending.stage is Stage.DONE:
            return
        self._stop_watching(pending)
        pending.stage = Stage.DONE
        del self.pending[pending.request.name]
        self._by_node[pending.request.node].remove(pending)
        if not self._by_node[pending.request.node]:
            del self._by_node[pending.request.node]

    def clear(self) -> None:
        for pending in list(self.pending.values()):
            self.remove(pending)
        self.compact()

    def enqueue(self, pending: Pending, priority: Priority = Priority.NORMAL) -> None:
        priority = priority if pending.kept or pending.loaded else Priority.OVERSIZED
        if pending.stage is Stage.WAITING or (pending.stage is Stage.QUEUED and priority < pending.priority):
            pending.stage, pending.priority, pending.queued_at = Stage.QUEUED, priority, self._clock.now()
            request = pending.request
            is_unanswered = request.is_join and request.held_for is None and not request.is_cleared
            may_be_bad = is_unanswered and (priority is Priority.NORMAL or not pending.kept)
            pending.is_urgent = may_be_bad or priority is Priority.DEADLINE
            if pending.is_urgent:
                heapq.heappush(self._urgent, _age(pending))
            if priority is not Priority.DEADLINE:
                heapq.heappush(self._ready, (priority, *precedence(request)))
            self._on_work()

    def most_urgent(self) -> Pending | None:
        """Return the oldest queued join that may need a denial or a hold."""
        while self._urgent:
            created, _, name = self._urgent[0]
            pending = self.pending.get(name)
            if pending and pending.stage is Stage.QUEUED and pending.is_urgent and pending.request.created == created:
                return pending
            heapq.heappop(self._urgent)
        return None

    def can_wait(self, pending: Pending) -> None:
        """Leave a queued join to its ordinary turn, as it needs no denial or hold."""
        self.enqueue(pending)
        pending.is_urgent = False

    def peek(self) -> Pending | None:
        while self._ready:
            priority, created, name = self._ready[0]
            pending = self.pending.get(name)
            is_queued = pending is not None and pending.stage is Stage.QUEUED
            if pending and is_queued and (pending.priority, -pending.request.created) == (priority, created):
                return pending
            heapq.heappop(self._ready)
        return None

    def wait(self, pending: Pending, decision: Decision) -> None:
        """Have a request wait until something that its decision read changes."""
        self.note(pending, decision)
        pending.decision, pending.is_watched = self.wakeups.watch(pending.request.name, decision), True

    def note(self, pending: Pending, decision: Decision) -> None:
        """Take a request off the queue with a decision that is about to be written, so nothing need wake it."""
        self._stop_watching(pending)
        pending.stage, pending.wake_at, pending.decision = Stage.WAITING, TIMELESS, decision

    def _stop_watching(self, pending: Pending) -> None:
        if pending.decision and pending.is_watched:
            self.wakeups.forget(pending.request.name, pending.decision)
        pending.is_watched = False

    def start_reading(self, pending: Pending) -> None:
        pending.stage = Stage.READING

    def finish_reading(self, pending: Pending) -> None:
        if pending.stage is Stage.READING:
            pending.stage = Stage.WAITING
            self.enqueue(pending, Priority.ANSWERED)

    def start_writing(self, pending: Pending) -> None:
        pending.stage = Stage.WRITING

    def back_off(self, pending: Pending, until: float) -> None:
        if pending.stage is not Stage.DONE:
            pending.stage, pending.wake_at = Stage.BACKING_OFF, TIMELESS
            self.wake_at(pending, until)

    def wake(self, keys: Iterable[Key], priority: Priority = Priority.NORMAL) -> None:
        for name in self.wakeups.woken_by(keys):
            self.enqueue(self.pending[name], priority)

    def wake_in_batch(self) -> None:
        for name in self.wakeups.woken_in_batch():
            self.enqueue(self.pending[name])

    def wake_at(self, pending: Pending, moment: float | None) -> None:
        if moment is not None and moment < pending.wake_at:
            pending.wake_at = moment
            heapq.heappush(self._timers, (moment, pending.request.name))
            self._on_work()

    def fire_timers(self, now: float) -> float:
        """Queue the requests whose timers are due, and return when the next timer is."""
        while self._timers and self._timers[0][0] <= now:
            moment, name = heapq.heappop(self._timers)
            if (pending := self.pending.get(name)) and pending.wake_at == moment:
                pending.stage = Stage.WAITING if pending.stage is Stage.BACKING_OFF else pending.stage
                self.enqueue(pending)
        return self._timers[0][0] if self._timers else TIMELESS

    def compact(self) -> None:
        """Remove outdated heap entries. A standby judges nothing, so it would never pop them."""
        everyone = self.pending.values()
        self._by_age = sorted(map(_age, everyone))
        self._timers = sorted((p.wake_at, p.request.name) for p in everyone if p.wake_at != TIMELESS)
        queued = [pending for pending in everyone if pending.stage is Stage.QUEUED]
        self._ready = sorted(
            (p.priority, *precedence(p.request)) for p in queued if p.priority is not Priority.DEADLINE
        )
        self._urgent = sorted(_age(pending) for pending in queued if pending.is_urgent)


def _age(pending: Pending) -> tuple[float, int, str]:
    return pending.request.created, pending.request.revision, pending.request.name
