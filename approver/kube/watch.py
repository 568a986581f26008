"""List and watch one resource into a sink, and check regularly that the watch is not stale.

Watches are served from memory, so a server that has lost etcd keeps them looking well. Between two watches we
therefore make a read that only etcd can answer, on the same connection.
"""

import asyncio
import random
from collections.abc import AsyncIterable, AsyncIterator, Awaitable
from contextlib import aclosing, suppress
from dataclasses import replace
from typing import Protocol

from approver.clock import Clock
from approver.errors import ApiError, SourceError, cause_or_bug
from approver.kube.backoff import pause
from approver.kube.client import Client
from approver.kube.fields import Json, dig, text
from approver.kube.listing import Listing, locate, read_named
from approver.kube.resources import Resource
from approver.model.text import printable

# The server ends each watch on time, so a connection that stays silent for longer has stalled.
WATCH_SECONDS = (20, 30)
STALL_MARGIN = 5
CRD_POLL_SECONDS = 10
QUIET_SECONDS = 0.25
"""A new watch first replays what we missed. Once it is silent for this long, that is over."""
_THROTTLED_SECONDS = 60
"""After being throttled for this long, the data is too old to use, and the resource is reported as unavailable."""
_STEADY_SECONDS = 2
_EVENTS_PER_TURN = 100
"""Each of our writes causes an event too. If we read only a few between writes, a good request that came after a flood
would stay unread until most of the flood was denied."""
_ANY_NAMESPACE = "default"
_ANY_NAME = "csr-approver-freshness-check"


class Sink(Protocol):
    """Whatever a method raises makes the resource unavailable, and it is listed again."""

    async def listed(self, batches: AsyncIterable[list[Json]], as_of: float) -> None:
        """Replace everything. Iterating may raise."""

    def changed(self, obj: Json, *, deleted: bool) -> None: ...

    def confirmed(self, as_of: float, skew: float) -> None:
        """Every change up to `as_of` has been delivered."""

    def loading(self) -> None:
        """Events were missed, and a new list is on its way."""

    def failed(self, error: str) -> None: ...


class _ListAgainError(Exception):
    """The watch cannot go on from where it was."""


async def _nothing() -> AsyncIterator[list[Json]]:
    yield []


class Watcher:
    """Lists and watches until it is cancelled. It outlives any exception."""

    def __init__(self, client: Client, resource: Resource, sink: Sink, clock: Clock) -> None:
        self.located: Resource | None = None
        self._client = client
        self._resource = resource
        self._sink = sink
        self._clock = clock
        self._failures = 0
        self._version = ""
        self._highest = 0
        self._count = 0
        self._checked_at = 0.0
        self._confirmed_at = 0.0
        self._must_list = False
        self._hurried = False
        self._interruption: asyncio.Timeout | None = None

    def refresh(self) -> None:
        """End the current watch early, so that the next freshness check comes soon."""
        self._hurried = True
        self._hurry()

    def relist(self) -> None:
        self._must_list = True
        self.refresh()

    def _hurry(self) -> None:
        if self._hurried and self._interruption and not self._interruption.expired():
            wait = 0 if self._must_list else max(0, self._checked_at + _STEADY_SECONDS - self._clock.elapsed())
            self._interruption.reschedule(asyncio.get_running_loop().time() + wait)

    async def run(self) -> None:
        while True:
            try:
                async with aclosing(self._client.on_one_connection()) as client:
                    await self._list_and_watch(client)
            except Exception as error:  # noqa: BLE001 - a watcher that died would leave its data looking current
                if isinstance(error, _ListAgainError) or (isinstance(error, ApiError) and error.status == 410):
                    self._sink.loading()
                else:
                    self._sink.failed(cause_or_bug(error))
                await asyncio.sleep(getattr(error, "retry_after", 0) + pause(self._failures))
                self._failures += 1

    async def _list_and_watch(self, client: Client) -> None:
        while (resource := await self._list(client)) is None:
            await self._until_hurried(asyncio.sleep(CRD_POLL_SECONDS))
        cut_short, proof = 0, None
        while not self._must_list:
            opened = self._clock.elapsed()
            try:
                hurried = await self._until_hurried(self._watch(client, resource, proof))
            except ApiError as error:
                await self._wait_if_throttled(error)
                proof = await self._read_revision(client, resource)
                continue
            steady = self._clock.elapsed() - opened >= _STEADY_SECONDS
            cut_short, self._failures = (0, 0) if steady or hurried else (cut_short + 1, self._failures)
            if cut_short >= 3:
                raise SourceError("the watch keeps being dropped")
            proof = None if self._must_list else await self._read_revision(client, resource)

    async def _wait_if_throttled(self, error: ApiError) -> None:
        """A server that throttles has lost nothing, so the watch resumes. Listing again would only add to its load."""
        if error.status != 429 or self._clock.elapsed() > self._confirmed_at + _THROTTLED_SECONDS:
            raise error
        await asyncio.sleep(error.retry_after or 1)

    def _confirm(self, as_of: float, client: Client) -> None:
        self._confirmed_at = self._clock.elapsed()
        self._sink.confirmed(as_of, client.skew)

    async def _until_hurried(self, work: Awaitable[None]) -> bool:
        """Say whether `refresh` cut the work short."""
        try:
            with suppress(TimeoutError):
                async with asyncio.timeout(None) as self._interruption:
                    self._hurry()
                    await work
                    return False
            return True
        finally:
            self._interruption = None

    def _start_check(self) -> float:
        self._hurried, self._checked_at = False, self._clock.elapsed()
        return self._clock.now()

    async def _list(self, client: Client) -> Resource | None:
        self._must_list, started = False, self._start_check()
        was_served, self.located = self.located, await locate(client, self._resource)
        if self.located is None:
            if was_served:
                # A server that is starting may not show its CRDs yet, and "empty" can lead to a denial.
                raise SourceError(f"the server no longer serves {self._resource.plural}", retry_after=5)
            await self._sink.listed(_nothing(), started)
            return None
        listing = Listing(client, self.located)
        await self._sink.listed(listing, started)
        self._version, self._highest = listing.version, _revision(listing.version)
        self._count = listing.count
        self._confirm(started, client)
        return self.located

    async def _read_revision(self, client: Client, resource: Resource) -> tuple[float, int]:
        started = self._start_check()
        # Asked for a name in all namespaces, the server reads every object, and no watch is open meanwhile.
        namespace = resource.namespace or (_ANY_NAMESPACE if resource.is_namespaced else "")
        _, version = await read_named(client, replace(resource, namespace=namespace, name=resource.name or _ANY_NAME))
        if _revision(version) < max(self._highest, _revision(self._version)):
            raise _ListAgainError  # etcd was restored, and a watch from the future would stay silent.
        self._highest, self._checked_at = _revision(version), self._clock.elapsed()
        return started, self._highest

    async def _watch(self, client: Client, resource: Resource, proof: tuple[float, int] | None) -> None:
        seconds = random.randint(*WATCH_SECONDS)  # noqa: S311
        query = {"watch": 1, "allowWatchBookmarks": 1, "resourceVersion": self._version, "timeoutSeconds": seconds}
        async with client.watch(resource.path(), resource.selector | query, seconds + STALL_MARGIN) as events:
            if proof and await self._catch_up(events, proof[1]):
                self._confirm(proof[0], client)
            handled = 0
            async for event in events:
                await self._handle(event)
                if (handled := handled + 1) % _EVENTS_PER_TURN == 0:
                    await asyncio.sleep(0)

    async def _catch_up(self, events: AsyncIterator[Json], revision: int) -> bool:
        while _revision(self._version) < revision:
            try:
                async with asyncio.timeout(QUIET_SECONDS):
                    event = await anext(events, None)
            except TimeoutError:
                break
            if event is None:
                return False
            await self._handle(event)
        return True

    async def _handle(self, event: Json) -> None:
        with self._client.counting():
            self._apply(event)
        await self._client.keep_to_share()

    def _apply(self, event: Json) -> None:
        kind, obj = text(event, "type"), event.get("object")
        if kind == "ERROR" or not isinstance(obj, dict):
            raise ApiError(
                code if isinstance(code := dig(obj, "code"), int) else 500, printable(text(obj, "message"), 500)
            )
        self._count += (kind == "ADDED") - (kind == "DELETED")
        self._resource.check_count(self._count)
        if kind != "BOOKMARK":
            self._sink.changed(obj, deleted=kind == "DELETED")
        self._version = text(obj, "metadata", "resourceVersion") or self._version


def _revision(version: str) -> int:
    return int(version) if version.isdecimal() and len(version) < 40 else 0
