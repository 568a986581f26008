"""The owner of every pending request: it judges each one, and then writes, reads more or lets it wait.

There are `--workers` write slots. A request is judged only by a task that holds one, and its verdict is sent in the
same step, so no verdict ever queues. A request that must wait or read gives the slot back, and is judged again later.
"""

import asyncio
from collections.abc import Awaitable, Callable, Coroutine
from dataclasses import dataclass, field, replace
from functools import partial
from typing import NamedTuple

from approver.clock import Clock
from approver.deciding.duties import Duties
from approver.deciding.leadership import Leadership
from approver.deciding.listener import (
    Ended,
    Happening,
    HoldChanged,
    Judged,
    ListEnded,
    ListStarted,
    NotWritten,
    SawDeleted,
    SawPending,
    SawSettled,
    Settled,
    TooManyPending,
    Written,
)
from approver.deciding.pending import Pending, Priority, Stage
from approver.deciding.questions import Questions
from approver.deciding.queue import Queue
from approver.deciding.rivals import Rivals, read_again
from approver.deciding.writer import WRITE_SECONDS, Outcome, Writer, WriteResult
from approver.engine.index import Index
from approver.errors import cause_or_bug
from approver.kube.backoff import pause
from approver.kube.client import Client
from approver.kube.csr import keep_for_writing, read_request
from approver.log import log
from approver.model.decision import Decision, Reason, Verdict
from approver.model.names import matches
from approver.model.request import Kind, Request, State
from approver.model.times import TIMELESS
from approver.policy.rules.last_reads import JUST_READ
from approver.policy.verdict import judge
from approver.sections.rules import Rules

_DECISIONS_PER_TURN = 8
_DENIALS_AT_ONCE = 2
_LOADS_AT_ONCE = 2
_CRASH_RETRY = 60


class _Write(NamedTuple):
    request: Request
    kept: str
    decision: Decision


def _is_refusal(decision: Decision) -> bool:
    """Denials and holds wait for every approval, so that a flood of bad requests delays no good one."""
    return decision.verdict is Verdict.DENY or decision.hold is not None


@dataclass(eq=False)
class Worker:
    settings: Rules
    duties: Duties
    index: Index
    queue: Queue
    questions: Questions
    rivals: Rivals
    writer: Writer
    tell: Callable[[Happening], None]
    client: Client
    leadership: Leadership
    clock: Clock
    is_current: Callable[[], bool]
    """Says whether the watches are in step and the log is being read."""
    spawn: Callable[[Coroutine[None, None, None]], None]

    listed_in_term: int = 0
    """The term in which the requests were last listed. A new leader must first see what the last one approved."""
    evaluations: int = 0
    _listing_in_term: int = 0
    _not_listed: set[str] | None = None
    """While a list is read, the pending requests that it has not shown yet."""
    _slots: int = 0
    _writing: dict[Pending, bool] = field(default_factory=dict)
    """The requests that are being written, each with whether that is a denial or a hold."""
    _loading: set[Pending] = field(default_factory=set)
    _readers: int = 0

    @property
    def writes_in_flight(self) -> int:
        return len(self._writing)

    @property
    def is_idle(self) -> bool:
        return not (self.queue.peek() or self._writing or self._readers)

    # Called by the watch.

    def start_list(self) -> None:
        self._listing_in_term, self._not_listed = self.leadership.term, set(self.queue.pending)
        self.tell(ListStarted())

    def finish_list(self) -> None:
        for name in (self._not_listed or set()) & self.queue.pending.keys():
            self._end(self.queue.pending[name])
        self.listed_in_term, self._not_listed = self._listing_in_term, None
        self.tell(ListEnded())

    def saw_pending(self, request: Request, kept: str) -> None:
        self.tell(SawPending(request))
        if pending := self._known(request):
            # Our writes name the revision that was judged, so none of them can land on a newer one.
            pending.may_be_approved &= request.revision == pending.request.revision
            pending.request, pending.kept = request, kept
            self.queue.enqueue(pending)
        elif not self.duties.nodes or matches(request.node or "", self.duties.nodes):
            self.queue.add(Pending(request, kept, self.clock.now()))
            if self.duties.most_pending and len(self.queue.pending) > self.duties.most_pending:
                self.tell(TooManyPending(self.duties.most_pending))
                self._end(self.queue.oldest())

    def saw_settled(self, settled: Settled) -> None:
        pending = self._known(settled.request)
        self.index.note_served(settled.request)
        self.rivals.note_approved(settled.request, just_now=pending is not None and self._not_listed is None)
        if pending:
            pending.settled = settled
            self._end(pending)
        self.tell(SawSettled(settled, was_pending=pending is not None))

    def saw_deleted(self, request: Request) -> None:
        self.tell(SawDeleted(request))
        if pending := self._known(request):
            pending.was_deleted = True
            self._end(pending)

    def _known(self, request: Request) -> Pending | None:
        """Return the pending request with this name and uid.

        If the name now has another uid, the old request was deleted, and is dropped.
        """
        if self._not_listed:
            self._not_listed.discard(request.name)
        pending = self.queue.pending.get(request.name)
        if pending and pending.request.uid != request.uid:
            self._end(pending)
            return None
        return pending

    def _end(self, pending: Pending) -> None:
        self.queue.remove(pending)
        self._loading.discard(pending)
        if pending in self._writing:
            return  # The write's answer is still to come, and this is called again then.
        self._tell_of_its_end(pending)
        # If it is only missing from a new list, it may have been approved before it went. Its name then stays claimed.
        if pending.settled or pending.was_deleted:
            self.rivals.release(pending)

    def _tell_of_its_end(self, pending: Pending) -> None:
        self.tell(Ended(pending.request, pending.seen, pending.settled, pending.unanswered, pending.was_deleted))

    # Judging and writing.

    def turn(self) -> float:
        """Start judging the requests that are due. Return the latest time at which to call this again."""
        now = self.clock.now()
        if not self._may_write:
            return self.writer.paused_until if self.writer.paused_until > now else TIMELESS
        next_timer = self.queue.fire_timers(now)
        self._take_slot()
        return min(next_timer, self._keep_reads_fresh(now))

    @property
    def _may_write(self) -> bool:
        leads = 0 < self.leadership.term == self.listed_in_term
        return leads and self.is_current() and self.clock.now() >= self.writer.paused_until

    def _take_slot(self) -> None:
        """Start another slot's task if requests are queued and all running tasks are waiting for a write."""
        if self._slots == len(self._writing) < self.duties.workers and self._next():
            self._slots += 1
            self.spawn(self._use_slot())

    async def _use_slot(self) -> None:
        judged = 0
        try:
            while await self.writer.log_in() and (pending := self._next()):
                if write := self._judge(pending):
                    await (self._write_verdict if write.decision.verdict.is_final else self._write_hold)(pending, write)
                elif (judged := judged + 1) % _DECISIONS_PER_TURN == 0:
                    await asyncio.sleep(0)
        finally:
            self._slots -= 1

    def _next(self) -> Pending | None:
        """Return the request that a free slot should judge now."""
        while self._may_write:
            pending = self.queue.peek()
            self.questions.hold_back(pending is not None and pending.priority is Priority.ANSWERED)
            if pending is None:
                return None
            if pending.kept or pending.loaded:
                is_denial = pending.priority is Priority.DENIAL
                is_full = is_denial and sum(self._writing.values()) >= _DENIALS_AT_ONCE
                return None if is_full else pending
            if len(self._loading) >= _LOADS_AT_ONCE:
                return None
            self._loading.add(pending)
            self._read(pending, partial(self._load, pending), "it")
        return None

    def _keep_reads_fresh(self, now: float) -> float:
        """Keep the next join's reads fresh while slow writes fill every slot.

        Otherwise they would be too old whenever a slot came free.
        """
        while len(self._writing) == self.duties.workers and (pending := self._next()):
            if pending.priority is not Priority.ANSWERED or pending.loaded:
                break
            if now < pending.queued_at + JUST_READ:
                return pending.queued_at + JUST_READ
            if self._judge(pending):
                self.queue.enqueue(pending, Priority.ANSWERED)
        return TIMELESS

    def _judge(self, pending: Pending) -> _Write | None:
        """Return what to write, or else leave the request waiting, reading or queued behind others."""
        (request, kept), pending.loaded = pending.loaded or (pending.request, pending.kept), None
        self._loading.discard(pending)
        now, may_deny = self.clock.now(), pending.priority is Priority.DENIAL or not pending.kept
        self.evaluations += 1
        try:
            decision = judge(request, self.index, self.settings, now)
        except Exception:  # noqa: BLE001 - one request must not stop the others
            log.exception("cannot judge this request, so it stays pending", csr=request.name)
            self._retry(pending, "judging it failed", _CRASH_RETRY)
            return None
        pending.had_host |= bool(decision.hosts)
        if decision.verdict is Verdict.APPROVE and decision.kind is not Kind.BOOTSTRAP and not self.duties.dry_run:
            self.queue.note(pending, decision)
            return _Write(request, kept, decision)
        self.queue.wait(pending, decision)
        if fetch := self.questions.ask(decision):
            self.spawn(fetch)
        if decision.admission:
            self.rivals.claim(pending)
            if not self.duties.dry_run and self._must_check_rivals(pending, decision, now):
                return None
        elif self._must_check_last_write(pending, now):
            return None
        if self.duties.dry_run or decision.verdict in (Verdict.WAIT, Verdict.IGNORE):
            self.tell(Judged(request, pending.decision or decision, pending.seen))
            self.queue.wake_at(pending, decision.recheck_at)
            if not self._must_change_hold(request, decision):
                pending.error = pending.error if decision.needs else ""
                return None
        if may_deny or not _is_refusal(decision):
            return _Write(request, kept, decision)
        self.queue.enqueue(pending, Priority.DENIAL)
        return None

    def _must_change_hold(self, request: Request, decision: Decision) -> bool:
        # With client requests disabled, our account has no right to write to them.
        may_write = not (self.duties.dry_run or self.settings.node_client_cert.disabled)
        return may_write and decision.kind is Kind.BOOTSTRAP and request.held_for != decision.hold

    def _must_check_rivals(self, pending: Pending, decision: Decision, now: float) -> bool:
        rivals = self.rivals.of(pending, decision)
        if self.rivals.give_way(pending, rivals):
            return True
        if now < pending.rivals_read_at + JUST_READ:
            return False
        # The last leader may have sent an approval that has not landed yet: a rival's, or for a group's last place.
        not_before = self.leadership.took_over_at + WRITE_SECONDS
        by_group = decision.admission is not None and decision.admission.reason is Reason.GROUP_VERIFIED
        if not (rivals or (by_group and now < not_before and self.rivals.others_join(pending))):
            return False
        self._read(pending, partial(self.rivals.check, pending, rivals, not_before), "its rivals")
        return True

    def _must_check_last_write(self, pending: Pending, now: float) -> bool:
        """Release the name of a join that would no longer be approved.

        If an earlier write of ours may have approved it, check that first, and return True while the check runs.
        """
        if not (pending.may_be_approved and pending.claimed_at):
            self.rivals.release(pending)
        elif now < (too_late_to_land := pending.sent_at + WRITE_SECONDS + 1):
            self.queue.wake_at(pending, too_late_to_land)
        else:
            self._read(pending, partial(self._confirm_pending, pending), "it")
            return True
        return False

    def _read(self, pending: Pending, reading: Callable[[], Awaitable[None]], what: str) -> None:
        """Run a read in the background, without holding a write slot. The request is queued again afterwards."""

        async def read() -> None:
            try:
                await reading()
                self.queue.finish_reading(pending)
            except Exception as error:  # noqa: BLE001 - one request must not stop the others
                self._retry(pending, f"{what} cannot be read again: {cause_or_bug(error)}")
            finally:
                self._readers -= 1

        self._readers += 1
        self.queue.start_reading(pending)
        self.spawn(read())

    async def _load(self, pending: Pending) -> None:
        obj = await read_again(self.client, pending.request)
        if obj and (request := read_request(obj)).state is State.PENDING:
            pending.loaded = request, keep_for_writing(obj)
        else:
            self._retry(pending)  # The watch will soon show what became of it.

    async def _confirm_pending(self, pending: Pending) -> None:
        obj = await read_again(self.client, pending.request)
        if obj and read_request(obj).state is State.PENDING:
            pending.may_be_approved, pending.unanswered = False, None
        else:
            self._retry(pending)

    async def _send(self, pending: Pending, write: _Write) -> WriteResult:
        self.queue.start_writing(pending)
        self._writing[pending] = _is_refusal(write.decision)
        self._take_slot()
        try:
            return await self.writer.write(write.request.name, write.kept, write.decision)
        finally:
            del self._writing[pending]

    async def _write_hold(self, pending: Pending, write: _Write) -> None:
        result = await self._send(pending, write)
        if result.outcome is Outcome.WRITTEN:
            pending.error = ""
            self.tell(HoldChanged(write.request, write.decision))
        # Even a write that worked is followed by a pause, which grows. The watch has shown it by then, and two
        # installs that disagree do not keep the API server busy.
        self._after_write(pending, write.decision, result)

    async def _write_verdict(self, pending: Pending, write: _Write) -> None:
        request, _, decision = write
        pending.sent_at = self.clock.now()
        if decision.admission:
            self.questions.forget_reads(decision.keys)
        try:
            result = await self._send(pending, write)
        except asyncio.CancelledError:
            pending.unanswered = decision
            self._tell_of_its_end(pending)
            raise
        if result.outcome is not Outcome.WRITTEN:
            pending.may_be_approved |= result.outcome is not Outcome.REFUSED
            pending.unanswered = decision if result.outcome is Outcome.UNKNOWN else pending.unanswered
            self._after_write(pending, decision, result)
            return
        self.queue.remove(pending)
        self.tell(Written(request, decision, pending.seen, was_shown=pending.settled is not None))
        if decision.admission:
            self.rivals.note_approved(replace(request, state=State.APPROVED), just_now=True)
        self.rivals.release(pending)

    def _after_write(self, pending: Pending, decision: Decision, result: WriteResult) -> None:
        """Have a request that our write did not settle judged again."""
        if pending.stage is Stage.DONE:
            self._end(pending)
            return
        if result.error and result.error != pending.error:
            self.tell(NotWritten(pending.request, decision, result.error))
        self._retry(pending, result.error, result.retry_after)

    def _retry(self, pending: Pending, error: str = "", wait: float = 0) -> None:
        self._loading.discard(pending)
        self.queue.back_off(pending, self.clock.now() + wait + pause(pending.failures))
        pending.failures, pending.error = pending.failures + 1, error or pending.error
