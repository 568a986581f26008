"""The one thread that owns the index and the backlog. Every other thread sends it messages."""

import time
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import replace
from queue import Empty, SimpleQueue
from typing import TypeVar

from approver.daemon.announcer import Announcer
from approver.daemon.backlog import Entry
from approver.daemon.intake import CSR_SOURCE, CsrChanged, CsrsListed
from approver.daemon.judge import Judge
from approver.daemon.ledger import Ledger
from approver.daemon.logs import log
from approver.daemon.memory import return_free_memory
from approver.daemon.metrics import Metrics
from approver.daemon.options import Options
from approver.daemon.reporter import Reporter
from approver.daemon.risk import RiskSurvey
from approver.daemon.stuck import Departures
from approver.engine import catalog
from approver.engine.fetching import Fetcher
from approver.engine.index import Index
from approver.engine.judging import admitted_node, denials
from approver.kube.connection import Connection
from approver.model import keys
from approver.model.inventory import CLOUDS, Family
from approver.model.request import Request, State
from approver.model.sources import Changed, Failed, Health, Listed, Loading, Update
from approver.policy.identity import CLAIM_SECONDS
from approver.policy.screening import matches
from approver.settings import Settings

T = TypeVar("T")
Message = Update | CsrChanged | CsrsListed | Callable[[], None]

_LONGEST_SLEEP = 0.25
_MESSAGES_PER_TURN = 200
_DECISIONS_PER_TURN = 20
_TIDY_SECONDS = 10
_TIDYINGS_PER_COMPACTION = 30
_ANSWER_SECONDS = 120


class Controller:
    def __init__(
        self, settings: Settings, options: Options, connection: Connection, metrics: Metrics, leads: Callable[[], bool]
    ) -> None:
        self._inbox: SimpleQueue[Message] = SimpleQueue()
        self.post = self._inbox.put
        self.settings = settings
        self.index = Index(catalog.sources(settings), settings.policy.domains)
        self.ledger = Ledger(settings)
        self.departures = Departures(started=int(time.time()) - 1)
        self.risk = RiskSurvey(self.index, settings)
        self.fetcher = Fetcher(connection, settings, metrics.meter)
        self.announcer = Announcer(connection)
        self.reporter = Reporter(metrics, None if options.dry_run else self.announcer)
        writes = connection.metered(metrics.meter(CSR_SOURCE))
        self.judge = Judge(settings, options, self.index, writes, self.fetcher, self.reporter, leads, self.post)
        self.backlog = self.judge.backlog
        self.csr_health = Health()
        self.current_at: dict[str, float] = {}
        """When each source that is down was last current."""
        self.synced = False
        self.leading = False
        self.last_turn = time.monotonic()
        self._options = options
        self._leads = leads
        self._tidied = time.monotonic()
        self._tidyings = 0
        self._most_entries = 0

    def ask(self, question: Callable[[], T], timeout: float) -> T:
        """Read the controller's state from another thread. Raises TimeoutError."""
        future: Future[T] = Future()

        def answer() -> None:
            try:
                future.set_result(question())
            except Exception as error:  # noqa: BLE001 - raised again in the thread that asked
                future.set_exception(error)

        self.post(answer)
        return future.result(timeout)

    @property
    def is_ready(self) -> bool:
        return self.synced and self.csr_health.up and self.index.health(Family.NODES).up

    @property
    def is_acting(self) -> bool:
        return self.leading and self.synced and self.csr_health.up

    def turn(self) -> None:
        """Take in what has come, sleeping briefly if there is nothing to do, and then judge a few requests."""
        self.receive(self._time_to_sleep())
        self.last_turn = time.monotonic()
        self._follow_leadership()
        if self.is_acting:
            self.backlog.fire_timers(time.time())
            for _ in range(_DECISIONS_PER_TURN):
                if (entry := self.judge.next_entry(now := time.time())) is None:
                    break
                self.judge.judge(entry, now)
            if self._may_survey():
                self.risk.step(time.time())
        self._most_entries = max(self._most_entries, len(self.backlog.entries))
        if self.last_turn - self._tidied > _TIDY_SECONDS:
            self._tidy()

    def _may_survey(self) -> bool:
        idle = self.backlog.peek() is None and not self.judge.writer.in_flight and self._inbox.empty()
        return idle and self.risk.is_due and self._options.metrics_address is not None

    def _time_to_sleep(self) -> float:
        if not self.is_acting:
            return _LONGEST_SLEEP
        now = time.time()
        next_timer = self.backlog.fire_timers(now)
        return 0 if self.judge.next_entry(now) or self._may_survey() else min(next_timer - now, _LONGEST_SLEEP)

    def receive(self, timeout: float) -> None:
        with suppress(Empty):
            for count in range(_MESSAGES_PER_TURN):
                message = self._inbox.get(block=count == 0 and timeout > 0, timeout=timeout)
                if isinstance(message, CsrChanged):
                    self._csr_changed(message)
                elif isinstance(message, CsrsListed):
                    self._csrs_listed(message)
                elif callable(message):
                    message()
                else:
                    self._source_changed(message)

    def _follow_leadership(self) -> None:
        if self.leading != (leading := self._leads()):
            self.leading = leading
            for entry in self.backlog.entries.values():
                self.backlog.park(entry, None)
                self.backlog.enqueue(entry)

    def _source_changed(self, update: Update) -> None:
        name = update.source
        if isinstance(update, Failed) and name in (CSR_SOURCE, Family.NODES):
            self.judge.vigil.interrupt()
        if name == CSR_SOURCE:
            error = update.error if isinstance(update, Failed) else self.csr_health.error
            self._set_csr_health(replace(self.csr_health, loading=isinstance(update, Loading), error=error))
            return
        if name == Family.NODES:
            self._note_departures(update)
        before = self.index.health(name)
        self.backlog.wake(self.index.apply(update))
        if not isinstance(update, Changed):
            self._health_changed(name, before, self.index.health(name))

    def _note_departures(self, update: Update) -> None:
        if isinstance(update, Listed):
            for node in self.index.table(Family.NODES).keys() - update.items.keys():
                self.departures.note(node, time.time())
        elif isinstance(update, Changed) and update.item is None:
            self.departures.note(update.key, time.time())

    def _set_csr_health(self, health: Health) -> None:
        before, self.csr_health = self.csr_health, health
        self._health_changed(CSR_SOURCE, before, health)

    def _health_changed(self, name: str, before: Health, after: Health) -> None:
        self.reporter.source(name, before, after)
        if before.up and not after.up:
            self.current_at[name] = time.time()
        # A source that has failed holds back only the requests that need it, and so does a slow cloud.
        watched = (source.name for source in self.index.all_sources.values() if source.family not in CLOUDS)
        if not self.synced and self.csr_health.up and not any(self.index.health(name).loading for name in watched):
            self.synced = True
            log.info("caches synced", pending=len(self.backlog.entries), nodes=len(self.index.table(Family.NODES)))

    def _csrs_listed(self, listed: CsrsListed) -> None:
        self.ledger = listed.ledger
        for node, when in listed.admitted.items():
            self._note_admitted(node, when)
        for request in listed.settled_unseen:
            self._settled(request)
        pending = {change.request.name for change in listed.pending}
        for name in self.backlog.entries.keys() - pending:
            self._drop(self.backlog.entries[name])
        for change in reversed(listed.pending):
            self._csr_changed(change)
        self._set_csr_health(Health(loading=False))

    def _csr_changed(self, change: CsrChanged) -> None:
        request = change.request
        entry = self.backlog.entries.get(request.name)
        if entry and (change.deleted or entry.request.uid != request.uid):
            self._drop(entry)
            entry = None
        if change.deleted:
            self.ledger.note_deleted(request)
        elif request.state is not State.PENDING:
            self.ledger.note(request)
            self._settled(request)
        elif entry:
            entry.kept = change.kept
            self.backlog.enqueue(entry)
        elif not self._options.nodes or matches(request.node or "", self._options.nodes):
            self.backlog.add(Entry(request, change.kept, change.seen))

    def _drop(self, entry: Entry) -> None:
        self.backlog.remove(entry)
        if not entry.writing:
            self.judge.release(entry)

    def _settled(self, request: Request) -> None:
        if node := admitted_node(request, self.settings):
            self._note_admitted(node, request.settled_at)
        entry = self.backlog.entries.get(request.name)
        if entry and entry.request.uid == request.uid:
            entry.settled_reason = request.settled_reason
            self._drop(entry)
            self.judge.confirm(entry, time.time())
            decoded = entry.request
            request = replace(request, content=decoded.content, defect=decoded.defect, node=decoded.node)
        if self.leading and request.state is State.APPROVED and request.is_decoded:
            for finding in denials(request, self.index, self.settings)[:1]:
                self.reporter.foreign_approval(request, finding)

    def _note_admitted(self, node: str, when: float) -> None:
        self.index.note_approved(node, when)
        self.backlog.wake([keys.claim(node)])

    def _tidy(self) -> None:
        now, self._tidied = time.time(), time.monotonic()
        self.index.forget(claims_before=now - CLAIM_SECONDS, answers_before=now - _ANSWER_SECONDS)
        self.departures.forget(now)
        self.announcer.forget(now)
        self.judge.vigil.forget(self._tidied)
        self._tidyings += 1
        left = len(self.backlog.entries)
        flood_has_ebbed = self._most_entries > 2 * left + 100
        if flood_has_ebbed or self._tidyings % _TIDYINGS_PER_COMPACTION == 0:
            self._most_entries = left
            self.backlog.compact()
            self.ledger.compact()
            return_free_memory()
