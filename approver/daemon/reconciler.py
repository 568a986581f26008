"""One cluster's core, and beside it all that reports on that cluster."""

import asyncio
from contextlib import aclosing
from dataclasses import dataclass

from approver.clock import Clock, ServerClock
from approver.daemon.options import Options
from approver.deciding.controller import Controller, Follow, Outside
from approver.deciding.leadership import Leadership
from approver.deciding.listener import View
from approver.engine.wiring.follow import follow
from approver.kube.client import Client
from approver.model.request import CSR_SOURCE
from approver.settings.schema import Settings
from approver.telling.reporting.adviser import Adviser
from approver.telling.reporting.certificate_checks import CertificateChecks
from approver.telling.reporting.events import EventRecorder
from approver.telling.reporting.gauges import ClusterState
from approver.telling.reporting.logs import LogOutput
from approver.telling.reporting.metrics import Metrics
from approver.telling.reporting.news import News
from approver.telling.reporting.reporter import Reporter
from approver.telling.reporting.risk import RiskForecast

_TICK_SECONDS = 1
_TIDY_TICKS = 30
_BETWEEN_STEPS = 0.001


@dataclass(frozen=True)
class Process:
    """What the reconcilers of one process share."""

    options: Options
    leadership: Leadership
    logs: LogOutput
    clock: Clock


class Reconciler:
    def __init__(self, settings: Settings, client: Client, process: Process, follow: Follow = follow) -> None:
        """Raises InputError, before anything starts, for a file or kubeconfig that cannot be used."""
        options, clock = process.options, process.clock
        self.settings = settings
        self.process = process
        self.metrics = Metrics()
        self._client = client
        self._server_clock = ServerClock(clock, lambda: client.skew)
        self._watching_since = int(clock.now()) - 1
        outside = Outside(self._listen, self.metrics.meter, may_write=lambda: not process.logs.is_behind)
        self.core = core = Controller(settings, options, client, process.leadership, clock, follow, outside)
        self.risk = RiskForecast(core.facts, settings, clock)
        self.certificates = CertificateChecks(
            settings,
            core.facts,
            client,
            clock,
            options.certificate_interval,
            may_look=lambda: bool(process.leadership.term) and core.is_ready and core.is_idle,
        )

    def _listen(self, core: View) -> News:
        self.adviser = Adviser(core.facts, self.settings, self.process.clock)
        self._events = EventRecorder(self._client, self.adviser)
        events = None if self.process.options.dry_run else self._events
        self.reporter = Reporter(self.metrics, events, self.adviser, self._server_clock)
        self.news = News(self.settings, core, self.reporter, self.process.clock)
        return self.news

    @property
    def is_ready(self) -> bool:
        return self.core.is_ready

    @property
    def writes_in_flight(self) -> int:
        return self.core.writes_in_flight

    @property
    def is_idle(self) -> bool:
        return self.core.is_idle and self.core.csr_health.up and self.adviser.is_idle and self._events.is_idle

    def state(self) -> ClusterState:
        return ClusterState(
            self.settings,
            self.core.facts,
            self.metrics,
            self.news.history,
            self._watching_since,
            self.core.csr_health,
            map(self.news.waits.as_waiting, self.core.statuses()),
            self.core.evaluations,
            self.risk.at_risk,
            bool(self.process.leadership.term),
            self.process.clock.now(),
            self._server_clock.now(),
            self._client,
        )

    async def run(self) -> None:
        """Run until cancelled. If any task raises, all are cancelled and this raises."""
        try:
            async with aclosing(self._client), asyncio.TaskGroup() as tasks:
                for work in (self.adviser.run, self._events.run, self._keep_house, self._review_backlog):
                    tasks.create_task(work())
                if self.certificates.interval:
                    tasks.create_task(self.certificates.run())
                await self.core.run()
        finally:
            self.news.stop()
            self.adviser.give_up()

    async def _review_backlog(self) -> None:
        core = self.core
        await self.news.backlog.review(
            self._client.metered(self.metrics.meter(CSR_SOURCE)),
            core.requests,
            core.read_request,
            may_go_on=lambda: core.synced and not (core.facts.is_loading() or self.process.logs.is_behind),
            report=self.news.saw_in_backlog,
        )

    async def _keep_house(self) -> None:
        while True:
            for _ in range(_TIDY_TICKS):
                await asyncio.sleep(_TICK_SECONDS)
                self.news.report_returns()
                while self._has_time_for_the_forecast and self.risk.is_due:
                    self.risk.step(self.process.clock.now())
                    await asyncio.sleep(_BETWEEN_STEPS)
            self._events.forget(self._server_clock.now())

    @property
    def _has_time_for_the_forecast(self) -> bool:
        return bool(self.process.options.metrics_address and self.process.leadership.term and self.core.is_idle)
