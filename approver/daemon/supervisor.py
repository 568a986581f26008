"""Start the daemon's tasks, and stop them cleanly. If one raises, the process ends: none can die unseen."""

import asyncio
import gc
import signal
from collections.abc import Callable
from contextlib import aclosing
from typing import Protocol

from prometheus_client.core import GaugeMetricFamily, Metric

from approver.daemon.endpoints import Endpoint, Tls, probe
from approver.daemon.reconciler import Process
from approver.daemon.scrapes import Collect, MetricsRoute
from approver.errors import ApproverError
from approver.kube.client import Client
from approver.log import log
from approver.telling.reporting.metrics import process_metrics

_DRAIN_SECONDS = 1.5
_BLOCKED_LOG_SECONDS = 2
_OBJECTS_BETWEEN_COLLECTIONS = 20_000
"""Requests leave almost no cycles behind, so looking for them as often as Python does only costs time."""


class Approver(Protocol):
    """One cluster's reconciler, or a fleet of them."""

    @property
    def is_ready(self) -> bool: ...

    @property
    def writes_in_flight(self) -> int: ...

    async def run(self) -> None: ...


class Supervisor:
    """Owns the tasks of the Lease, the endpoints and the approver."""

    def __init__(self, process: Process, client: Client, approver: Approver, metrics: Collect) -> None:
        """Raises InputError for an address that cannot be served."""
        self._process = process
        self._client = client
        self._approver = approver
        self._approver_metrics = metrics
        self._own_metrics = process_metrics()
        self._stopping = asyncio.Event()
        self._endpoints: list[Endpoint] = []
        options = process.options
        if options.health_address:
            probes = {"/healthz": probe(self._health_fault), "/readyz": probe(self._readiness_fault)}
            self._endpoints.append(Endpoint(options.health_address, probes))
        if options.metrics_address:
            tls = Tls(*options.metrics_tls, options.metrics_tls_1_3) if options.metrics_tls else None
            route = MetricsRoute(self._metrics, client if options.metrics_auth else None, process.clock)
            self._endpoints.append(Endpoint(options.metrics_address, {"/metrics": route}, tls))

    async def _metrics(self) -> list[Metric]:
        leads = bool(self._process.leadership.term)
        leader = GaugeMetricFamily("csr_approver_leader", "1 if this replica decides.", leads)
        return [*self._own_metrics.collect(), leader, *await self._approver_metrics()]

    def _health_fault(self) -> str:
        """Return a fault that a restart would fix, if there is one.

        An outage of the API server or a source is not such a fault.
        """
        blocked = self._process.logs.blocked_for > _BLOCKED_LOG_SECONDS
        return "nothing reads the log, so no verdict is written" if blocked else ""

    def _readiness_fault(self) -> str:
        if not self._approver.is_ready:
            return "the requests or the Nodes have not been read from the API server"
        return self._process.leadership.fault or self._health_fault()

    async def run(self, is_done: Callable[[], bool] | None = None) -> None:
        """Run until a signal comes, or `is_done` says so."""
        for number in (signal.SIGTERM, signal.SIGINT):
            asyncio.get_running_loop().add_signal_handler(number, self._stopping.set)
        gc.freeze()
        gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
        try:
            async with aclosing(self._client), asyncio.TaskGroup() as group:
                await self._supervise(group, is_done)
        except* Exception as crash:  # noqa: BLE001 - logged, and then the process ends
            log.error("a task failed", exc_info=crash)
            raise ApproverError("A task failed, which is a bug in csr-approver. The log has the details.") from None
        log.info("stopped")

    async def _supervise(self, group: asyncio.TaskGroup, is_done: Callable[[], bool] | None) -> None:
        leadership, clock = self._process.leadership, self._process.clock
        election = group.create_task(leadership.run())
        tasks = [
            group.create_task(work) for work in (self._approve(), *(endpoint.run() for endpoint in self._endpoints))
        ]
        while is_done and not (self._stopping.is_set() or is_done()):
            await asyncio.sleep(0.02)
        if not is_done:
            await self._stopping.wait()
        leadership.step_down()
        election.cancel()
        deadline = clock.elapsed() + _DRAIN_SECONDS
        while self._approver.writes_in_flight and clock.elapsed() < deadline:
            await asyncio.sleep(0.01)
        # With a write still under way, the next leader must not start early.
        if not self._approver.writes_in_flight:
            await leadership.release()
        for task in tasks:
            task.cancel()

    async def _approve(self) -> None:
        # A leader lists the requests afresh, so a list made before the first try at the Lease might be wasted.
        await self._process.leadership.has_tried.wait()
        await self._approver.run()
