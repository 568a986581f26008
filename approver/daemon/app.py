"""Put the daemon together, start its threads, and stop it cleanly."""

import gc
import signal
import sys
import threading
import time
from collections.abc import Callable
from functools import partial

from approver.daemon.controller import Controller
from approver.daemon.endpoints import MetricsRoute, Server, probe
from approver.daemon.gauges import Gauges
from approver.daemon.intake import CSR_SOURCE, CsrSink, FeedSink
from approver.daemon.leadership import Leadership
from approver.daemon.logs import log
from approver.daemon.metrics import Metrics
from approver.daemon.once import Once
from approver.daemon.options import Options
from approver.daemon.polling import Sweeper, follow_files
from approver.engine import catalog
from approver.engine.judging import Judgement
from approver.kube.connection import Connection
from approver.kube.resources import CSRS
from approver.kube.watch import Watcher
from approver.settings import Settings
from approver.sources import static
from approver.sources.kubelet import CAFile

_WEDGED_SECONDS = 60
_DRAIN_SECONDS = 1.5


class Daemon:
    def __init__(self, settings: Settings, options: Options, connection: Connection) -> None:
        """Raises InputError, before anything starts, for a file or address that cannot be used."""
        self._settings = settings
        self._options = options
        self._connection = connection
        self._stop = threading.Event()
        self._signalled = False
        self._threads: list[threading.Thread] = []
        self._metrics = Metrics()
        self._leadership = Leadership(connection, options.election, self._stop) if options.election else None
        self.controller = Controller(settings, options, connection, self._metrics, self._leads)
        self._sweepers: dict[str, Sweeper] = {}
        if self._leadership:
            self._add_thread("lease", self._leadership.run)
        self._add_files()
        self._add_watchers()
        self._add_clouds()
        self._add_servers()

    def _leads(self) -> bool:
        return not self._stop.is_set() and (self._leadership is None or self._leadership.lease.is_held())

    def _add_thread(self, name: str, work: Callable[[], None]) -> None:
        self._threads.append(threading.Thread(target=work, name=name, daemon=True))

    def _add_files(self) -> None:
        settings, post = self._settings, self.controller.post
        files: list[static.HostsFile | CAFile] = []
        if settings.hosts_file:
            files.append(static.HostsFile(settings.hosts_file, settings.hosts))
        elif settings.hosts:
            post(static.listed(settings.hosts))
        if settings.kubelet_ca.file:
            files.append(CAFile(settings.kubelet_ca.file))
        for file in files:
            post(file.current())
        if files:
            self._add_thread("files", partial(follow_files, files, post, self._stop))

    def _add_watchers(self) -> None:
        post, meter = self.controller.post, self._metrics.meter
        csrs = Watcher(self._connection.metered(meter(CSR_SOURCE)), CSRS, CsrSink(self._settings, post), self._stop)
        self._add_thread(CSR_SOURCE, csrs.run)
        for feed in catalog.feeds(self._settings):
            connection = catalog.connection_for(feed, self._connection).metered(meter(feed.source.name))
            self._add_thread(feed.source.name, Watcher(connection, feed.resource, FeedSink(feed, post), self._stop).run)

    def _add_clouds(self) -> None:
        controller = self.controller
        for cloud in catalog.clouds(self._settings, self._metrics.meter):
            name = cloud.source.name
            self._sweepers[name] = Sweeper(cloud, controller.post, partial(self._is_awaited, name), self._stop)
            self._add_thread(name, self._sweepers[name].run)
        controller.judge.want_sweep = lambda name: self._sweepers[name].wanted.set()

    def _is_awaited(self, source: str) -> bool:
        return self.controller.backlog.polls[source] > 0

    def _add_servers(self) -> None:
        options = self._options
        if options.health_address:
            probes = {"/healthz": probe(self.health_fault), "/readyz": probe(self.readiness_fault)}
            self._add_thread("health", Server(options.health_address, probes).serve_forever)
        if options.metrics_address:
            self._metrics.registry.register(Gauges(self.controller))
            route = MetricsRoute(self._metrics.registry, self._connection if options.metrics_auth else None)
            server = Server(options.metrics_address, {"/metrics": route}, options.metrics_tls)
            self._add_thread("metrics", server.serve_forever)

    def health_fault(self) -> str:
        """Name what only a restart can mend. An outage of the API server or of a source is not that."""
        controller = self.controller
        pools = (controller.judge.writer.workers, controller.announcer.workers, *controller.fetcher.pools.values())
        threads = [*self._threads, *(thread for pool in pools for thread in pool.threads)]
        if dead := [thread.name for thread in threads if thread.ident and not thread.is_alive()]:
            return f"these threads have died: {', '.join(dead)}"
        return "the controller is not responding" if time.monotonic() - controller.last_turn > _WEDGED_SECONDS else ""

    def readiness_fault(self) -> str:
        if not self.controller.is_ready:
            return "the caches are not in step with the API server"
        return self._leadership.fault if self._leadership else ""

    def run(self) -> None:
        self._run_until(lambda: False)

    def run_once(self) -> tuple[list[Judgement], str]:
        """Return the verdicts, and what kept any from being written."""
        options = self._options
        once = Once(self.controller, follow_up=self._settings.policy.recovery.enabled and not options.dry_run)
        deadline = time.monotonic() + options.timeout
        self._run_until(lambda: once.is_done() or time.monotonic() > deadline)
        return once.result()

    def _run_until(self, is_done: Callable[[], bool]) -> None:
        self._prepare_process()
        for thread in self._threads:
            thread.start()
        try:
            while not self._signalled and not is_done():
                self.controller.turn()
        finally:
            self._shut_down()

    def _prepare_process(self) -> None:
        for number in (signal.SIGTERM, signal.SIGINT):
            signal.signal(number, self._on_signal)
        threading.excepthook = lambda crash: log.error(
            "a thread died", thread=crash.thread and crash.thread.name, exc_info=crash.exc_value
        )
        # Parsing a long list or a sweep holds the interpreter. By default each decision would wait 5 ms at a time.
        sys.setswitchinterval(0.001)
        gc.freeze()

    def _on_signal(self, *_: object) -> None:
        self._signalled = True

    def _shut_down(self) -> None:
        self._stop.set()
        log_outs = [threading.Thread(target=sweeper.cloud.close, daemon=True) for sweeper in self._sweepers.values()]
        for thread in log_outs:
            thread.start()
        deadline = time.monotonic() + _DRAIN_SECONDS
        while self.controller.judge.writer.in_flight and time.monotonic() < deadline:
            self.controller.receive(0.05)
        # With a write still under way, the next leader must not start early.
        if self._leadership and not self.controller.judge.writer.in_flight:
            self._leadership.release()
        for thread in log_outs:
            thread.join(_DRAIN_SECONDS)
        log.info("stopped")
