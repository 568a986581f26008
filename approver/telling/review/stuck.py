"""Which nodes keep asking and are not approved, and for how long.

A kubelet replaces a pending CSR every 15 minutes and a denied one every 32 s, so one CSR's age says nothing.
"""

from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from approver.model.inventory import Family
from approver.model.names import matches
from approver.model.request import RETRY_SECONDS, Kind, Request
from approver.model.times import TIMELESS
from approver.policy.hosts.assembly import Hosts
from approver.policy.inquiry import Inquiry
from approver.telling.forecast import is_given_up
from approver.telling.review.history import UNKNOWN_KIND, History, NodeHistory, order_of

WRITE_FAILED = "WriteFailed"
_PENDING_SECONDS = 20 * 60
_REUSED_SECONDS = 65 * 60


class Waiting(NamedTuple):
    """A pending request, and why it is still pending if that is known yet."""

    request: Request
    reason: str | None
    host_vanished: bool = False
    counted_as: tuple[str, str] | None = None
    """Its kind and reason, if it counts among the requests that wait."""


class Stuck(NamedTuple):
    """A node, and the kind of request that it has been filing in vain."""

    since: float
    node: str
    kind: str
    reason: str


class Tally:
    """Takes the waiting requests one by one, and then judges node by node, so that a caller can pause in between."""

    def __init__(self, history: History, inquiry: Inquiry, watching_since: float = 0) -> None:
        self._history = history
        self._watching_since = watching_since
        self._inquiry = inquiry
        self._hosts = Hosts(inquiry)
        self._pending: dict[tuple[str, str], list[Waiting]] = defaultdict(list)

    def add(self, entry: Waiting) -> None:
        if (key := self._history.key_of(entry.request)) and not is_given_up(self._inquiry, entry.request):
            self._pending[key].append(entry)

    def asking(self) -> set[tuple[str, str]]:
        """Return each node and kind that has a pending or a denied request."""
        return {*self._pending, *(key for key, past in self._history.of_node.items() if past.newest_denial)}

    def stuck(self, node: str, kind: str) -> Stuck | None:
        inquiry, past = self._inquiry, self._history.of_node.get((node, kind)) or NodeHistory()
        streak = _streak(self._pending.get((node, kind), []), past, inquiry.server_now)
        if streak is None or matches(node, inquiry.policy.ignore_nodes) or inquiry.revocation(node):
            return None
        since, asked, reason = streak
        asked_by_our_clock = asked - inquiry.facts.health(Family.NODES).skew
        has_left = kind == UNKNOWN_KIND or self._left_after(node, kind, asked_by_our_clock)
        if has_left and not inquiry.node(node):
            return None
        found = self._hosts.of_node(node)
        return None if found and all(map(self._hosts.is_retired, found)) else Stuck(since, node, kind, reason)

    def _left_after(self, node: str, kind: str, asked: float) -> bool:
        if deletion := self._inquiry.facts.deletion(node):
            return asked <= deletion.at
        # A kubelet renews, or asks for a serving certificate, only while it has a Node. So if it asked before we
        # started and we have never seen that Node, the Node was deleted in between.
        return kind in (Kind.SERVING, Kind.RENEWAL) and asked <= self._watching_since


def stuck_nodes(entries: Iterable[Waiting], history: History, inquiry: Inquiry) -> list[Stuck]:
    """For one look at a cluster, which cannot tell whether a node asked before or after its Node was deleted."""
    tally = Tally(history, inquiry, watching_since=TIMELESS)
    for entry in entries:
        tally.add(entry)
    return [found for key in tally.asking() if (found := tally.stuck(*key))]


def _streak(entries: list[Waiting], history: NodeHistory, now: float) -> tuple[float, float, str] | None:
    """Return when the node first and last filed a request, and why it waits, unless it has stopped filing them."""
    entries = sorted((e for e in entries if order_of(e.request) > history.approved), key=lambda e: order_of(e.request))
    denial = history.newest_denial if history.newest_denial and history.newest_denial.order > history.approved else None
    times = [entry.request.created for entry in entries]
    times += [time for time in history.older_denials or () if time > history.approved[0]]
    if denial:
        times.append(denial.order[0])
        if not entries or denial.order > order_of(entries[-1].request):
            return (min(times), max(times), denial.reason) if now - denial.at < RETRY_SECONDS else None
    if not entries:
        return None
    newest = entries[-1]
    # Until the newest request is judged, use the previous one's reason, so that the metric has no gap.
    reason = next((entry.reason for entry in reversed(entries) if entry.reason), denial and denial.reason)
    abandoned = now - newest.request.created >= (_REUSED_SECONDS if newest.request.is_reused else _PENDING_SECONDS)
    # A request that we leave alone counts too: if nobody else approves it either, its node is just as stuck.
    if not reason or newest.host_vanished or abandoned:
        return None
    return min(times), max(times), reason
