"""Watch the Clusters, and start and stop a member for each."""

import asyncio
from collections.abc import AsyncIterable, Callable
from dataclasses import replace
from functools import partial
from operator import attrgetter

from prometheus_client.core import Metric

from approver.clock import Clock
from approver.daemon.fleet.member import Member, Standing
from approver.daemon.fleet.shared import SharedFollower, SharedWatch
from approver.daemon.membership import ClusterName, Scope, is_paused, member_settings
from approver.daemon.reconciler import Process, Reconciler
from approver.engine import catalog
from approver.engine.wiring.follow import Follower, Subscriber, follow
from approver.kube.client import Client
from approver.kube.fields import Json, text
from approver.kube.guard import Mode
from approver.kube.limits import MOST_PENDING
from approver.kube.resources import CLUSTERS
from approver.kube.watch import Watcher
from approver.log import log
from approver.model.sources import Meter
from approver.settings.schema import Settings
from approver.sources.interface import Feed, Inventory
from approver.telling.reporting.gauges import cluster_metrics, gauge
from approver.telling.reporting.metrics import Metrics
from approver.telling.reporting.pacing import paced


class _ClusterWatch:
    """The sink for the Clusters of one namespace, or of all. Those outside the selector may have our guard."""

    def __init__(self, scope: Scope, on_change: Callable[[ClusterName, Standing, Json], None]) -> None:
        self.is_up = False
        self._scope = scope
        self._names: set[ClusterName] = set()
        self._error = ""
        self._on_change = on_change

    async def listed(self, batches: AsyncIterable[list[Json]], as_of: float) -> None:
        unseen = set(self._names)
        async for batch in batches:
            for obj in batch:
                unseen.discard(ClusterName.of(obj))
                self.changed(obj, deleted=False)
        for name in unseen:
            self._names.remove(name)
            self._on_change(name, Standing.DELETED, {})
        self.is_up, self._error = True, ""

    def changed(self, obj: Json, *, deleted: bool) -> None:
        name = ClusterName.of(obj)
        (self._names.discard if deleted else self._names.add)(name)
        gone = Standing.MOVED if is_paused(obj) else Standing.DELETED
        self._on_change(name, gone if deleted else self._standing(obj), _reference(obj))

    def _standing(self, cluster: Json) -> Standing:
        if not self._scope.selects(cluster):
            return Standing.OUTSIDE
        return Standing.PAUSED if is_paused(cluster) else Standing.IN_FLEET

    def confirmed(self, as_of: float, skew: float) -> None:
        """Do nothing: no verdict depends on how old the list of Clusters is."""

    def loading(self) -> None:
        """Do nothing: the clusters that we know are served on while the list is read again."""

    def failed(self, error: str) -> None:
        if error != self._error:
            log.error("source unavailable", source=CLUSTERS.plural, error=error)
        self.is_up, self._error = False, error


def _reference(cluster: Json) -> Json:
    names = {key: text(cluster, "metadata", key) for key in ("namespace", "name", "uid")}
    return {"apiVersion": text(cluster, "apiVersion"), "kind": CLUSTERS.kind, **names}


class Fleet:
    """Serves all workload clusters. It is ready while the management cluster can be read, whatever their state."""

    def __init__(self, settings: Settings, scope: Scope, management: Client, process: Process) -> None:
        self._settings = settings
        self._management = management
        options = replace(process.options, fleet_guard=process.options.fleet_guard.under(settings))
        self._process = replace(process, options=options)
        self._metrics = Metrics()
        self._tasks = asyncio.TaskGroup()
        self._members: dict[ClusterName, Member] = {}
        self._cluster_watches = {
            resource: _ClusterWatch(scope, self._adjust) for resource in scope.whatever_their_labels
        }
        self._shared = {
            (feed.resource.kind, resource.namespace): SharedWatch(
                feed, resource.namespace, management.metered(self._metrics.meter(feed.source.name)), process.clock
            )
            for feed in filter(catalog.is_in_management_cluster, catalog.feeds(settings))
            for resource in scope.clusters
        }

    @property
    def is_ready(self) -> bool:
        return all(watch.is_up for watch in self._cluster_watches.values())

    @property
    def writes_in_flight(self) -> int:
        return sum(member.reconciler.writes_in_flight for member in self._members.values() if member.reconciler)

    async def run(self) -> None:
        client = self._management.metered(self._metrics.meter(CLUSTERS.plural))
        async with self._tasks:
            for resource, sink in self._cluster_watches.items():
                self._tasks.create_task(Watcher(client, resource, sink, self._process.clock).run())
            for shared in self._shared.values():
                self._tasks.create_task(shared.watcher.run())

    def _adjust(self, name: ClusterName, standing: Standing, reference: Json) -> None:
        if name not in self._members:
            self._members[name] = Member(name, self._management, self._process, partial(self._reconciler, name))
            self._tasks.create_task(self._run_member(name))
        self._members[name].reference = reference
        self._members[name].set_standing(standing)

    async def _run_member(self, name: ClusterName) -> None:
        await self._members[name].run()
        del self._members[name]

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
        if not (isinstance(inventory, Feed) and catalog.is_in_management_cluster(inventory)):
            return follow(inventory, client, subscriber, meter, clock)
        kind = inventory.resource.kind
        shared = self._shared.get((kind, name.namespace)) or self._shared[kind, ""]
        return SharedFollower(shared, inventory, name, subscriber)

    async def metrics(self) -> list[Metric]:
        members = {str(name): member for name, member in self._members.items() if member.standing is Standing.IN_FLEET}
        options = self._process.options
        is_expected = options.fleet_guard.mode is Mode.DENY and not options.dry_run

        def of_each(name: str, meaning: str, value: Callable[[Member], bool | None]) -> Metric:
            values = {key: value(member) for key, member in members.items()}
            return gauge(name, meaning, ["workload_cluster"], {(k,): v for k, v in values.items() if v is not None})

        about_clusters = [
            of_each("csr_approver_cluster_up", "1 if a workload cluster can be reached.", attrgetter("is_up")),
            of_each("csr_approver_cluster_guarded", "1 while a denying guard is in place.", attrgetter("is_guarded")),
            of_each("csr_approver_cluster_guard_expected", "1 if fleet.guard is Deny.", lambda _: is_expected),
        ]
        own = gauge(
            "csr_approver_source_up",
            "1 if the last attempt to read a source worked.",
            ["source"],
            {(CLUSTERS.plural,): self.is_ready},
        )
        families = {family.name: family for family in (own, *self._metrics.registry.collect())}
        async for name, member in paced(members.items()):
            for family in await cluster_metrics(member.reconciler.state()) if member.reconciler else ():
                samples = [
                    sample._replace(labels=sample.labels | {"workload_cluster": name}) for sample in family.samples
                ]
                family.samples = []
                families.setdefault(family.name, family).samples += samples
        return [*about_clusters, *families.values()]
