"""One workload cluster: follow its kubeconfig, and keep a reconciler and the guard going. Its faults stay its own."""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from enum import Enum, auto

from structlog.contextvars import bind_contextvars

from approver.daemon.fleet.guarding import GuardKeeper
from approver.daemon.fleet.leftovers import Leftover
from approver.daemon.membership import ClusterName, read_kubeconfig, workload_client
from approver.daemon.reconciler import Process, Reconciler
from approver.errors import ApproverError, SourceError, cause_or_bug, is_forbidden
from approver.kube import events, guard
from approver.kube.client import Client
from approver.kube.fields import Json
from approver.kube.guard import Mode
from approver.log import log
from approver.telling.reporting.log_limit import LogLimit

SECRET_SECONDS = 10
RETRY_SECONDS = 2
_LEFTOVER_SECONDS = 60
_GIVE_UP_SECONDS = 600
"""How long after a Cluster is deleted we still try to remove its guard."""
_DRAIN_POLL = 0.02


class Standing(Enum):
    IN_FLEET = auto()
    PAUSED = auto()
    OUTSIDE = auto()
    """Its labels do not match the selector."""
    DELETED = auto()
    MOVED = auto()
    """It was deleted while paused, which is what `clusterctl move` does."""


@dataclass
class _Running:
    client: Client
    reconciler: Reconciler
    keeper: GuardKeeper | None
    task: asyncio.Task[None]


class Member:
    """Serves one workload cluster. Its Secret is polled, since a watch would need the right to list all Secrets."""

    def __init__(
        self, name: ClusterName, management: Client, process: Process, make: Callable[[Client], Reconciler]
    ) -> None:
        self.standing = Standing.OUTSIDE
        self.reference: Json = {}
        """The Cluster, as an Event names it."""
        self._name = name
        self._management = management
        self._process = process
        self._make = make
        self._running: _Running | None = None
        self._changed = asyncio.Event()
        self._kubeconfig = ""
        self._fault = ""
        self._logged: dict[str, str] = {}
        self._posted: dict[str, str] = {}
        # A cluster can leave the selector while no replica runs.
        self._leftover = Leftover(name, process.options.fleet_guard.name, may_exist=self._keeps_guard)
        self._next_removal = 0.0
        self._standing_since = 0.0

    @property
    def reconciler(self) -> Reconciler | None:
        return self._running.reconciler if self._running else None

    @property
    def is_up(self) -> bool:
        return self.reconciler is not None and self.reconciler.is_ready

    @property
    def is_guarded(self) -> bool | None:
        """Return None if we may not look."""
        keeper = self._running.keeper if self._running else None
        return None if keeper and keeper.is_hidden else bool(keeper and keeper.is_denying)

    @property
    def _keeps_guard(self) -> bool:
        return self._process.options.fleet_guard.mode is not Mode.OFF and not self._process.options.dry_run

    @property
    def _may_write(self) -> bool:
        return bool(self._process.leadership.term) and not self._process.options.dry_run

    def set_standing(self, standing: Standing) -> None:
        if standing is Standing.DELETED and self.standing is Standing.PAUSED:
            standing = Standing.MOVED
        if standing is self.standing:
            return
        # An earlier process may have kept a guard in any cluster that we find in the selector.
        is_new = self.standing is Standing.OUTSIDE and standing is Standing.PAUSED
        self._leftover.may_exist |= (is_new or standing is Standing.IN_FLEET) and not self._process.options.dry_run
        self.standing, self._standing_since = standing, self._process.clock.elapsed()
        if self.reconciler and standing is not Standing.IN_FLEET:
            self.reconciler.core.is_stopping = True
        self._changed.set()

    async def run(self) -> None:
        """Return once the Cluster is deleted, and nothing more can be done about its guard."""
        bind_contextvars(workload_cluster=str(self._name))
        LogLimit(self._process.clock).start()
        was_in_fleet = False
        async with asyncio.TaskGroup() as tasks:
            while True:
                self._changed.clear()
                if was_in_fleet != (was_in_fleet := self.standing is Standing.IN_FLEET):
                    log.info("cluster added" if was_in_fleet else "cluster dropped")
                pause = await (self._serve(tasks) if was_in_fleet else self._leave())
                if pause is None and self.standing in (Standing.DELETED, Standing.MOVED) and not self._changed.is_set():
                    return
                with suppress(TimeoutError):
                    await asyncio.wait_for(self._changed.wait(), pause)

    async def _serve(self, tasks: asyncio.TaskGroup) -> float:
        """Return the seconds until the next look."""
        await self._follow_kubeconfig(tasks)
        consequence = "No kubelet request of this cluster is judged until that is fixed."
        await self._report("cluster unavailable", "KubeconfigUnusable", self._fault, consequence)
        if keeper := self._running.keeper if self._running else None:
            await self._report("guard not in place", "GuardMissing", keeper.fault, self._without_guard(keeper))
        elif self.is_up and self._leftover.may_exist and self._process.clock.elapsed() >= self._next_removal:
            await self._leftover.clear(self._kubeconfig, may_write=self._may_write)
            self._next_removal = self._process.clock.elapsed() + _LEFTOVER_SECONDS * self._may_write
        return SECRET_SECONDS if self.is_up else RETRY_SECONDS

    def _without_guard(self, keeper: GuardKeeper) -> str:
        removal = guard.removal_command([self._process.options.fleet_guard.name])
        if not is_forbidden(keeper.fault):
            return "Other approvers can let any node join."
        return (
            "Let the kubeconfig's user manage admission policies. Until then, the cluster is open, or else has a guard "
            f"for an earlier user, which refuses this one: {removal}"
        )

    async def _leave(self) -> float | None:
        """Return the seconds until the next try at removing the guard, or None if there is to be none."""
        await self._stop()
        leftover = self._leftover
        if self.standing is Standing.MOVED:
            leftover.report("Its Cluster was deleted while paused, so it may be moving. The guard stays")
        if self.standing in (Standing.PAUSED, Standing.MOVED) or not leftover.may_exist:
            return None
        # The Secret of a deleted Cluster is soon gone, but the last kubeconfig may still work.
        with suppress(ApproverError):
            self._kubeconfig = await read_kubeconfig(self._management, self._name)
        if self._kubeconfig:
            await leftover.clear(self._kubeconfig, may_write=self._may_write)
        if self.standing is Standing.DELETED:
            if not self._kubeconfig:
                leftover.report("Its Cluster was deleted, and its kubeconfig cannot be read")
                return None
            if self._process.clock.elapsed() > self._standing_since + _GIVE_UP_SECONDS:
                leftover.report("Its Cluster was deleted a while ago, so it is not tried again")
                return None
        if not leftover.may_exist:
            return None
        return _LEFTOVER_SECONDS if self._may_write else SECRET_SECONDS

    async def _follow_kubeconfig(self, tasks: asyncio.TaskGroup) -> None:
        try:
            kubeconfig = await read_kubeconfig(self._management, self._name)
            if not self._goes_on_with(kubeconfig):
                client = workload_client(kubeconfig, self._name)
                await self._stop()
                self._start(client, tasks)
            if kubeconfig != self._kubeconfig:
                self._next_removal = 0
            self._kubeconfig, self._fault = kubeconfig, ""
        except Exception as error:  # noqa: BLE001 - one cluster must not end the fleet
            self._fault = cause_or_bug(error)
            # While the management cluster is away, the last kubeconfig still serves.
            if not isinstance(error, SourceError):
                await self._stop()

    def _goes_on_with(self, kubeconfig: str) -> bool:
        """Say whether the running reconciler can take this kubeconfig over. EKS writes a new one every few minutes."""
        running = self._running
        if running is None or running.reconciler.core.is_stopping:
            return False
        if kubeconfig == self._kubeconfig:
            return True
        if running.keeper:
            running.keeper.credential_changed()
        return running.client.login.take_over(workload_client(kubeconfig, self._name).login)

    def _start(self, client: Client, tasks: asyncio.TaskGroup) -> None:
        if self.standing is Standing.IN_FLEET:
            reconciler = self._make(client)
            keeper = GuardKeeper(client, reconciler) if self._keeps_guard else None
            self._running = _Running(client, reconciler, keeper, tasks.create_task(self._work(reconciler, keeper)))

    async def _work(self, reconciler: Reconciler, keeper: GuardKeeper | None) -> None:
        try:
            async with asyncio.TaskGroup() as tasks:
                if keeper:
                    tasks.create_task(keeper.run())
                await reconciler.run()
        except Exception:  # noqa: BLE001 - it is started afresh at the next look at the Secret
            log.exception("a task failed")
            self._running = None
        finally:
            reconciler.core.free_memory()

    async def _stop(self) -> None:
        """Stop the reconciler once its writes are answered or have timed out, so that each gets its log line."""
        if running := self._running:
            running.reconciler.core.is_stopping = True
            while running.reconciler.writes_in_flight:
                await asyncio.sleep(_DRAIN_POLL)
            running.task.cancel()
            await asyncio.wait([running.task])
            self._running = None

    async def _report(self, line: str, reason: str, fault: str, consequence: str) -> None:
        """Log a new fault, and put it on the Cluster, where its owner looks."""
        if fault and fault != self._logged.get(reason):
            log.error(line, error=fault, hint=consequence)
        self._logged[reason] = fault
        if fault == self._posted.get(reason, "") or not self._may_write:
            return
        self._posted[reason] = fault
        if fault:
            event = events.warning(self.reference, reason, f"{fault}. {consequence}", self._process.clock.now())
            with suppress(SourceError):  # The log and the metric have the same news.
                await self._management.send(
                    "POST", replace(events.EVENTS, namespace=self._name.namespace).path(), event
                )
