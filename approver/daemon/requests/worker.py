"""Take one pending request as far as it can go: decide, then fetch, write or wait."""

import asyncio
from collections.abc import Callable, Coroutine, Mapping
from dataclasses import dataclass, field, replace

from approver.clock import Clock
from approver.daemon.leadership import Leadership
from approver.daemon.reporting.logs import log
from approver.daemon.reporting.reporter import Reporter
from approver.daemon.requests.questions import Questions
from approver.daemon.requests.queue import Pending, Priority, Queue, Settlement, Stage
from approver.daemon.requests.writer import Outcome, Writer, WriteResult
from approver.engine.claims import admitted_node
from approver.engine.index import Index
from approver.engine.wiring.follow import Follower
from approver.errors import cause_of
from approver.kube.backoff import pause
from approver.kube.csr import keep_for_writing, read_request
from approver.model import keys
from approver.model.decision import Decision, Verdict
from approver.model.evidence import Sync
from approver.model.request import CLIENT_SIGNER, Request, State
from approver.policy import decide
from approver.policy.identity import CLAIM_SECONDS
from approver.settings import Settings

RIVAL_HOLD_SECONDS = 1
"""Another approver may have seen an older rival alone, and be approving it now."""
_RIVALS_READ = 20
_LOADS_AT_ONCE = 2
_CRASH_RETRY = 60


@dataclass(eq=False)
class Worker:
    """Moves requests through the queue's stages, and holds a claim on each host that one is about to be given."""

    settings: Settings
    index: Index
    queue: Queue
    questions: Questions
    writer: Writer
    reporter: Reporter
    leadership: Leadership
    followers: Mapping[str, Follower]
    spawn: Callable[[Coroutine[None, None, None]], None]
    clock: Clock
    dry_run: bool = False
    listed_in_term: int = 0
    """The term in which the requests were last listed. A new leader must first see what the last one approved."""
    evaluations: int = 0
    _loading: int = 0
    _claimed_at: dict[Pending, float] = field(default_factory=dict)

    @property
    def may_write(self) -> bool:
        return 0 < self.leadership.term == self.listed_in_term

    @property
    def is_idle(self) -> bool:
        return not (self.queue.peek() or self.writer.in_flight or self._loading)

    def step(self) -> bool:
        """Judge the next request, unless its verdict would have to wait for the writer. Say whether one was."""
        one = self.queue.peek()
        if one and one.priority is Priority.ANSWERED:
            self.questions.answers_used.clear()
        else:
            self.questions.answers_used.set()
        if one is None or not self.writer.has_room(for_denial=one.priority is Priority.DENIAL):
            return False
        if one.kept:
            self._judge(one, one.request, one.kept)
        elif self._loading < _LOADS_AT_ONCE:
            self._loading += 1
            self.queue.start_loading(one)
            self.spawn(self._load_and_judge(one))
        else:
            return False
        return True

    async def _load_and_judge(self, one: Pending) -> None:
        try:
            obj = await self.writer.read(one.request)
            request = read_request(obj) if obj else None
            if obj and request and request.state is State.PENDING and one.stage is Stage.LOADING:
                self._judge(one, request, keep_for_writing(obj))
            else:
                self._retry(one)
        except Exception as error:  # noqa: BLE001 - one request must not stop the others
            self._retry(one, f"it cannot be read again: {cause_of(error)}")
        finally:
            self._loading -= 1

    def _judge(self, one: Pending, request: Request, kept: str) -> None:
        now, was_deferred = self.clock.now(), one.priority >= Priority.DENIAL
        self.evaluations += 1
        try:
            decision = decide(request, self.index, self.settings, now)
        except Exception:  # noqa: BLE001 - one request must not stop the others
            log.exception("cannot judge this request, so it stays pending", csr=request.name)
            self.queue.back_off(one, now + _CRASH_RETRY, "judging it failed")
            return
        stored = self.queue.judged(one, decision)
        self._ask_for(decision)
        self._claim(one, decision, now)
        if self.dry_run or decision.verdict in (Verdict.WAIT, Verdict.IGNORE):
            if not decision.needs:
                self.queue.nothing_to_write(one)
            self.queue.wake_at(one, self.reporter.unwritten(one, stored, now))
            self.queue.wake_at(one, decision.recheck_at)
        elif decision.verdict is Verdict.DENY and not was_deferred:
            self.queue.enqueue(one, Priority.DENIAL)
        else:
            self.queue.start_writing(one)
            self.writer.reserve(one, decision)
            self.spawn(self._write(one, request, kept, decision))

    def _ask_for(self, decision: Decision) -> None:
        for source in (*decision.polls, *(need.source for need in decision.needs if isinstance(need, Sync))):
            self.followers[source].refresh()
        if questions := self.questions.new_among(decision.needs):
            self.spawn(self.questions.fetch(questions))

    def _claim(self, one: Pending, decision: Decision, now: float) -> None:
        """Hold the host from before the last reads, so that rivals are taken in the queue's order, not the answers'."""
        node = one.request.node
        if node and decision.admission:
            self._claimed_at.setdefault(one, now)
            if self.index.claim(node, one.request.uid, now):
                self.queue.wake([keys.claim(node)])
            if decision.verdict is Verdict.APPROVE:
                self.questions.spend_reads(decision.keys)
        elif not one.in_doubt:
            self._release(one)

    def _release(self, one: Pending) -> None:
        self._claimed_at.pop(one, None)
        if (node := one.request.node) and self.index.release(node, one.request.uid):
            self.queue.wake([keys.claim(node)])

    async def _write(self, one: Pending, request: Request, kept: str, decision: Decision) -> None:
        async def is_still_right() -> bool:
            return (decision.admission is None or await self._rivals_are_out(one, decision)) and self.may_write

        result = await self.writer.write(one, kept, decision, is_still_right)
        if result.outcome is Outcome.WRITTEN:
            self.queue.remove(one)
            self._claimed_at.pop(one, None)
            self.reporter.written(one, request, decision, self.clock.now())
        else:
            self._not_written(one, decision, result)

    async def _rivals_are_out(self, one: Pending, decision: Decision) -> bool:
        """Ask the API server itself whether anyone has approved another name of this host."""
        names = keys.claimed_names(decision.keys)
        rivals = [rival for rival in self.queue.of_nodes(names) if rival.request.signer == CLIENT_SIGNER]
        rivals.sort(key=lambda rival: rival.seen)
        overtaken = [rival.seen for rival in rivals if rival.seen <= self._claimed_at.get(one, 0)]
        if overtaken and (hold := max(overtaken) + RIVAL_HOLD_SECONDS - self.clock.now()) > 0:
            await asyncio.sleep(hold)
        for obj in filter(None, [await self.writer.read(rival.request) for rival in rivals[:_RIVALS_READ]]):
            self.note_settled(read_request(obj))
        since = self.clock.now() - CLAIM_SECONDS
        return not any((self.index.claimed_at(name) or since) > since for name in names)

    def _not_written(self, one: Pending, decision: Decision, result: WriteResult) -> None:
        if result.outcome in (Outcome.CONFLICT, Outcome.UNKNOWN):
            self.queue.doubt(one, decision if result.outcome is Outcome.UNKNOWN else None)
        if one.stage is Stage.DONE:
            self._conclude(one)
            return
        if result.error and result.error != one.error:
            log.error("cannot write the verdict", csr=one.request.name, verdict=decision.verdict, error=result.error)
        self._retry(one, result.error, result.retry_after)

    def _retry(self, one: Pending, error: str = "", wait: float = 0) -> None:
        self.queue.back_off(one, self.clock.now() + wait + pause(one.failures), error)

    def ended(self, one: Pending, settlement: Settlement | None) -> None:
        """Learn a request's fate: it was settled, or else deleted while it was pending."""
        self.queue.end(one, settlement)
        if not self.writer.is_writing(one):
            self._conclude(one)

    def _conclude(self, one: Pending) -> None:
        settlement, sent = one.settlement, one.unanswered
        if settlement and sent and sent.reason == settlement.request.settled_reason:
            self.reporter.written(one, settlement.request, sent, self.clock.now())
        elif settlement:
            self.report_foreign(settlement, one.decision)
        self.reporter.forget(one)
        if settlement:
            self.note_settled(settlement.request)
        if one.fate_known:
            self._release(one)

    def report_foreign(self, settlement: Settlement, ours: Decision | None) -> None:
        """Record a verdict of someone else's, with what ours was or would have been."""
        if not self.leadership.term:
            return
        request = replace(settlement.request, state=State.PENDING)
        if ours is None or ours.needs or not ours.evidence:
            ours = decide(request, self.index, self.settings, self.clock.now())
        self.reporter.settled(settlement, ours)

    def note_settled(self, request: Request) -> None:
        if (node := admitted_node(request)) and request.settled_at > self.clock.now() - CLAIM_SECONDS:
            self.index.note_approved(node, request.settled_at)
            self.queue.wake([keys.claim(node)])

    def forget(self) -> None:
        self._claimed_at = {one: when for one, when in self._claimed_at.items() if one.stage is not Stage.DONE}
