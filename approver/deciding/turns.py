"""Which request gets the next free write slot.

The main line is newest first, so that a backlog delays no good request. But a bad join must be denied or held before
the head start is over, however many newer requests come. So joins also stand in a line of deadlines, oldest first.
The two lines take turns, and the deadlines leave a quarter of the slots to approvals.
"""

from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from enum import Enum, auto
from typing import NamedTuple

from approver.deciding.pending import Pending, Priority
from approver.deciding.queue import Queue

_DENIALS_AT_ONCE = 2
_LOADS_AT_ONCE = 2
_URGENT_LOADS_AT_ONCE = 6


class Line(Enum):
    MAIN = auto()
    DENIALS = auto()
    """The end of the main line: denials and holds that have no deadline."""
    DEADLINES = auto()


class Turn(NamedTuple):
    pending: Pending
    line: Line


class Turns:
    """`load` starts to read a request that is too large to keep. `hold_back_reads` is told if answers are queued."""

    def __init__(
        self, queue: Queue, slots: int, load: Callable[[Pending], None], hold_back_reads: Callable[[bool], None]
    ) -> None:
        self.writing: set[Pending] = set()
        self.loading: set[Pending] = set()
        self._queue = queue
        self._load = load
        self._hold_back_reads = hold_back_reads
        self._most_writes = {Line.DENIALS: _DENIALS_AT_ONCE, Line.DEADLINES: max(1, slots * 3 // 4)}
        self._writes = Counter[Line]()
        self._last_line = Line.DEADLINES

    def peek(self, *, only_deadlines: bool) -> Turn | None:
        main, urgent = None if only_deadlines else self._in_the_main_line(), self._in_the_deadlines()
        if not (main and urgent):
            return main or urgent
        return main if main.pending is urgent.pending or self._last_line is Line.DEADLINES else urgent

    def take(self, *, only_deadlines: bool) -> Turn | None:
        if turn := self.peek(only_deadlines=only_deadlines):
            self._last_line = turn.line
        return turn

    @contextmanager
    def while_writing(self, turn: Turn) -> Iterator[None]:
        self.writing.add(turn.pending)
        self._writes[turn.line] += 1
        try:
            yield
        finally:
            self.writing.remove(turn.pending)
            self._writes[turn.line] -= 1

    def _in_the_main_line(self) -> Turn | None:
        pending = self._first_in_memory(self._queue.peek, _LOADS_AT_ONCE)
        self._hold_back_reads(pending is not None and pending.priority is Priority.ANSWERED)
        return self._if_it_has_a_slot(
            pending, Line.DENIALS if pending and pending.priority is Priority.DENIAL else Line.MAIN
        )

    def _in_the_deadlines(self) -> Turn | None:
        pending = self._first_in_memory(self._queue.most_urgent, _URGENT_LOADS_AT_ONCE)
        return self._if_it_has_a_slot(pending, Line.DEADLINES)

    def _if_it_has_a_slot(self, pending: Pending | None, line: Line) -> Turn | None:
        return (
            Turn(pending, line)
            if pending and (line is Line.MAIN or self._writes[line] < self._most_writes[line])
            else None
        )

    def _first_in_memory(self, first: Callable[[], Pending | None], most_loads: int) -> Pending | None:
        while (pending := first()) and not (pending.kept or pending.loaded):
            if len(self.loading) >= most_loads:
                return None
            self.loading.add(pending)
            self._load(pending)
        return pending
