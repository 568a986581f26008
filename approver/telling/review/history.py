"""A small summary of the settled CSRs. The CSRs themselves are not kept, as there can be 100,000."""

from dataclasses import dataclass
from sys import intern
from typing import NamedTuple

from approver.model.decision import RANK
from approver.model.request import SIGNING_SECONDS, Request, State
from approver.policy.rules.screening import classify
from approver.sections.rules import Rules

MAX_HISTORIES = 20_000
UNKNOWN_KIND = "unknown"

Order = tuple[float, int]


def order_of(request: Request) -> Order:
    return request.created, request.revision


def signing_overdue_at(request: Request) -> float | None:
    """Return when it becomes a fault that a request has no certificate, or None if it needs none."""
    if request.signer_failed:
        return 0
    return request.settled_at + SIGNING_SECONDS if request.state is State.APPROVED and not request.signed else None


class Denial(NamedTuple):
    """A denied request, and when it was denied."""

    order: Order
    at: float
    reason: str


@dataclass(slots=True)
class NodeHistory:
    """One node's requests of one kind."""

    approved: Order = (0, 0)
    newest_denial: Denial | None = None
    older_denials: set[float] | None = None
    """When they were created."""

    @property
    def latest(self) -> Order:
        return max(self.approved, self.newest_denial.order) if self.newest_denial else self.approved


class History:
    """Each node's last approval and its denials since, and the approvals that are not signed yet."""

    def __init__(self, settings: Rules) -> None:
        self.of_node: dict[tuple[str, str], NodeHistory] = {}
        self._settings = settings
        self._unsigned: dict[int, float] = {}

    def key_of(self, request: Request) -> tuple[str, str] | None:
        return (request.node, classify(request, self._settings) or UNKNOWN_KIND) if request.node else None

    def note(self, request: Request) -> None:
        """Record a settled request, or a later change to it."""
        if not request.has_kubelet_signer:
            return
        if (overdue := signing_overdue_at(request)) is not None:
            self._unsigned[hash(request.uid)] = overdue
        else:
            self._unsigned.pop(hash(request.uid), None)
        key = self.key_of(request)
        if key is None or request.state is State.FAILED:
            return
        history = self.of_node.setdefault(key, NodeHistory())
        if request.state is State.DENIED:
            _note_denial(history, request)
        elif request.created > history.approved[0] or not request.signed:
            # Signing raises the revision, and must not move an approval past a later request.
            history.approved = max(history.approved, order_of(request))
        if len(self.of_node) > MAX_HISTORIES:
            newest = sorted(self.of_node.items(), key=lambda item: item[1].latest)[MAX_HISTORIES // 4 :]
            self.of_node = dict(newest)

    def note_deleted(self, request: Request) -> None:
        self._unsigned.pop(hash(request.uid), None)
        key = self.key_of(request)
        history = self.of_node.get(key) if key else None
        if key is None or history is None or request.state is not State.DENIED:
            return
        if history.older_denials:
            history.older_denials.discard(request.created)
        if history.newest_denial and history.newest_denial.order[0] == request.created:
            history.newest_denial = None
        if not (history.approved[0] or history.newest_denial or history.older_denials):
            del self.of_node[key]

    def unissued(self, now: float) -> int:
        return sum(overdue < now for overdue in self._unsigned.values())


def _note_denial(history: NodeHistory, request: Request) -> None:
    # Another approver's reason is free text, which must not become a label.
    reason = intern(request.settled_reason) if request.settled_reason in RANK else "DeniedByOther"
    denial, before = Denial(order_of(request), request.settled_at, reason), history.newest_denial
    history.newest_denial = max(denial, before or denial)
    if before and before.order[0] != request.created:
        history.older_denials = history.older_denials or set()
        history.older_denials.add(min(before.order[0], request.created))
