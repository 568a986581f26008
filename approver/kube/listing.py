"""Find where a kind is served, and list it a page at a time."""

import asyncio
from collections.abc import AsyncIterator
from dataclasses import replace
from typing import TYPE_CHECKING

from approver.errors import SourceError, TooLargeError
from approver.kube.fields import Json, entries, text
from approver.kube.resources import Resource

if TYPE_CHECKING:
    from approver.kube.client import Client

_PAGE_BYTES = 8 << 20
_PAGE_TIMEOUT = 30
_READ_TIMEOUT = 10
_OBJECTS_PER_TURN = 20
_MOST_SHORT_PAGES = 50
_SHORT_PAGE_PAUSE = 0.2


async def locate(client: "Client", resource: Resource) -> Resource | None:
    """Fill in a custom resource's version, or return None if its CRD is not installed.

    Discovery tells that apart from a lack of rights, which a list would not. A group's preferred version need
    not serve every kind: OpenShift prefers v1, and has Machines only in v1beta1.
    """
    if not resource.custom:
        return resource
    group = await client.find(f"/apis/{resource.group}")
    versions = [text(entry, "version") for entry in entries(group, "versions")]
    preferred = text(group, "preferredVersion", "version")
    for version in sorted(versions, key=lambda version: (version != resource.version, version != preferred)):
        served = entries(await client.find(f"/apis/{resource.group}/{version}"), "resources")
        if found := next((entry for entry in served if text(entry, "name") == resource.plural), None):
            if resource.version not in ("", version):
                raise SourceError(f"the server has {resource.plural} in {version}, not in {resource.api_version}")
            if text(found, "kind") != resource.kind:
                raise SourceError(f"the kind of {resource.plural} is {text(found, 'kind')}, not {resource.kind}")
            return replace(resource, version=version, is_namespaced=found.get("namespaced") is True)
    return None


def _version_of(page: Json, resource: Resource) -> str:
    if not (version := text(page, "metadata", "resourceVersion")):
        raise SourceError(f"the server's answer is not a list of {resource.plural}")
    return version


async def read_named(client: "Client", resource: Resource) -> tuple[list[Json], str]:
    """Read the object that `resource` names from etcd, with its revision. As a list, this needs no right to get."""
    page = await client.get(resource.path(), resource.selector, _READ_TIMEOUT)
    return entries(page, "items"), _version_of(page, resource)


class Listing:
    """All objects of a located resource, in batches. Only one page of bounded size is in memory at a time."""

    def __init__(self, client: "Client", resource: Resource) -> None:
        self._client = client
        self._resource = resource
        self._limit = resource.page_size
        self.version = ""
        self.count = 0
        self._short_pages = 0

    async def __aiter__(self) -> AsyncIterator[list[Json]]:
        token = ""
        while True:
            page, limit = await self._page(token)
            self.version, token = _version_of(page, self._resource), text(page, "metadata", "continue")
            objects = entries(page, "items")
            self.count += len(objects)
            self._resource.check_count(self.count)
            if token and len(objects) < limit:
                await self._note_short_page()
            while objects:
                batch, objects[:_OBJECTS_PER_TURN] = objects[:_OBJECTS_PER_TURN], []
                with self._client.counting():
                    yield batch
                await asyncio.sleep(0)
                await self._client.keep_to_share()
            if not token:
                return

    async def _note_short_page(self) -> None:
        """A server fills every page but the last. One that does not could go on for ever."""
        self._short_pages += 1
        if self._short_pages > _MOST_SHORT_PAGES:
            raise SourceError(
                f"the list of {self._resource.plural} has over {_MOST_SHORT_PAGES} pages that are not full"
            )
        await asyncio.sleep(_SHORT_PAGE_PAUSE)

    async def _page(self, token: str) -> tuple[Json, int]:
        """Return the next page, and how many objects were asked for."""
        resource, grown = self._resource, True
        while True:
            limit = self._limit
            query = resource.selector | {"limit": limit} | ({"continue": token} if token else {})
            if self._limit == 1:
                self._limit = 2
                return await self._client.get(resource.path(), query, _PAGE_TIMEOUT), 1
            try:
                page = await self._client.get(resource.path(), query, _PAGE_TIMEOUT, _PAGE_BYTES)
            except TooLargeError:
                self._limit, grown = max(1, self._limit // 8), False
                await self._client.keep_to_share()
            else:
                self._limit = min(resource.page_size, self._limit * (1 + grown))
                return page, limit


async def list_all(client: "Client", resource: Resource) -> AsyncIterator[Json]:
    """List objects with their kind filled in. There are none if the CRD is not installed."""
    if located := await locate(client, resource):
        async for batch in Listing(client, located):
            for obj in batch:
                yield obj | {"apiVersion": located.api_version, "kind": located.kind}
