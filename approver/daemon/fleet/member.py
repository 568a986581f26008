"""One workload cluster: follow its kubeconfig, and keep a reconciler running on it. Its faults stay its own."""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace

from structlog.contextvars import bind_contextvars

from approver.daemon.reconciler import Process, Reconciler
from approver.daemon.reporting.logs import log
from approver.engine.fleet import ClusterName, read_kubeconfig, workload_client
from approver.errors import SourceError, cause_or_bug
from approver.kube import events
from approver.kube.client import Client
from approver.kube.fields import Json

SECRET_SECONDS = 10
RETRY_SECONDS = 2


class Member:
    """Polls its Secret, since a watch would need the right to list every Secret in the namespace."""

    def __init__(
        self,
        name: ClusterName,
        reference: Json,
        management: Client,
        process: Process,
        make: Callable[[Client], Reconciler],
    ) -> None:
        """`reference` is the Cluster, as an Event names it."""
        self.reconciler: Reconciler | None = None
        self.reference = reference
        self._name = name
        self._management = management
        self._process = process
        self._make = make
        self._running: asyncio.Task[None] | None = None
        self._kubeconfig = 0
        self._fault = ""
        self._posted = ""

    @property
    def is_up(self) -> bool:
        return self.reconciler is not None and self.reconciler.is_ready

    async def run(self) -> None:
        bind_contextvars(workload_cluster=str(self._name))
        log.info("cluster added")
        try:
            async with asyncio.TaskGroup() as tasks:
                while True:
                    await self._follow_kubeconfig(tasks)
                    await self._post_fault()
                    await asyncio.sleep(SECRET_SECONDS if self.is_up else RETRY_SECONDS)
        finally:
            log.info("cluster dropped")

    async def _follow_kubeconfig(self, tasks: asyncio.TaskGroup) -> None:
        try:
            kubeconfig = await read_kubeconfig(self._management, self._name)
            if self.reconciler is None or hash(kubeconfig) != self._kubeconfig:
                await self._stop()
                self._kubeconfig, self.reconciler = (
                    hash(kubeconfig),
                    self._make(workload_client(kubeconfig, self._name)),
                )
                self._running = tasks.create_task(self._reconcile(self.reconciler))
            fault = ""
        except Exception as error:  # noqa: BLE001 - one cluster must not end the fleet
            fault = cause_or_bug(error)
            # While the management cluster is away, the last kubeconfig still serves.
            if not isinstance(error, SourceError):
                await self._stop()
        if fault and fault != self._fault:
            log.error("cluster unavailable", error=fault)
        self._fault = fault

    async def _reconcile(self, reconciler: Reconciler) -> None:
        try:
            await reconciler.run()
        except Exception:  # noqa: BLE001 - it is started afresh at the next look at the Secret
            log.exception("a task failed")
            self.reconciler = None

    async def _stop(self) -> None:
        running, self._running, self.reconciler = self._running, None, None
        if running:
            running.cancel()
            await asyncio.wait([running])

    async def _post_fault(self) -> None:
        """Put the reason on the Cluster, where its owner looks."""
        if self._fault == self._posted or not self._process.leadership.term or self._process.options.dry_run:
            return
        self._posted = self._fault
        if self._fault:
            message = f"{self._fault}. No kubelet request of this cluster is judged until that is mended."
            event = events.warning(self.reference, "KubeconfigUnusable", message, self._process.clock.now())
            with suppress(SourceError):  # The log and the metric have the same news.
                await self._management.send(
                    "POST", replace(events.EVENTS, namespace=self._name.namespace).path(), event
                )
