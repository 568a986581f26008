"""Fetch what decisions ask for, and wake them when it has come."""

import asyncio
from collections.abc import Awaitable, Callable, Coroutine, Iterable
from contextlib import nullcontext

from approver.clock import Clock
from approver.deciding.pending import Priority
from approver.deciding.queue import Queue
from approver.deciding.silence import Silences
from approver.engine.index import Index
from approver.model.decision import Decision
from approver.model.evidence import Answer, NodeRead, ObjectRead, Question, Reread, Result, Sync

_READS = NodeRead | ObjectRead


class Questions:
    """One decision's reads are made together, so that all are equally fresh when it is judged again."""

    def __init__(
        self,
        answer_all: Callable[[Iterable[Question]], Awaitable[dict[Question, Result]]],
        refresh: Callable[[str], None],
        index: Index,
        queue: Queue,
        at_once: int,
        clock: Clock,
    ) -> None:
        self.silences = Silences()
        self._answer_all = answer_all
        self._refresh = refresh
        self._index = index
        self._queue = queue
        self._clock = clock
        self._asked: set[Question] = set()
        # Anyone with a token can file joins that need a pass. Their reads must not delay those for an approval.
        self._for_approvals, self._for_passes = asyncio.Semaphore(at_once), asyncio.Semaphore(at_once)
        self._may_read = asyncio.Event()

    def hold_back(self, answers_are_queued: bool) -> None:
        """Pause new reads while earlier answers still wait for a write slot, since the new ones would get too old."""
        if answers_are_queued:
            self._may_read.clear()
        else:
            self._may_read.set()

    def ask(self, decision: Decision) -> Coroutine[None, None, None] | None:
        """Ask the sources that a decision waits for to refresh.

        If it also needs new reads, return a coroutine that makes them.
        """
        for source in (*decision.polls, *(need.source for need in decision.needs if isinstance(need, Sync))):
            self._refresh(source)
        questions = [need for need in decision.needs if isinstance(need, Question) and need not in self._asked]
        self._asked.update(questions)
        readers = self._for_approvals if decision.admission else self._for_passes
        return self._fetch(questions, readers) if questions else None

    async def _fetch(self, questions: list[Question], readers: asyncio.Semaphore) -> None:
        async with readers if isinstance(questions[0], _READS) else nullcontext():
            await self._may_read.wait()
            results = await self._answer_all(filter(self._queue.wakeups.is_awaited, questions))
        self._asked.difference_update(questions)
        for question, result in results.items():
            self._index.answers[question] = Answer(self._completed(question, result), self._clock.now())
        self._queue.wake(questions, Priority.ANSWERED)

    def _completed(self, question: Question, result: Result) -> Result:
        if isinstance(question, NodeRead) and question.with_lease:
            return self.silences.observe(question.node, result, self._clock.elapsed())
        if isinstance(question, ObjectRead) and isinstance(result, Reread):
            return Reread(self._index.adopt(question.source, result.item))
        return result

    def forget_reads(self, consulted: Iterable[object]) -> None:
        """Drop the reads that an approval or a pass used. Its Node may now appear, so the next must read again."""
        for key in consulted:
            if isinstance(key, _READS) and not (isinstance(key, NodeRead) and key.with_lease):
                self._index.answers.pop(key, None)
