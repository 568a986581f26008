"""All that the daemon knows of one pending request. The worker owns it, and nothing keeps a second copy.

              +-------------- something that it read changes, or a timer fires --------------+
              v                                                                              |
(seen) --> QUEUED --> judged with a write slot held --> WAITING -----------------------------+
            ^  ^                  |          |
            |  +--- READING <-----+          v
            +------ BACKING_OFF <-------- WRITING --> DONE <-- (settled by someone else, or deleted)
"""

from dataclasses import dataclass
from enum import Enum, IntEnum, auto

from approver.deciding.listener import Settled, Status
from approver.model.decision import Decision
from approver.model.request import Request
from approver.model.times import TIMELESS


class Stage(Enum):
    QUEUED = auto()
    READING = auto()
    """Its rivals are being read again, or the request itself, if it is too large to keep in memory."""
    WAITING = auto()
    WRITING = auto()
    BACKING_OFF = auto()
    """A write or a read failed, and only a timer brings it back."""
    DONE = auto()


class Priority(IntEnum):
    ANSWERED = 0
    """The evidence that it waited for has just been read, and would be too old after a long queue."""
    NORMAL = 1
    DEADLINE = 2
    """A join's denial or first hold, which must be written before the head start is over."""
    DENIAL = 3
    """Any other denial or hold, which can wait for every approval."""
    OVERSIZED = 4


@dataclass(slots=True, eq=False)
class Pending:
    request: Request
    kept: str
    """What a write must send back. Empty if the request is oversized."""
    seen: float

    stage: Stage = Stage.WAITING
    priority: Priority = Priority.NORMAL
    is_urgent: bool = False
    """It is a join that may need a denial or a hold, so it also stands in the line of deadlines."""
    queued_at: float = 0
    wake_at: float = TIMELESS
    loaded: tuple[Request, str] | None = None
    """An oversized request and what a write must send back, from its reading until it is judged."""

    decision: Decision | None = None
    is_watched: bool = False
    """A change to something that its decision read will queue it again."""
    had_host: bool = False

    claimed_at: float | None = None
    """When it first claimed its node's name."""
    put_off_until: float | None = None
    """Until then, it lets a newer rival that is busy claim first."""
    rivals_read_at: float = -TIMELESS
    gave_way: bool = False
    """It has released its claim for a newer rival."""

    answered_revision: int | None = None
    """The revision that our last hold or pass was written on. Until the watch shows a newer one, another fails."""
    sent_at: float = 0
    failures: int = 0
    error: str = ""
    may_be_approved: bool = False
    """A write met a conflict or got no answer, and the watch has not shown the outcome."""
    unanswered: Decision | None = None
    """The last write that may have landed."""

    settled: Settled | None = None
    was_deleted: bool = False
    """The watch showed it being deleted while it was pending."""

    def status(self) -> Status:
        is_waiting, is_writing = self.stage is Stage.WAITING, self.stage in (Stage.WRITING, Stage.BACKING_OFF)
        return Status(
            self.request, self.decision, self.seen, is_waiting, is_writing, self.had_host, self.failures, self.error
        )
