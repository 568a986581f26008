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
from approver.deciding.listener import (
    Ended,
    Happening,
    HeadStartWritten,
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
from approver.deciding.needs import Leader, RequestApi
from approver.deciding.pending import Pending, Priority, Stage
from approver.deciding.questions import Questions
from approver.deciding.queue import Queue
from approver.deciding.rivals import Rivals
from approver.deciding.turns import Line, Turn, Turns
from approver.deciding.writer import WRITE_SECONDS, Outcome, Writer, WriteResult
from approver.engine.index import Index
from approver.errors import cause_or_bug
from approver.kube.backoff import pause
from approver.kube.csr import keep_for_writing, read_request
from approver.log import log
from approver.model.decision import DENY_REASONS, Decision, HeadStart, JoinState, Reason, Verdict
from approver.model.names import matches
from approver.model.request import HEAD_START_SECONDS, Kind, Request, State
from approver.model.times import TIMELESS
from approver.policy.rules.last_reads import JUST_READ
from approver.policy.verdict import judge
from approver.sections.rules import Rules

_DECISIONS_PER_TURN = 8
_CRASH_RETRY = 60


class _Write(NamedTuple):
    request: Request
    kept: str
    decision: Decision


def _stops_a_join(request: Request, decision: Decision) -> bool:
    """Say whether kube-controller-manager could approve this join unless we write the decision."""
    is_denied = decision.verdict is Verdict.DENY and decision.reason in DENY_REASONS
    return request.is_join and request.held_for is None and (is_denied or decision.hold is not None)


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
    api: RequestApi
    leadership: Leader
    clock: Clock
    may_write: Callable[[], bool]
    """Says whether the sources have been read, and the log can be written."""
    sees_all_requests: Callable[[], bool]
    spawn: Callable[[Coroutine[None, None, None]], None]

    listed_in_term: int = 0
    """The term in which the requests were last listed. A new leader must first see what the last one approved."""
    evaluations: int = 0
    _listing_in_term: int = 0
    _not_listed: set[str] | None = None
    """While a list is read, the pending requests that it has not shown yet."""
    _slots: int = 0
    _readers: int = 0
    _turns: Turns = field(init=False)

    def __post_init__(self) -> None:
        self._turns = Turns(self.queue, self.duties.workers, self._start_loading, self.questions.hold_back)

    @property
    def writes_in_flight(self) -> int:
        return len(self._turns.writing)

    @property
    def is_idle(self) -> bool:
        return not (self.queue.peek() or self.queue.most_urgent() or self._turns.writing or self._readers)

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
        self._unload(pending)
        if pending in self._turns.writing:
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
        if not self._may_stop_joins:
            return self.writer.paused_until if self.writer.paused_until > now else TIMELESS
        next_timer = self.queue.fire_timers(now)
        self._take_slot()
        return min(next_timer, self._keep_reads_fresh(now))

    @property
    def _may_stop_joins(self) -> bool:
        return bool(self.leadership.term) and self.may_write() and self.clock.now() >= self.writer.paused_until

    @property
    def _only_deadlines(self) -> bool:
        """An approval needs a current list of all requests. That can take long, and stopping a join cannot wait."""
        return self.leadership.term != self.listed_in_term or not self.sees_all_requests()

    def _peek(self) -> Turn | None:
        return self._turns.peek(only_deadlines=self._only_deadlines) if self._may_stop_joins else None

    def _take_slot(self) -> None:
        """Start another slot's task if requests are queued and all running tasks are waiting for a write."""
        if self._slots == self.writes_in_flight < self.duties.workers and self._peek():
            self._slots += 1
            self.spawn(self._use_slot())

    async def _use_slot(self) -> None:
        judged = 0
        try:
            while await self.writer.log_in() and self._may_stop_joins:
                if (turn := self._turns.take(only_deadlines=self._only_deadlines)) is None:
                    return
                if write := self._judge(turn):
                    await (self._write_head_start if write.decision.head_start else self._write_verdict)(turn, write)
                elif (judged := judged + 1) % _DECISIONS_PER_TURN == 0:
                    await asyncio.sleep(0)
        finally:
            self._slots -= 1

    def _keep_reads_fresh(self, now: float) -> float:
        """Keep the next join's reads fresh while slow writes fill every slot.

        Otherwise they would be too old whenever a slot came free.
        """
        while (
            self.writes_in_flight == self.duties.workers and not self._only_deadlines and (pending := self.queue.peek())
        ):
            if pending.priority is not Priority.ANSWERED or not pending.kept:
                break
            if now < pending.queued_at + JUST_READ:
                return pending.queued_at + JUST_READ
            if self._judge(Turn(pending, Line.MAIN)):
                self.queue.enqueue(pending, Priority.ANSWERED)
        return TIMELESS

    def _judge(self, turn: Turn) -> _Write | None:
        """Return what to write, or else leave the request waiting, reading or queued behind others."""
        pending, now = turn.pending, self.clock.now()
        request, kept = pending.loaded or (pending.request, pending.kept)
        self.evaluations += 1
        try:
            decision = judge(request, self.index, self.settings, now)
        except Exception:  # noqa: BLE001 - one request must not stop the others
            log.exception("cannot judge this request, so it stays pending", csr=request.name)
            self._retry(pending, "judging it failed", _CRASH_RETRY)
            return None
        is_urgent = _stops_a_join(request, decision) and request.revision != pending.answered_revision
        # Joins for one host are taken newest first, so one that may be approved keeps its place in the main line.
        if turn.line is Line.DEADLINES and not is_urgent:
            self.queue.can_wait(pending)
            return None
        self._unload(pending)
        if not self._needs_a_write(pending, request, decision, now):
            return None
        is_refusal = decision.verdict is Verdict.DENY or decision.hold is not None
        if is_refusal and turn.line is Line.MAIN and pending.kept:
            # A flood of bad requests must not fill the slots that good ones need.
            self.queue.enqueue(pending, Priority.DEADLINE if is_urgent else Priority.DENIAL)
            return None
        if is_urgent and decision.verdict is Verdict.DENY and pending.error and not pending.kept:
            # A requester can make its request so large that etcd has no room for our denial. A hold takes less.
            decision = replace(decision, verdict=Verdict.WAIT, head_start=HeadStart(JoinState.HELD, decision.reason))
        return _Write(request, kept, decision)

    def _needs_a_write(self, pending: Pending, request: Request, decision: Decision, now: float) -> bool:
        """Note a decision, and start the reads that it needs. Say whether it can be written now."""
        pending.had_host |= bool(decision.hosts)
        if decision.verdict is Verdict.APPROVE and decision.kind is not Kind.BOOTSTRAP and not self.duties.dry_run:
            self.queue.note(pending, decision)
            return True
        self.queue.wait(pending, decision)
        if fetch := self.questions.ask(decision):
            self.spawn(fetch)
        if decision.admission:
            if not self.duties.dry_run and self.rivals.wait_for_a_busy_rival(pending, decision):
                return False
            self.rivals.claim(pending)
            if not self.duties.dry_run and self._must_check_rivals(pending, decision, now):
                return False
        elif self._must_check_last_write(pending, now):
            return False
        if decision.verdict.is_final and not self.duties.dry_run:
            return True
        self.tell(Judged(request, pending.decision or decision, pending.seen))
        self.queue.wake_at(pending, decision.recheck_at)
        may_answer = not self.duties.dry_run and request.revision != pending.answered_revision
        if may_answer and decision.head_start and not decision.head_start.is_shown_by(request):
            return True
        pending.error = pending.error if decision.needs else ""
        return False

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
        if now < not_before:
            self.queue.wake_at(pending, not_before)  # Evidence against it still wakes it meanwhile.
        else:
            self._read(pending, partial(self.rivals.check, pending, rivals), "its rivals")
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

    def _start_loading(self, pending: Pending) -> None:
        self._read(pending, partial(self._load, pending), "it")

    def _unload(self, pending: Pending) -> None:
        pending.loaded = None
        self._turns.loading.discard(pending)

    async def _load(self, pending: Pending) -> None:
        obj = await self.api.read_again(pending.request)
        if obj and (request := read_request(obj)).state is State.PENDING:
            pending.loaded = request, keep_for_writing(obj)
        else:
            self._retry(pending)  # The watch will soon show what became of it.

    async def _confirm_pending(self, pending: Pending) -> None:
        obj = await self.api.read_again(pending.request)
        if obj and read_request(obj).state is State.PENDING:
            pending.may_be_approved, pending.unanswered = False, None
        else:
            self._retry(pending)

    async def _send(self, turn: Turn, write: _Write) -> WriteResult:
        self.queue.start_writing(turn.pending)
        if write.decision.admission or (write.decision.head_start and not write.decision.hold):
            self.questions.forget_reads(write.decision.keys)
        with self._turns.while_writing(turn):
            self._take_slot()
            return await self.writer.write(write.request.name, write.kept, write.decision)

    async def _write_head_start(self, turn: Turn, write: _Write) -> None:
        pending, result = turn.pending, await self._send(turn, write)
        if result.outcome is Outcome.WRITTEN:
            pending.error, pending.answered_revision = "", write.request.revision
            self.tell(HeadStartWritten(write.request, write.decision))
        # Even a write that worked is followed by a pause, which grows, so that two installs that disagree do not keep
        # the API server busy.
        self._after_write(pending, write.decision, result)

    async def _write_verdict(self, turn: Turn, write: _Write) -> None:
        pending, (request, _, decision) = turn.pending, write
        pending.sent_at = self.clock.now()
        try:
            result = await self._send(turn, write)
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
        self._unload(pending)
        now = self.clock.now()
        has_a_deadline = pending.request.is_join and now < pending.seen + HEAD_START_SECONDS
        self.queue.back_off(pending, now + wait + min(pause(pending.failures), 1 if has_a_deadline else TIMELESS))
        pending.failures, pending.error = pending.failures + 1, error or pending.error
