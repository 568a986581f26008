"""Read every cluster of a fleet, several at a time. One that cannot be read does not stop the others."""

import asyncio
from collections import defaultdict
from collections.abc import Awaitable, Callable, Iterator, Sequence
from contextlib import aclosing
from dataclasses import replace
from functools import partial
from typing import TypeVar

from approver.commands.reading import live
from approver.commands.reading.session import Session
from approver.commands.reading.survey import Reading, Survey
from approver.engine import catalog
from approver.engine.fleet import (
    ClusterName,
    Scope,
    is_in_management_cluster,
    member_settings,
    read_kubeconfig,
    workload_client,
)
from approver.engine.wiring.once import Tap, read_all
from approver.engine.wiring.shared import owner_of
from approver.errors import ApproverError, SourceError, cause_of
from approver.kube.client import Client
from approver.kube.fields import Json
from approver.kube.limits import MOST_REQUESTS
from approver.kube.listing import list_all
from approver.kube.resources import CSRS
from approver.model.inventory import Family
from approver.model.sources import Failed, Update
from approver.settings.schema import Settings
from approver.sources.interface import Feed, Inventory, OnOdd

C = TypeVar("C")
T = TypeVar("T")
_AT_ONCE = 20


async def for_each_cluster(clusters: Sequence[C], work: Callable[[C], Awaitable[T]]) -> list[T]:
    slots = asyncio.Semaphore(_AT_ONCE)

    async def in_turn(cluster: C) -> T:
        async with slots:
            return await work(cluster)

    return await asyncio.gather(*map(in_turn, clusters))


def list_clusters(session: Session, management: Client, scope: Scope) -> list[Json]:
    return sorted(
        (cluster for resource in scope.clusters for cluster in session.items(resource, management)), key=ClusterName.of
    )


class FleetReader:
    """Lists the management cluster's Machines once, and not again for each Cluster."""

    def __init__(self, session: Session, settings: Settings, scope: Scope, now: float | None) -> None:
        self._session = session
        self._settings = settings
        self._scope = scope
        self._now = now
        self._shared: dict[tuple[str, ClusterName], list[Json]] = defaultdict(list)
        self._errors: dict[tuple[str, str], str] = {}

    def read(self, step: Callable[[str], None], *, requests: bool) -> Iterator[Reading]:
        """Yield each cluster in turn. Its connection stays open until the caller takes the next. Raises SourceError."""
        session, finished = self._session, 0
        clusters = list_clusters(session, session.client, self._scope)
        self._list_shared()

        async def read_one(cluster: Json) -> Reading:
            nonlocal finished
            name = ClusterName.of(cluster)
            try:
                async with aclosing(workload_client(await read_kubeconfig(session.client, name), name)) as client:
                    return Reading(str(name), await self._survey(name, client, requests=requests))
            except (ApproverError, ValueError) as error:
                return Reading(str(name), None, cause_of(error))
            finally:
                finished += 1
                step(f"Read {finished} of {len(clusters)} clusters")

        for reading in session.run(for_each_cluster(clusters, read_one)):
            yield reading
            if reading.survey and reading.survey.client:
                session.run(reading.survey.client.aclose())

    def _list_shared(self) -> None:
        for feed in filter(is_in_management_cluster, catalog.feeds(self._settings)):
            for namespace in (resource.namespace for resource in self._scope.clusters):
                try:
                    self._session.each(replace(feed.resource, namespace=namespace), partial(self._keep, feed))
                except SourceError as error:
                    self._errors[feed.resource.kind, namespace] = str(error)

    def _keep(self, feed: Feed, obj: Json) -> None:
        self._shared[feed.resource.kind, owner_of(obj)].append(feed.for_snapshot(obj))

    def _from_shared(self, feed: Feed, name: ClusterName, on_odd: OnOdd) -> Update:
        kind = feed.resource.kind
        if error := self._errors.get((kind, name.namespace)) or self._errors.get((kind, "")):
            return Failed(feed.source.name, error)
        return feed.listed([*self._shared[kind, name], *self._shared[kind, name._replace(name="")]], on_odd)

    async def _survey(self, name: ClusterName, client: Client, *, requests: bool) -> Survey:
        async def read(inventories: Sequence[Inventory], *, tap: Tap, on_odd: OnOdd) -> list[Update]:
            own = [inventory for inventory in inventories if not is_in_management_cluster(inventory)]
            shared = [
                inventory
                for inventory in inventories
                if isinstance(inventory, Feed) and is_in_management_cluster(inventory)
            ]
            updates = await read_all(own, client_for=lambda _: client, tap=tap, on_odd=on_odd, strict=False)
            return updates + [self._from_shared(feed, name, on_odd) for feed in shared]

        settings = member_settings(self._settings, name)
        survey = await live.read_cluster(
            self._session, client, settings, read, now=self._now, withheld={}, tap=lambda *_: None
        )
        if error := survey.index.health(Family.NODES).error:
            raise SourceError(error)
        if requests:
            async for obj in list_all(client, replace(CSRS, most=MOST_REQUESTS)):
                survey.add_request(obj)
        return survey
