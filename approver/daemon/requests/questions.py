"""Fetch what decisions ask for, and wake them when it has come."""

import asyncio
from collections.abc import Iterable
from contextlib import nullcontext

from approver.clock import Clock
from approver.daemon.requests.queue import Priority, Queue
from approver.daemon.requests.silence import Silences
from approver.engine.fetching import Fetcher
from approver.engine.index import Index
from approver.model.evidence import Answer, NodeRead, ObjectRead, Question, Reread, Result

_READS = NodeRead | ObjectRead


class Questions:
    """One decision's reads are made together, so that all are equally fresh when it is judged again."""

    def __init__(self, fetcher: Fetcher, index: Index, queue: Queue, at_once: int, clock: Clock) -> None:
        self.silences = Silences()
        self.answers_used = asyncio.Event()
        """Set while no answered request queues. Reading faster than we write would only let answers go stale."""
        self._fetcher = fetcher
        self._index = index
        self._queue = queue
        self._clock = clock
        self._asked: set[Question] = set()
        self._read_slots = asyncio.Semaphore(at_once)

    def new_among(self, needs: Iterable[object]) -> list[Question]:
        """Return the questions that are not being fetched yet. The caller must `fetch` them."""
        questions = [need for need in needs if isinstance(need, Question) and need not in self._asked]
        self._asked.update(questions)
        return questions

    async def fetch(self, questions: list[Question]) -> None:
        async with self._read_slots if isinstance(questions[0], _READS) else nullcontext():
            await self.answers_used.wait()
            results = await self._fetcher.answer_all(filter(self._queue.wakeups.is_awaited, questions))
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

    def spend_reads(self, consulted: Iterable[object]) -> None:
        """An approval lets the Node appear, so the next request must look again."""
        for key in consulted:
            if isinstance(key, _READS) and not (isinstance(key, NodeRead) and key.with_lease):
                self._index.answers.pop(key, None)
