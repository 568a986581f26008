"""Watch the Clusters, and start and stop a member for each."""

import asyncio
from collections.abc import AsyncIterable, Callable, Iterator
from dataclasses import replace
from functools import partial

from prometheus_client.core import Metric

from approver.clock import Clock
from approver.daemon.fleet.member import Member
from approver.daemon.reconciler import Process, Reconciler
from approver.daemon.reporting.gauges import cluster_metrics, gauge
from approver.daemon.reporting.logs import log
from approver.daemon.reporting.metrics import Metrics
from approver.engine import catalog
from approver.engine.fleet import ClusterName, Scope, is_in_management_cluster, is_paused, member_settings
from approver.engine.wiring.follow import Follower, Subscriber, follow
from approver.engine.wiring.shared import SharedFollower, SharedWatch
from approver.kube.client import Client
from approver.kube.fields import Json, text
from approver.kube.limits import MOST_PENDING
from approver.kube.resources import CLUSTERS
from approver.kube.watch import Watcher
from approver.model.sources import Meter
from approver.settings import Settings
from approver.sources.interface import Feed, Inventory


class _ClusterWatch:
    """The sink for the Clusters of one namespace, or of all. Paused ones are left out."""

    def __init__(self, on_change: Callable[[], None]) -> None:
        self.references: dict[ClusterName, Json] = {}
        self.is_up = False
        self._error = ""
        self._on_change = on_change

    async def listed(self, batches: AsyncIterable[list[Json]], as_of: float) -> None:
        self.references = {
            ClusterName.of(obj): _reference(obj) async for batch in batches for obj in batch if not is_paused(obj)
        }
        self.is_up, self._error = True, ""
        self._on_change()

    def changed(self, obj: Json, *, deleted: bool) -> None:
        self.references.pop(ClusterName.of(obj), None)
        if not (deleted or is_paused(obj)):
            self.references[ClusterName.of(obj)] = _reference(obj)
        self._on_change()

    def confirmed(self, as_of: float, skew: float) -> None:
        """No verdict rests on the age of this list."""

    def loading(self) -> None:
        """The members carry on."""

    def failed(self, error: str) -> None:
        if error != self._error:
            log.error("source unavailable", source=CLUSTERS.plural, error=error)
        self.is_up, self._error = False, error


def _reference(cluster: Json) -> Json:
    names = {key: text(cluster, "metadata", key) for key in ("namespace", "name", "uid")}
    return {"apiVersion": text(cluster, "apiVersion"), "kind": CLUSTERS.kind, **names}


class Fleet:
    """Is ready as long as the management cluster can be read, whatever state the workload clusters are in."""

    def __init__(self, settings: Settings, scope: Scope, management: Client, process: Process) -> None:
        self._settings = settings
        self._management = management
        self._process = process
        self._metrics = Metrics()
        self._tasks = asyncio.TaskGroup()
        self._members: dict[ClusterName, tuple[Member, asyncio.Task[None]]] = {}
        self._cluster_watches = {resource: _ClusterWatch(self._adjust) for resource in scope.clusters}
        self._shared = {
            (feed.resource.kind, resource.namespace): SharedWatch(
                feed, resource.namespace, management.metered(self._metrics.meter(feed.source.name)), process.clock
            )
            for feed in filter(is_in_management_cluster, catalog.feeds(settings))
            for resource in scope.clusters
        }

    @property
    def is_ready(self) -> bool:
        return all(watch.is_up for watch in self._cluster_watches.values())

    @property
    def writes_in_flight(self) -> int:
        return sum(member.reconciler.writes_in_flight for member, _ in self._members.values() if member.reconciler)

    async def run(self) -> None:
        client = self._management.metered(self._metrics.meter(CLUSTERS.plural))
        async with self._tasks:
            for resource, sink in self._cluster_watches.items():
                self._tasks.create_task(Watcher(client, resource, sink, self._process.clock).run())
            for shared in self._shared.values():
                self._tasks.create_task(shared.watcher.run())

    def _adjust(self) -> None:
        wanted = {name: one for watch in self._cluster_watches.values() for name, one in watch.references.items()}
        for name in self._members.keys() - wanted.keys():
            self._members.pop(name)[1].cancel()
        for name in wanted.keys() - self._members.keys():
            member = Member(name, wanted[name], self._management, self._process, partial(self._reconciler, name))
            self._members[name] = member, self._tasks.create_task(member.run())

    def _reconciler(self, name: ClusterName, workload: Client) -> Reconciler:
        process = replace(self._process, options=replace(self._process.options, most_pending=MOST_PENDING))
        return Reconciler(member_settings(self._settings, name), workload, process, partial(self._follow, name))

    def _follow(
        self,
        name: ClusterName,
        inventory: Inventory,
        client: Client,
        subscriber: Subscriber,
        meter: Meter,
        clock: Clock,
    ) -> Follower:
        if not (isinstance(inventory, Feed) and is_in_management_cluster(inventory)):
            return follow(inventory, client, subscriber, meter, clock)
        kind = inventory.resource.kind
        shared = self._shared.get((kind, name.namespace)) or self._shared[kind, ""]
        return SharedFollower(shared, inventory, name, subscriber)

    def metrics(self) -> Iterator[Metric]:
        members = {str(name): member for name, (member, _) in self._members.items()}
        up: dict[tuple[str, ...], float] = {(name,): member.is_up for name, member in members.items()}
        yield gauge("csr_approver_cluster_up", "1 if a workload cluster can be reached.", ["workload_cluster"], up)
        own = gauge(
            "csr_approver_source_up",
            "1 if the last attempt to read a source worked.",
            ["source"],
            {(CLUSTERS.plural,): self.is_ready},
        )
        families = {family.name: family for family in (own, *self._metrics.registry.collect())}
        for name, member in members.items():
            for family in cluster_metrics(member.reconciler.state()) if member.reconciler else ():
                samples = [one._replace(labels=one.labels | {"workload_cluster": name}) for one in family.samples]
                family.samples = []
                families.setdefault(family.name, family).samples += samples
        yield from families.values()
