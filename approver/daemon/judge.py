"""Take one pending CSR as far as it can go: decide, then fetch, write or wait."""

import time
from collections.abc import Callable
from functools import partial

from approver.daemon.backlog import Backlog, Entry, Priority
from approver.daemon.logs import log
from approver.daemon.options import Options
from approver.daemon.reporter import Reporter
from approver.daemon.vigil import Vigil
from approver.daemon.writer import Writer, is_overtaken, is_refusal
from approver.engine.fetching import Fetcher
from approver.engine.index import Index
from approver.engine.judging import admits
from approver.errors import SourceError
from approver.kube.backoff import pause
from approver.kube.connection import Connection
from approver.model import keys
from approver.model.decision import Decision, Verdict
from approver.model.evidence import Answer, NodeRead, Question, Result
from approver.policy import decide
from approver.settings import Settings

_CRASH_RETRY = 60


class Judge:
    """All methods are for the controller's thread, to which `post` hands a call."""

    def __init__(
        self,
        settings: Settings,
        options: Options,
        index: Index,
        connection: Connection,
        fetcher: Fetcher,
        reporter: Reporter,
        may_write: Callable[[], bool],
        post: Callable[[Callable[[], None]], None],
    ) -> None:
        self.backlog = Backlog()
        self.vigil = Vigil()
        self.writer = Writer(connection, options.workers, may_write, lambda *done: post(partial(self._written, *done)))
        self.want_sweep: Callable[[str], None] = lambda _: None
        self.evaluations = 0
        self._settings = settings
        self._options = options
        self._index = index
        self._fetcher = fetcher
        self._reporter = reporter
        self._post = post
        self._asked: set[Question] = set()
        self._reads = 0

    def next_entry(self, now: float) -> Entry | None:
        """Return what to judge, if it could be acted on at once. No verdict then grows old in a queue."""
        entry = self.backlog.peek()
        if entry is None or now < self.writer.paused_until:
            return None
        if entry.priority is Priority.DENIAL and not self.writer.has_room_for_denial:
            return None
        return entry if self.writer.in_flight + self._reads < 2 * self._options.workers else None

    def judge(self, entry: Entry, now: float) -> None:
        deferred = entry.priority is Priority.DENIAL
        self.backlog.dequeue(entry)
        if now < entry.not_before:
            self.backlog.wake_at(entry, entry.not_before)
            return
        self.evaluations += 1
        try:
            decision = decide(entry.request, self._index, self._settings, now)
        except Exception:  # noqa: BLE001 - one CSR must not stop the others
            log.exception("cannot judge this request, so it stays pending", csr=entry.request.name)
            self.backlog.wake_at(entry, now + _CRASH_RETRY)
            return
        self.backlog.park(entry, decision)
        entry.had_host |= bool(decision.hosts)
        self._fetch(decision)
        self._claim(entry, decision, now)
        if self._options.dry_run or decision.verdict in (Verdict.WAIT, Verdict.IGNORE):
            entry.error = entry.error if decision.needs else ""
            self.backlog.wake_at(entry, self._reporter.unwritten(entry, decision, now))
            self.backlog.wake_at(entry, decision.recheck_at)
        elif decision.verdict is Verdict.DENY and not deferred:
            self.backlog.enqueue(entry, Priority.DENIAL)
        else:
            entry.writing = True
            self.writer.start(entry, decision)

    def _fetch(self, decision: Decision) -> None:
        for source in decision.polls:
            self.want_sweep(source)
        for need in decision.needs:
            if isinstance(need, Question) and need not in self._asked:
                self._asked.add(need)
                self._reads += isinstance(need, NodeRead)
                self._fetcher.start(need, lambda *answered: self._post(partial(self._answered, *answered)))

    def _answered(self, question: Question, result: Result) -> None:
        self._asked.remove(question)
        if isinstance(question, NodeRead):
            self._reads -= 1
            if question.with_lease:
                result = self.vigil.observe(question.node, result, time.monotonic())
        if self.backlog.is_awaited(question):
            self._index.answers[question] = Answer(result, time.time())
            self.backlog.wake([question], Priority.ANSWERED)

    def _claim(self, entry: Entry, decision: Decision, now: float) -> None:
        node = entry.request.node
        if node and admits(decision):
            self._index.claim(node, entry.request.uid, now)
            self.backlog.wake([keys.claim(node)])
            # This approval lets the Node appear, so the next request for the name must look again.
            self._index.answers.pop(NodeRead(node), None)
        elif not decision.needs:
            self.release(entry)

    def release(self, entry: Entry) -> None:
        """Free the host for other names, unless an approval may have reached the server."""
        node = entry.request.node
        if node and entry.sent is None and self._index.release(node, entry.request.uid):
            self.backlog.wake([keys.claim(node)])

    def _written(self, entry: Entry, decision: Decision, error: SourceError | None) -> None:
        now = time.time()
        entry.writing = False
        self.writer.finish(decision, error, now)
        if error is None:
            entry.sent = decision
            self.backlog.remove(entry)
            self._reporter.written(entry, decision, now)
            return
        if is_refusal(error):
            self.release(entry)
        else:
            entry.sent = decision
        if not self.backlog.holds(entry):
            self.confirm(entry, now)
            return
        if not is_overtaken(error):
            if str(error) != entry.error:
                log.error(
                    "cannot write the verdict", csr=entry.request.name, verdict=decision.verdict, error=str(error)
                )
            entry.error = str(error)
        entry.not_before = now + error.retry_after + pause(entry.failures)
        entry.failures += 1
        self.backlog.wake_at(entry, entry.not_before)

    def confirm(self, entry: Entry, now: float) -> None:
        """Report a write whose answer was lost, if the watch has shown that it landed."""
        if entry.sent and entry.sent.reason == entry.settled_reason:
            self._reporter.written(entry, entry.sent, now)
