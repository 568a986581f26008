"""One watch in a management cluster, whose objects are handed to the workload clusters that they belong to."""

import asyncio
from collections import defaultdict
from collections.abc import AsyncIterable, Iterator
from dataclasses import replace

from approver.clock import Clock
from approver.daemon.membership import ClusterName
from approver.engine.wiring.follow import FeedSink, Follower, Subscriber
from approver.kube.client import Client
from approver.kube.fields import Json, qualified_name, text
from approver.kube.watch import Watcher
from approver.model.inventory import Item
from approver.sources.interface import Feed
from approver.sources.machines.reading import cluster_of


def owner_of(obj: Json) -> ClusterName:
    """Return the Cluster that an object belongs to. With no name, it goes to every Cluster in its namespace."""
    return ClusterName(text(obj, "metadata", "namespace"), cluster_of(obj))


class SharedWatch:
    """Keeps the objects, cut down as for a snapshot, so that a cluster that comes later needs no list of its own."""

    def __init__(self, feed: Feed, namespace: str, client: Client, clock: Clock) -> None:
        self.client = client
        self.watcher = Watcher(client, replace(feed.resource, namespace=namespace), self, clock)
        self._feed = feed
        self._objects: dict[ClusterName, dict[str, Json]] = defaultdict(dict)
        self._owners: dict[str, ClusterName] = {}
        self._sinks: dict[FeedSink, ClusterName] = {}
        self._as_of: float | None = None
        self._error = ""

    def subscribe(self, sink: FeedSink, cluster: ClusterName) -> None:
        self._sinks[sink] = cluster
        if self._as_of is not None:
            self._send_all(sink, self._as_of)
        elif self._error:
            sink.failed(self._error)

    def unsubscribe(self, sink: FeedSink) -> None:
        del self._sinks[sink]

    def _send_all(self, sink: FeedSink, as_of: float) -> None:
        cluster = self._sinks[sink]
        owners = (cluster, cluster._replace(name=""))
        sink.replace_all([obj for owner in owners for obj in self._objects.get(owner, {}).values()], as_of)

    def _sinks_of(self, owner: ClusterName) -> Iterator[FeedSink]:
        return (sink for sink, cluster in self._sinks.items() if owner in (cluster, (cluster.namespace, "")))

    async def listed(self, batches: AsyncIterable[list[Json]], as_of: float) -> None:
        found = [(owner_of(obj), self._feed.for_snapshot(obj)) async for batch in batches for obj in batch]
        self._objects.clear()
        self._owners = {qualified_name(obj): owner for owner, obj in found}
        for owner, obj in found:
            self._objects[owner][qualified_name(obj)] = obj
        self._as_of, self._error = as_of, ""
        for sink in self._sinks:
            self._send_all(sink, as_of)

    def changed(self, obj: Json, *, deleted: bool) -> None:
        key, owner, kept = qualified_name(obj), owner_of(obj), self._feed.for_snapshot(obj)
        if (before := self._owners.pop(key, None)) and (deleted or before != owner):
            del self._objects[before][key]
            if not self._objects[before]:
                del self._objects[before]
            for sink in self._sinks_of(before):
                sink.changed(kept, deleted=True)
        if not deleted:
            self._owners[key], self._objects[owner][key] = owner, kept
            for sink in self._sinks_of(owner):
                sink.changed(kept, deleted=False)

    def confirmed(self, as_of: float, skew: float) -> None:
        self._as_of = as_of
        for sink in self._sinks:
            sink.confirmed(as_of, skew)

    def loading(self) -> None:
        self._as_of = None
        for sink in self._sinks:
            sink.loading()

    def failed(self, error: str) -> None:
        self._as_of, self._error = None, error
        for sink in self._sinks:
            sink.failed(error)


class SharedFollower(Follower):
    """One cluster's part of a shared watch."""

    def __init__(self, shared: SharedWatch, feed: Feed, cluster: ClusterName, subscriber: Subscriber) -> None:
        self._shared = shared
        self._cluster = cluster
        self._sink = FeedSink(feed, subscriber)

    async def run(self) -> None:
        self._shared.subscribe(self._sink, self._cluster)
        try:
            await asyncio.Event().wait()
        finally:
            self._shared.unsubscribe(self._sink)

    def refresh(self) -> None:
        self._shared.watcher.refresh()

    async def reread(self, key: str) -> Item | None:
        return await self._sink.reread(self._shared.watcher.located, self._shared.client, key)
