"""Read every cluster of a fleet, several at a time. One that cannot be read does not stop the others."""

import asyncio
from collections import defaultdict
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator, Mapping, Sequence
from contextlib import aclosing, suppress
from dataclasses import replace
from itertools import product
from typing import TypeVar

from approver.commands.reading import reader
from approver.commands.reading.live import Live
from approver.commands.reading.session import Session
from approver.commands.reading.survey import Reading
from approver.daemon.fleet.shared import owner_of
from approver.daemon.membership import (
    ClusterName,
    Scope,
    member_settings,
    read_kubeconfig,
    workload_client,
)
from approver.engine import catalog
from approver.errors import ApproverError, SourceError, cause_of
from approver.kube.client import Client
from approver.kube.fields import Json
from approver.kube.listing import list_all
from approver.kube.resources import Resource
from approver.model.inventory import Family
from approver.settings.schema import Settings
from approver.sources.interface import Feed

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


class _Member(Live):
    """Its Machines come from the one list that is made for the whole fleet."""

    shared: Mapping[str, list[Json] | SourceError]

    async def objects(self, resource: Resource, feed: Feed | None = None) -> AsyncIterator[Json]:
        if not (feed and catalog.is_in_management_cluster(feed)):
            async for obj in list_all(self.client, resource):
                yield obj
            return
        if isinstance(listed := self.shared[resource.kind], SourceError):
            raise listed
        for obj in listed:
            yield obj


def read_fleet(
    session: Session, settings: Settings, scope: Scope, now: float | None, *, requests: bool
) -> Iterator[Reading]:
    """Yield each cluster in turn. Its connection stays open until the caller takes the next. Raises SourceError."""
    owned, errors = defaultdict[tuple[str, ClusterName], list[Json]](list), dict[tuple[str, str], SourceError]()
    feeds = list(filter(catalog.is_in_management_cluster, catalog.feeds(settings)))
    for feed, namespace in product(feeds, (resource.namespace for resource in scope.clusters)):
        try:
            for obj in session.items(replace(feed.resource, namespace=namespace)):
                owned[feed.resource.kind, owner_of(obj)].append(feed.for_snapshot(obj))
        except SourceError as error:
            errors[feed.resource.kind, namespace] = error

    def share_of(name: ClusterName, kind: str) -> list[Json] | SourceError:
        error = errors.get((kind, name.namespace)) or errors.get((kind, ""))
        return error or owned[kind, name] + owned[kind, name._replace(name="")]

    async def read_one(cluster: Json) -> Reading:
        name = ClusterName.of(cluster)
        try:
            async with aclosing(workload_client(await read_kubeconfig(session.client, name), name)) as client:
                member = _Member(member_settings(settings, name), session, client, withheld={})
                member.shared = {feed.resource.kind: share_of(name, feed.resource.kind) for feed in feeds}
                survey = await reader.read(member, now)
                if error := survey.index.health(Family.NODES).error:
                    raise SourceError(error)
                if requests:
                    await reader.add_requests(survey)
                    with suppress(SourceError):  # Each request is shown anyway. An Event only adds the daemon's view.
                        await reader.add_events(survey)
                return Reading(str(name), survey)
        except (ApproverError, ValueError) as error:
            return Reading(str(name), None, cause_of(error))

    for reading in session.run(for_each_cluster(list_clusters(session, session.client, scope), read_one)):
        yield reading
        if reading.survey and reading.survey.origin.client:
            session.run(reading.survey.origin.client.aclose())
