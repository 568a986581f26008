"""All that the daemon holds for one cluster, and the tasks that keep it moving."""

import asyncio
from collections.abc import Callable, Collection, Coroutine
from contextlib import aclosing
from dataclasses import dataclass, replace
from functools import partial

from approver.clock import Clock, ServerClock
from approver.daemon.options import Options
from approver.deciding.leadership import Leadership
from approver.deciding.pending import Pending
from approver.deciding.questions import Questions
from approver.deciding.queue import Queue
from approver.deciding.rivals import Rivals
from approver.deciding.watch import RequestWatch
from approver.deciding.worker import Worker
from approver.deciding.writer import Writer
from approver.engine import catalog
from approver.engine.fetching import Fetcher
from approver.engine.index import Index, health_after
from approver.engine.wiring.follow import Follower, Subscriber, follow
from approver.errors import cause_of
from approver.kube.client import Client
from approver.kube.fields import Json, qualified_name
from approver.kube.limits import MOST_REQUESTS
from approver.kube.resources import CSRS
from approver.kube.watch import Watcher
from approver.log import log
from approver.model.decision import Verdict
from approver.model.inventory import Family, Item, Role
from approver.model.request import CSR_SOURCE
from approver.model.sources import Changed, Failed, Health, Listed, Meter, Update
from approver.policy.inquiry import CLAIM_SECONDS
from approver.settings.schema import Settings
from approver.sources.interface import Inventory
from approver.telling.reporting.certificate_checks import CertificateChecks
from approver.telling.reporting.events import EventRecorder
from approver.telling.reporting.gauges import ClusterState
from approver.telling.reporting.logs import LogOutput
from approver.telling.reporting.metrics import Metrics
from approver.telling.reporting.news import News
from approver.telling.reporting.reporter import Reporter
from approver.telling.reporting.risk import RiskForecast
from approver.telling.review.history import History
from approver.telling.review.stuck import WRITE_FAILED, Waiting

Follow = Callable[[Inventory, Client, Subscriber, Meter, Clock], Follower]

_BLOCKED_LOG_POLL = 0.02
_MOST_FAULTS_NAMED = 20
_MOST_SET_ASIDE_NAMED = 100
_TICK_SECONDS = 1
_TIDY_SECONDS = 30
_ANSWER_SECONDS = 120


@dataclass(frozen=True)
class Process:
    """What the reconcilers of one process share."""

    options: Options
    leadership: Leadership
    logs: LogOutput
    clock: Clock


class Reconciler:
    """Follows one cluster's requests and sources, and settles the requests while this process leads."""

    def __init__(self, settings: Settings, client: Client, process: Process, follow: Follow = follow) -> None:
        """Raises InputError, before anything starts, for a file or kubeconfig that cannot be used."""
        options, clock = process.options, process.clock
        self.settings = settings
        self.process = process
        self.metrics = metrics = Metrics()
        self.synced = False
        self.is_stopping = False
        """Once set, no new write is started."""
        self.csr_health = Health()
        self._client = client
        self._wakeup = asyncio.Event()
        self._tasks = asyncio.TaskGroup()
        self._set_aside: set[str] = set()

        inventories = {inventory.source.name: inventory for inventory in catalog.inventories(settings)}
        self.index = Index((inventory.source for inventory in inventories.values()), settings.policy.domains)
        self._followers = {
            name: follow(inventory, client, self, metrics.meter(name), clock) for name, inventory in inventories.items()
        }
        self.server_clock = server_clock = ServerClock(clock, lambda: client.skew)
        self._watching_since = int(clock.now()) - 1
        self.risk = RiskForecast(self.index, settings, clock)
        self.events = EventRecorder(client)
        self.reporter = Reporter(metrics, None if options.dry_run else self.events, server_clock)

        csr_client = client.metered(metrics.meter(CSR_SOURCE))
        fetcher = Fetcher(client, settings, lambda read: self._followers[read.source].reread(read.key), metrics.meter)
        self._queue = queue = Queue(self._wakeup.set, clock)
        self._questions = Questions(fetcher, self._followers, self.index, queue, options.workers, clock)
        self._news = News(settings, self.index, self.reporter, clock)
        self._worker = Worker(
            settings,
            options,
            self.index,
            queue,
            self._questions,
            Rivals(self.index, queue, csr_client, options.workers, clock),
            Writer(csr_client, clock),
            self._news,
            csr_client,
            process.leadership,
            clock,
            is_current=lambda: self.synced and self.csr_health.up and not (self.is_stopping or process.logs.is_behind),
            spawn=self._spawn,
        )
        self.certificates = CertificateChecks(
            settings,
            self.index,
            client,
            clock,
            options.certificate_interval,
            may_look=lambda: bool(process.leadership.term) and self.is_ready and self._worker.is_idle,
        )
        self._requests = RequestWatch(self._worker, settings, self.post, partial(self.set_aside, source=CSR_SOURCE))
        requests = replace(CSRS, most=MOST_REQUESTS if settings.workload_cluster else None)
        self._csr_watcher = Watcher(csr_client, requests, self._requests, clock)
        self._review_backlog = partial(
            self._news.backlog.review,
            csr_client,
            requests,
            self._requests.read,
            may_go_on=lambda: self.synced and not (self.index.is_loading() or process.logs.is_behind),
            report=self._news.saw_in_backlog,
        )

    @property
    def is_ready(self) -> bool:
        return self.synced and self.csr_health.up and self.index.health(Family.NODES).up

    @property
    def can_admit(self) -> bool:
        """Say whether a good node's join would be judged now, were this process the leader."""
        sources = self.index.in_role(Role.MACHINE)
        return self.is_ready and not self.is_stopping and all(self.index.health(source.name).up for source in sources)

    @property
    def writes_in_flight(self) -> int:
        return self._worker.writes_in_flight

    @property
    def is_idle(self) -> bool:
        return self.synced and self.csr_health.up and self._worker.is_idle and self.events.is_idle

    @property
    def pending(self) -> Collection[Pending]:
        """Return the pending requests, to be read and not changed."""
        return self._queue.pending.values()

    @property
    def history(self) -> History:
        return self._requests.history

    def state(self) -> ClusterState:
        return ClusterState(
            self.settings,
            self.index,
            self.metrics,
            self.history,
            self._watching_since,
            self.csr_health,
            map(_as_waiting, list(self.pending)),
            self._worker.evaluations,
            self.risk.at_risk,
            bool(self.process.leadership.term),
            self.process.clock.now(),
            self.server_clock.now(),
            self._client,
        )

    async def run(self) -> None:
        """Run until cancelled. If any task raises, all are cancelled and this raises."""
        listeners = self.process.leadership.listeners
        listeners.add(self._wakeup.set)
        try:
            async with aclosing(self._client), self._tasks:
                for work in (self._csr_watcher.run, self.events.run, self._keep_house, self._review_backlog):
                    self._spawn(work())
                for follower in self._followers.values():
                    self._spawn(follower.run())
                if self.certificates.interval:
                    self._spawn(self.certificates.run())
                await self._decide()
        finally:
            listeners.discard(self._wakeup.set)
            self._news.catch_up(at_once=True)

    def free_memory(self) -> None:
        """Drop the requests and hosts of a reconciler that has stopped for good.

        Its parts refer to each other, so Python would keep them until its next full collection, which is rare.
        """
        self._queue.clear()
        for source in self.index.all_sources:
            self.index.apply(Listed(source, {}, 0))

    def _spawn(self, work: Coroutine[None, None, None]) -> None:
        self._tasks.create_task(work).add_done_callback(lambda _: self._wakeup.set())

    async def _decide(self) -> None:
        loop, relisted_for = asyncio.get_running_loop(), 0
        while True:
            self._wakeup.clear()
            term = self.process.leadership.term
            if self.csr_health.up and term not in (0, relisted_for, self._worker.listed_in_term):
                relisted_for = term
                self._csr_watcher.relist()
            timer = loop.call_later(min(self._turn(), _TICK_SECONDS), self._wakeup.set)
            await self._wakeup.wait()
            timer.cancel()

    def _turn(self) -> float:
        """Let the worker start what is due. Return how many seconds to wait before doing that again."""
        if self.process.logs.is_behind:
            return _BLOCKED_LOG_POLL
        due, now = self._worker.turn(), self.process.clock.now()
        is_shown = self.process.options.metrics_address and self.process.leadership.term
        if is_shown and self.synced and self._worker.is_idle and self.risk.is_due:
            self.risk.step(now)
            return 0.001
        return max(0, due - now)

    async def _keep_house(self) -> None:
        clock = self.process.clock
        while True:
            for _ in range(_TIDY_SECONDS):
                await asyncio.sleep(1)
                self._queue.wake_in_batch()
                self._news.report_returns()
            now, server_now = clock.now(), self.server_clock.now()
            self.index.forget(claims_before=server_now - CLAIM_SECONDS, answers_before=now - _ANSWER_SECONDS)
            self.events.forget(server_now)
            self._questions.silences.forget(clock.elapsed())
            self._queue.compact()
            if len(self._set_aside) == _MOST_SET_ASIDE_NAMED:
                self._set_aside.pop()  # Room for one more line, so that a flood of them stays visible.

    def post(self, update: Update) -> None:
        name = update.source
        if isinstance(update, Failed) and name in (CSR_SOURCE, Family.NODES):
            self._questions.silences.interrupt()
        if name == CSR_SOURCE:
            before, self.csr_health = self.csr_health, health_after(self.csr_health, update)
            self._health_changed(name, before, self.csr_health)
            self.reporter.skew(before.skew, self.csr_health.skew)
            return
        if name == Family.REVOKED and isinstance(update, Listed):
            self.reporter.revoked(self.index.table(name), update.items)
        if isinstance(update, Listed):
            for warning in update.doubts:
                log.warning("risky setting", message=warning)
            for fault in update.set_aside[:_MOST_FAULTS_NAMED]:
                log.warning("object set aside", source=name, error=fault)
        before = self.index.health(name)
        self._queue.wake(self.index.apply(update, self.process.clock.now()))
        if not isinstance(update, Changed):
            self._health_changed(name, before, self.index.health(name))

    def set_aside(self, obj: Json, error: Exception, **fields: str) -> None:
        name = qualified_name(obj)[:300]
        if self._client.share:
            self._client.share.count_unreadable()
        if name not in self._set_aside and len(self._set_aside) < _MOST_SET_ASIDE_NAMED:
            self._set_aside.add(name)
            log.warning("object set aside", **fields, name=name, error=cause_of(error))

    def item(self, source: str, key: str) -> Item | None:
        return self.index.table(source).get(key)

    def is_awaited(self, source: str) -> bool:
        return self._queue.wakeups.polls[source] > 0

    def _health_changed(self, name: str, before: Health, after: Health) -> None:
        self.reporter.source(name, before, after)
        self._wakeup.set()
        if not self.synced and self.csr_health.up and not self.index.is_loading():
            self.synced = True
            log.info("caches synced", pending=len(self.pending), nodes=len(self.index.table(Family.NODES)))
        self._news.catch_up()


def _as_waiting(pending: Pending) -> Waiting:
    logged, decision = pending.logged, pending.logged or pending.decision
    reason = WRITE_FAILED if pending.error else logged.reason if logged else None
    host_vanished = pending.had_host and not (pending.decision and pending.decision.hosts)
    if decision and decision.kind and (pending.error or decision.verdict in (Verdict.WAIT, Verdict.DENY)):
        return Waiting(pending.request, reason, host_vanished, (decision.kind, reason or decision.reason))
    return Waiting(pending.request, reason, host_vanished)
