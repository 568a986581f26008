"""The core for one cluster, put together: sources feed the index, and the worker judges and writes.

The rest of the program can stop it from writing, through `may_write`. Beyond that, it only listens.
"""

import asyncio
from collections.abc import Callable, Coroutine, Iterator
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from approver.clock import Clock
from approver.deciding.duties import Duties
from approver.deciding.leadership import Leadership
from approver.deciding.listener import Listener, SourceUpdated, Status, View, tell
from approver.deciding.questions import Questions
from approver.deciding.queue import Queue
from approver.deciding.rivals import Rivals
from approver.deciding.watch import RequestWatch
from approver.deciding.worker import Worker
from approver.deciding.writer import Writer
from approver.engine import catalog
from approver.engine.fetching import Fetcher
from approver.engine.index import Index, health_after
from approver.engine.wiring.follow import Follower, Subscriber
from approver.errors import cause_of
from approver.kube.client import Client
from approver.kube.fields import Json, qualified_name
from approver.kube.limits import MOST_REQUESTS
from approver.kube.request_api import Requests
from approver.kube.resources import CSRS
from approver.kube.watch import Watcher
from approver.log import log
from approver.model.inventory import Family, Item, Role
from approver.model.request import CSR_SOURCE
from approver.model.sources import Changed, Failed, Health, Listed, Meter, Update
from approver.policy.facts import Overview
from approver.policy.inquiry import CLAIM_SECONDS
from approver.settings.schema import Settings
from approver.sources.interface import Inventory

Follow = Callable[[Inventory, Client, Subscriber, Meter, Clock], Follower]

_BLOCKED_POLL = 0.02
_MOST_SET_ASIDE_NAMED = 100
_TICK_SECONDS = 1
_TIDY_SECONDS = 30
_ANSWER_SECONDS = 120


class Outside(NamedTuple):
    """What the core is given by the code that reports on it."""

    listen: Callable[[View], Listener]
    meter: Callable[[str], Meter]
    may_write: Callable[[], bool]
    """False while the log cannot be written, so that no approval goes unrecorded."""


class Controller:
    """Follows one cluster's requests and sources, and settles the requests while this process leads."""

    def __init__(
        self,
        settings: Settings,
        duties: Duties,
        client: Client,
        leadership: Leadership,
        clock: Clock,
        follow: Follow,
        outside: Outside,
    ) -> None:
        """Raises InputError, before anything starts, for a file or kubeconfig that cannot be used."""
        self.synced = False
        self.is_stopping = False
        """Once set, no new write is started."""
        self.csr_health = Health()
        self._client, self._leadership, self._clock, self._may_write = client, leadership, clock, outside.may_write
        self._wakeup = asyncio.Event()
        self._tasks = asyncio.TaskGroup()
        self._set_aside: set[str] = set()

        inventories = {inventory.source.name: inventory for inventory in catalog.inventories(settings)}
        self._index = index = Index((inventory.source for inventory in inventories.values()), settings.policy.domains)
        self._queue = queue = Queue(self._wakeup.set, clock)
        self._tell = partial(tell, outside.listen(self))
        self._followers = followers = {
            name: follow(inventory, client, self, outside.meter(name), clock) for name, inventory in inventories.items()
        }
        csr_client = client.metered(outside.meter(CSR_SOURCE))
        api = Requests(csr_client)
        fetcher = Fetcher(client, settings, lambda read: followers[read.source].reread(read.key), outside.meter)
        self._questions = Questions(
            fetcher.answer_all, lambda source: followers[source].refresh(), index, queue, duties.workers, clock
        )
        self._worker = Worker(
            settings,
            duties,
            index,
            queue,
            self._questions,
            Rivals(index, queue, api, duties.workers, clock),
            Writer(api, clock),
            self._tell,
            api,
            leadership,
            clock,
            may_write=lambda: self.synced and not self.is_stopping and self._may_write(),
            sees_all_requests=lambda: self.csr_health.up,
            spawn=self._spawn,
        )
        sink = RequestWatch(self._worker, settings, self.post, partial(self.set_aside, source=CSR_SOURCE))
        self.requests = replace(CSRS, most=MOST_REQUESTS if settings.workload_cluster else None)
        self.read_request = sink.read
        self._csr_watcher = Watcher(csr_client, self.requests, sink, clock)

    @property
    def facts(self) -> Overview:
        return self._index

    def status_of(self, name: str) -> Status | None:
        return pending.status() if (pending := self._queue.pending.get(name)) else None

    def statuses(self) -> Iterator[Status]:
        return (pending.status() for pending in list(self._queue.pending.values()))

    @property
    def is_ready(self) -> bool:
        return self.synced and self.csr_health.up and self._index.health(Family.NODES).up

    @property
    def can_admit(self) -> bool:
        """Say whether a good node's join would be judged now, were this process the leader."""
        sources = self._index.in_role(Role.MACHINE)
        return self.is_ready and not self.is_stopping and all(self._index.health(source.name).up for source in sources)

    @property
    def is_idle(self) -> bool:
        return self.synced and self._worker.is_idle

    @property
    def writes_in_flight(self) -> int:
        return self._worker.writes_in_flight

    @property
    def evaluations(self) -> int:
        return self._worker.evaluations

    async def run(self) -> None:
        """Run until cancelled. If any task raises, all are cancelled and this raises."""
        self._leadership.listeners.add(self._wakeup.set)
        try:
            async with self._tasks:
                for work in (self._csr_watcher.run, self._tidy, *(one.run for one in self._followers.values())):
                    self._spawn(work())
                await self._decide()
        finally:
            self._leadership.listeners.discard(self._wakeup.set)

    def free_memory(self) -> None:
        """Drop the requests and hosts of a controller that has stopped for good.

        Its parts refer to each other, so Python would keep them until its next full collection, which is rare.
        """
        self._queue.clear()
        for source in self._index.all_sources:
            self._index.apply(Listed(source, {}, 0))

    def _spawn(self, work: Coroutine[None, None, None]) -> None:
        self._tasks.create_task(work).add_done_callback(lambda _: self._wakeup.set())

    async def _decide(self) -> None:
        loop, relisted_for, next_batch = asyncio.get_running_loop(), 0, 0.0
        while True:
            self._wakeup.clear()
            term = self._leadership.term
            if self.csr_health.up and term not in (0, relisted_for, self._worker.listed_in_term):
                relisted_for = term
                self._csr_watcher.relist()
            if self._clock.elapsed() >= next_batch:
                next_batch = self._clock.elapsed() + _TICK_SECONDS
                self._queue.wake_in_batch()
            seconds = max(0, self._worker.turn() - self._clock.now()) if self._may_write() else _BLOCKED_POLL
            timer = loop.call_later(min(seconds, _TICK_SECONDS), self._wakeup.set)
            await self._wakeup.wait()
            timer.cancel()

    async def _tidy(self) -> None:
        while True:
            await asyncio.sleep(_TIDY_SECONDS)
            now = self._clock.now()
            claims_before = now + self._client.skew - CLAIM_SECONDS
            self._index.forget(claims_before=claims_before, answers_before=now - _ANSWER_SECONDS)
            self._questions.silences.forget(self._clock.elapsed())
            self._queue.compact()
            if len(self._set_aside) == _MOST_SET_ASIDE_NAMED:
                self._set_aside.pop()  # Room for one more line, so that a flood of them stays visible.

    # Called by the sources.

    def post(self, update: Update) -> None:
        name = update.source
        if isinstance(update, Failed) and name in (CSR_SOURCE, Family.NODES):
            self._questions.silences.interrupt()
        if name == CSR_SOURCE:
            before = self.csr_health
            self.csr_health = after = health_after(before, update)
        else:
            before = self._index.health(name)
            self._queue.wake(self._index.apply(update, self._clock.now()))
            after = self._index.health(name)
        if isinstance(update, Changed):
            return
        self._wakeup.set()
        self._tell(SourceUpdated(update, before, after))
        if not self.synced and self.csr_health.up and not self._index.is_loading():
            self.synced = True
            log.info("caches synced", pending=len(self._queue.pending), nodes=len(self._index.table(Family.NODES)))

    def set_aside(self, obj: Json, error: Exception, **fields: str) -> None:
        name = qualified_name(obj)[:300]
        if self._client.share:
            self._client.share.count_unreadable()
        if name not in self._set_aside and len(self._set_aside) < _MOST_SET_ASIDE_NAMED:
            self._set_aside.add(name)
            log.warning("object set aside", **fields, name=name, error=cause_of(error))

    def item(self, source: str, key: str) -> Item | None:
        return self._index.table(source).get(key)

    def is_awaited(self, source: str) -> bool:
        return self._queue.wakeups.polls[source] > 0
