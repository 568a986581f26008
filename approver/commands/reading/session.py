"""A command's use of the daemon's own client: one event loop, run for each step."""

import asyncio
from collections.abc import Callable, Coroutine
from pathlib import Path
from typing import Any, TypeVar

from approver.engine import catalog
from approver.kube.client import Client
from approver.kube.fields import Json
from approver.kube.listing import list_all
from approver.kube.resources import Resource
from approver.sources.interface import Feed

T = TypeVar("T")


class Session:
    """Runs a command's API calls on one event loop, and closes its clients at the end."""

    def __init__(self, client: Client, loop_factory: Callable[[], asyncio.AbstractEventLoop] | None = None) -> None:
        self.client = client
        self.workload: Client | None = None
        """With --cluster, that cluster. `client` is then the management cluster."""
        self._runner = asyncio.Runner(loop_factory=loop_factory)
        self._others: dict[Path, Client] = {}

    def run(self, work: Coroutine[Any, Any, T]) -> T:
        return self._runner.run(work)

    def client_for(self, feed: Feed, workload: Client) -> Client:
        """Raises InputError for a kubeconfig that cannot be used."""
        if self.workload and catalog.is_in_management_cluster(feed):
            return self.client
        if feed.kubeconfig is None:
            return workload
        if feed.kubeconfig not in self._others:
            self._others[feed.kubeconfig] = catalog.connection_for(feed, workload)
        return self._others[feed.kubeconfig]

    def items(self, resource: Resource, client: Client | None = None) -> list[Json]:
        """Raises SourceError."""

        async def collect() -> list[Json]:
            return [obj async for obj in list_all(client or self.client, resource)]

        return self.run(collect())

    def close(self) -> None:
        for client in filter(None, (self.client, self.workload, *self._others.values())):
            self.run(client.aclose())
        self._runner.close()
