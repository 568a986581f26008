"""Keep one host from getting two names, when several requests ask for it and other approvers run too.

A join claims its node's name in the index, which holds back this process's other requests for the host. The watch can
lag behind what someone else has approved, so a join with rivals also reads them from the API server.
"""

import asyncio

from approver.clock import Clock
from approver.deciding.needs import RequestApi
from approver.deciding.pending import Pending, Priority, Stage
from approver.deciding.queue import Queue
from approver.engine.claims import admitted_node
from approver.engine.index import Index
from approver.kube.csr import read_request
from approver.model import keys
from approver.model.decision import Decision
from approver.model.request import CLIENT_SIGNER, Request, precedence
from approver.model.times import TIMELESS
from approver.policy.inquiry import CLAIM_SECONDS

HOLD_SECONDS = 1
"""Another approver may have seen an older rival alone, and be approving it now."""
_MOST_READ = 20
_MOST_SECONDS_FOR_A_BUSY_RIVAL = 5
_BUSY = (Stage.QUEUED, Stage.WRITING, Stage.BACKING_OFF)


class Rivals:
    def __init__(self, index: Index, queue: Queue, api: RequestApi, at_once: int, clock: Clock) -> None:
        self._index = index
        self._queue = queue
        self._api = api
        self._clock = clock
        self._readers = asyncio.Semaphore(at_once)

    def wait_for_a_busy_rival(self, pending: Pending, decision: Decision) -> bool:
        """Put off a claim while a newer rival is still to be judged. Say whether that was done.

        That rival may be getting its pass just as the host appears. Another process, where it is not busy, takes it
        first, so this one must too. The wait has a limit, or a rival whose writes hang would keep this join out.
        """
        if pending.claimed_at or pending.gave_way:
            return False
        busy = (rival for rival in self.of(pending, decision) if rival.stage in _BUSY)
        if not any(precedence(rival.request) < precedence(pending.request) for rival in busy):
            return False
        now = self._clock.now()
        pending.put_off_until = pending.put_off_until or now + _MOST_SECONDS_FOR_A_BUSY_RIVAL
        if now >= pending.put_off_until:
            return False
        self._queue.wake_at(pending, now + HOLD_SECONDS)
        return True

    def claim(self, pending: Pending) -> None:
        """Claim the node name before reading its host again.

        Otherwise the request whose reads return first would win, not the one that is first in the queue.
        """
        now, node = self._clock.now(), pending.request.node
        pending.claimed_at = pending.claimed_at or now
        if node and self._index.claim(node, pending.request.uid, now + self._api.skew):
            self._queue.wake(self._index.claim_keys(node))

    def release(self, pending: Pending) -> None:
        if pending.claimed_at is None:
            return
        pending.claimed_at = None
        if (node := pending.request.node) and self._index.release(node, pending.request.uid):
            self._queue.wake(self._index.claim_keys(node))

    def give_way(self, pending: Pending, rivals: list[Pending]) -> bool:
        """Release a claim for a rival that came after it and goes before it in the queue. Say whether that was done.

        Another process that saw both at once takes that rival, so this one must too. A join gives way only once, or
        a stream of rivals that cannot be approved would keep it out for ever.
        """
        if pending.gave_way or pending.may_be_approved:
            return False
        late = (rival for rival in rivals if rival.seen > (pending.claimed_at or 0))
        ahead = [rival for rival in late if precedence(rival.request) < precedence(pending.request)]
        if not ahead:
            return False
        self.release(pending)
        pending.gave_way, pending.rivals_read_at = True, -TIMELESS
        # This join's own reads may come back first. They must not put it ahead of those rivals again.
        for rival in ahead:
            self._queue.enqueue(rival, Priority.ANSWERED)
        self._queue.enqueue(pending)
        return True

    def note_approved(self, request: Request, *, just_now: bool) -> None:
        """If the request is an approved join, note that its node name is taken."""
        if node := admitted_node(request):
            now = self._clock.now() + self._api.skew
            approved_at = now if just_now else request.approved_at(now)
            if approved_at > now - CLAIM_SECONDS:
                self._index.note_approved(node, approved_at)
                self._queue.wake(self._index.claim_keys(node))

    def of(self, pending: Pending, decision: Decision) -> list[Pending]:
        """Return the other pending joins whose approval would change this decision, oldest first."""
        asking = self._queue.of_nodes(keys.claimed_names(decision.keys))
        rivals = (rival for rival in asking if rival is not pending and rival.request.signer == CLIENT_SIGNER)
        return sorted(rivals, key=lambda rival: (rival.seen, rival.request.name))

    def others_join(self, pending: Pending) -> bool:
        everyone = self._queue.pending.values()
        return any(other is not pending and other.request.signer == CLIENT_SIGNER for other in everyone)

    async def check(self, pending: Pending, rivals: list[Pending]) -> None:
        """Wait until anyone who is approving a rival has had time to, then read the rivals. Raises SourceError."""
        if overtaken := [rival.seen for rival in rivals if rival.seen <= (pending.claimed_at or 0)]:
            # Another approver may have picked the rival just before this request came. Give its write time to land.
            await asyncio.sleep(max(0, max(pending.seen, *overtaken) + HOLD_SECONDS - self._clock.now()))
        async with self._readers:
            for rival in rivals[:_MOST_READ]:
                if obj := await self._api.read_again(rival.request):
                    self.note_approved(read_request(obj), just_now=False)
        pending.rivals_read_at = self._clock.now()
