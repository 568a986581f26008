"""All that leaves the core: records of what happened, and a view that can only be read.

The core does not know who listens. It takes no answer from the listener, and goes on if the listener raises.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple, Protocol

from approver.kube.csr import read_request, settled_by
from approver.kube.fields import Json
from approver.log import log
from approver.model.decision import Decision
from approver.model.request import Request
from approver.model.sources import Health, Update
from approver.policy.facts import Overview


class Settled(NamedTuple):
    """A request that has a verdict. There can be very many, so one is decoded only if it is logged."""

    request: Request
    obj: Json

    def decoded(self) -> Request:
        return read_request(self.obj, decode_settled=True)

    @property
    def program(self) -> str:
        return settled_by(self.obj)


class Status(NamedTuple):
    """A pending request at one moment."""

    request: Request
    decision: Decision | None
    seen: float
    is_waiting: bool
    """Its decision is current: it is neither queued to be judged again, nor being read or written."""
    is_writing: bool
    had_host: bool
    failures: int
    error: str
    """Why the last read or write for it failed."""


@dataclass(frozen=True, slots=True)
class ListStarted:
    """The requests are being listed. Until `ListEnded`, what is seen may be old."""


@dataclass(frozen=True, slots=True)
class ListEnded:
    pass


@dataclass(frozen=True, slots=True)
class SawPending:
    request: Request


@dataclass(frozen=True, slots=True)
class SawSettled:
    settled: Settled
    was_pending: bool
    """We had it as pending, so `Ended` or `Written` tells of its verdict."""


@dataclass(frozen=True, slots=True)
class SawDeleted:
    request: Request


@dataclass(frozen=True, slots=True)
class Judged:
    """A request got a decision that leaves it pending."""

    request: Request
    decision: Decision
    seen: float


@dataclass(frozen=True, slots=True)
class Written:
    request: Request
    decision: Decision
    seen: float
    was_shown: bool
    """The watch showed our verdict before the write's answer came."""


@dataclass(frozen=True, slots=True)
class HeadStartWritten:
    request: Request
    decision: Decision


@dataclass(frozen=True, slots=True)
class NotWritten:
    request: Request
    decision: Decision
    error: str


@dataclass(frozen=True, slots=True)
class Ended:
    """A request left the queue without a write that we know to have worked."""

    request: Request
    seen: float
    settled: Settled | None
    unanswered: Decision | None
    """Our last write, if it may have landed."""
    was_deleted: bool


@dataclass(frozen=True, slots=True)
class TooManyPending:
    limit: int


@dataclass(frozen=True, slots=True)
class SourceUpdated:
    """A source was listed, confirmed or failed. Changes to single objects are not told."""

    update: Update
    before: Health
    after: Health


Happening = (
    ListStarted
    | ListEnded
    | SawPending
    | SawSettled
    | SawDeleted
    | Judged
    | Written
    | HeadStartWritten
    | NotWritten
    | Ended
    | TooManyPending
    | SourceUpdated
)


class Listener(Protocol):
    def hear(self, happening: Happening) -> None:
        """Take note, and return quickly. Slow work, such as the search for a fix, belongs in a task of its own."""


class View(Protocol):
    @property
    def facts(self) -> Overview: ...

    def status_of(self, name: str) -> Status | None:
        """Return the pending request of this name."""

    def statuses(self) -> Iterable[Status]: ...


def tell(listener: Listener, happening: Happening) -> None:
    try:
        listener.hear(happening)
    except Exception:  # noqa: BLE001 - a fault in reporting must not change what is written
        log.exception("cannot report what happened", happening=type(happening).__name__)
