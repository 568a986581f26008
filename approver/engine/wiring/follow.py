"""Keep each inventory up to date, for the daemon: a watch, a repeated sweep, or a file that is read again."""

import asyncio
from collections.abc import AsyncIterable, Mapping
from contextlib import aclosing, suppress
from dataclasses import replace
from typing import Protocol

from approver.clock import Clock
from approver.engine import catalog
from approver.engine.wiring.collecting import Collector
from approver.engine.wiring.sweeping import Sweeper
from approver.errors import InputError, SourceError, cause_of, cause_or_bug, trace_if_wanted
from approver.kube.backoff import pause
from approver.kube.client import Client
from approver.kube.fields import Json
from approver.kube.listing import read_named
from approver.kube.resources import Resource
from approver.kube.watch import Watcher
from approver.model.inventory import Item
from approver.model.sources import Changed, Confirmed, Failed, Listed, Loading, Meter, Rejected, Update
from approver.sources.interface import Feed, File, Inventory, Sweep
from approver.threads import in_thread

IDLE_SECONDS = 301
FILE_SECONDS = 0.5


class Subscriber(Protocol):
    def post(self, update: Update) -> None: ...

    def set_aside(self, obj: Json, error: Exception) -> None:
        """Report an object that could not be read."""

    def item(self, source: str, key: str) -> Item | None:
        """Return what it holds of an item."""

    def is_awaited(self, source: str) -> bool:
        """Say whether the next sweep could help a waiting request."""


class Follower:
    """Sends one inventory's updates to a subscriber."""

    async def run(self) -> None:
        """Follow until cancelled."""

    def refresh(self) -> None:
        """A decision wants newer data."""

    async def reread(self, key: str) -> Item | None:
        """Read one item past the cache. Raises SourceError."""
        raise SourceError("this source cannot read one item")


def follow(inventory: Inventory, client: Client, subscriber: Subscriber, meter: Meter, clock: Clock) -> Follower:
    """Raises InputError for a file or kubeconfig that cannot be used."""
    if isinstance(inventory, Feed):
        return FeedFollower(inventory, catalog.connection_for(inventory, client).metered(meter), subscriber, clock)
    if isinstance(inventory, Sweep):
        return SweepFollower(inventory, subscriber, meter, clock)
    return FileFollower(inventory, subscriber)


def follow_without_its_files(
    withheld: Mapping[str, str],
    inventory: Inventory,
    client: Client,
    subscriber: Subscriber,
    meter: Meter,
    clock: Clock,
) -> Follower:
    """Follow a source of another computer's settings. One whose files are not here is only unavailable."""
    name = inventory.source.name
    if name in withheld:
        return _Unavailable(Failed(name, withheld[name]), subscriber)
    try:
        return follow(inventory, client, subscriber, meter, clock)
    except InputError as error:
        return _Unavailable(Failed(name, cause_of(error)), subscriber)


class _Unavailable(Follower):
    def __init__(self, failure: Failed, subscriber: Subscriber) -> None:
        self._failure = failure
        self._subscriber = subscriber

    async def run(self) -> None:
        self._subscriber.post(self._failure)


class FeedSink:
    """Converts the objects of a watch."""

    def __init__(self, feed: Feed, subscriber: Subscriber) -> None:
        self._feed = feed
        self._name = feed.source.name
        self._subscriber = subscriber
        self._as_of = 0.0
        self._collector = Collector(feed, subscriber.set_aside)
        self._rejection: Rejected | None = None

    def replace_all(self, objects: list[Json], as_of: float) -> None:
        self._as_of = as_of
        self._post(self._feed.listed(objects, self._subscriber.set_aside))

    async def reread(self, located: Resource | None, client: Client, key: str) -> Item | None:
        """Read one item from the API server itself. Raises SourceError."""
        if located is None:
            raise SourceError(f"the server does not serve {self._feed.resource.plural}")
        namespace, _, name = key.rpartition("/")
        resource = located if located.name else replace(located, namespace=namespace, name=name)
        update = self._feed.listed((await read_named(client, resource))[0])
        if isinstance(update, Listed):
            return update.items.get(key)
        if update != self._rejection:
            raise SourceError("its last edit cannot be read")
        # The watch has seen this broken edit too, so the last good list is as new as any.
        return self._subscriber.item(self._name, key)

    def _post(self, update: Update) -> None:
        self._rejection = update if isinstance(update, Rejected) else None
        self._subscriber.post(replace(update, as_of=self._as_of) if isinstance(update, Listed) else update)

    async def listed(self, batches: AsyncIterable[list[Json]], as_of: float) -> None:
        self._collector = Collector(self._feed, self._subscriber.set_aside)
        async for batch in batches:
            self._collector.add(batch)
        self._as_of = as_of
        self._post(self._collector.finish())

    def changed(self, obj: Json, *, deleted: bool) -> None:
        update = self._feed.changed(obj, deleted=deleted, on_odd=self._subscriber.set_aside)
        if isinstance(update, Changed):
            self._collector.weigh(update.key, update.item)
        self._post(update)

    def confirmed(self, as_of: float, skew: float) -> None:
        self._as_of = as_of
        self._subscriber.post(Confirmed(self._name, as_of, skew))

    def loading(self) -> None:
        self._subscriber.post(Loading(self._name))

    def failed(self, error: str) -> None:
        self._subscriber.post(Failed(self._name, error))


class FeedFollower(Follower):
    """A watch of its own."""

    def __init__(self, feed: Feed, client: Client, subscriber: Subscriber, clock: Clock) -> None:
        self._feed = feed
        self._client = client
        self._sink = FeedSink(feed, subscriber)
        self._watcher = Watcher(client, feed.resource, self._sink, clock)

    async def run(self) -> None:
        try:
            await self._watcher.run()
        finally:
            if self._feed.kubeconfig:
                await self._client.aclose()

    def refresh(self) -> None:
        self._watcher.refresh()

    async def reread(self, key: str) -> Item | None:
        return await self._sink.reread(self._watcher.located, self._client, key)


class SweepFollower(Follower):
    """Sweeps as often as the budget allows while a request waits on this source, and otherwise rarely."""

    def __init__(self, sweep: Sweep, subscriber: Subscriber, meter: Meter, clock: Clock) -> None:
        self._name = sweep.source.name
        self._sweeper = Sweeper(sweep, meter)
        self._subscriber = subscriber
        self._clock = clock
        self._wanted = asyncio.Event()

    def refresh(self) -> None:
        self._wanted.set()

    async def run(self) -> None:
        failures = 0
        async with aclosing(self._sweeper) as sweeper:
            while True:
                started, wait = self._clock.elapsed(), 0.0
                try:
                    update: Update = await sweeper.sweep(self._clock.now())
                    failures = 0
                except Exception as error:  # noqa: BLE001 - the source is unavailable, and is tried again
                    trace_if_wanted(error)
                    update, failures = Failed(self._name, cause_of(error)), failures + 1
                    wait = error.retry_after if isinstance(error, SourceError) else 0
                # This sweep answers every refresh that was asked for so far. A request that needs more asks again.
                self._wanted.clear()
                self._subscriber.post(update)
                due = started + sweeper.interval - self._clock.elapsed()
                await asyncio.sleep(max(due, wait, pause(failures, first=1, longest=8)))
                if not self._subscriber.is_awaited(self._name):
                    with suppress(TimeoutError):
                        await asyncio.wait_for(self._wanted.wait(), started + IDLE_SECONDS - self._clock.elapsed())


class FileFollower(Follower):
    """Reloads a file once it is unchanged between two checks, so that a half-written file is never used."""

    def __init__(self, file: File, subscriber: Subscriber) -> None:
        self._file = file
        self._subscriber = subscriber
        self._applied = self._look()
        first = file.read()
        # At start there is no earlier list to keep, so an empty file is accepted with a warning.
        self._first = replace(first, warning="", doubts=tuple(filter(None, (first.warning, *first.doubts))))

    def _look(self) -> tuple[int, ...]:
        try:
            status = self._file.path.stat() if self._file.path else None
        except OSError:
            return ()
        return (status.st_ino, status.st_size, status.st_ctime_ns) if status else ()

    async def run(self) -> None:
        self._subscriber.post(self._first)
        seen = self._applied
        while self._file.path:
            await asyncio.sleep(FILE_SECONDS)
            before, seen = seen, self._look()
            if before == seen != self._applied:
                self._applied = seen
                self._subscriber.post(await self._reload())

    async def _reload(self) -> Update:
        try:
            listed = await in_thread(self._file.read)
            if not listed.warning:
                return listed
            error = listed.warning
        except Exception as fault:  # noqa: BLE001 - the source says so, and the next edit is tried
            error = f"{cause_or_bug(fault)}."
        return (Rejected if self._file.keeps_last_good else Failed)(self._file.source.name, error)
