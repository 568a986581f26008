"""Keep a sink in step with one resource: list, watch, and list again whenever events may have been missed."""

import random
import threading
import time
from collections.abc import Iterable
from typing import Protocol

from approver.errors import SourceError
from approver.kube.backoff import pause
from approver.kube.connection import ApiError, Connection, StalledError
from approver.kube.fields import Json, number, text
from approver.kube.resources import Listing, Resource, locate
from approver.model.text import printable

# The server ends each watch on time, so a connection that stays silent for longer has stalled.
# Together these keep a cache from being over a minute old unnoticed.
WATCH_SECONDS = (25, 35)
STALL_MARGIN = 5
CRD_POLL_SECONDS = 10
_STEADY_SECONDS = 2


class Sink(Protocol):
    """Called on the watcher's thread."""

    def listed(self, objects: Iterable[Json]) -> None:
        """Replace everything. Iterating may raise, and then nothing must be replaced."""

    def changed(self, obj: Json, *, deleted: bool) -> None: ...

    def loading(self) -> None:
        """Events were missed, and a new list is on its way."""

    def failed(self, error: str) -> None: ...


class Watcher:
    def __init__(self, connection: Connection, resource: Resource, sink: Sink, stop: threading.Event) -> None:
        self._connection = connection
        self._resource = resource
        self._sink = sink
        self._stop = stop
        self._failures = 0
        self._was_served = False
        self._version = ""

    def run(self) -> None:
        while not self._stop.is_set():
            try:
                self._list_and_watch()
            except SourceError as error:
                if isinstance(error, ApiError) and error.status == 410:
                    self._sink.loading()
                else:
                    self._sink.failed(str(error))
                self._stop.wait(error.retry_after + pause(self._failures))
                self._failures += 1

    def _list_and_watch(self) -> None:
        resource = locate(self._connection, self._resource)
        was_served, self._was_served = self._was_served, resource is not None
        if resource is None:
            if was_served:
                # A server that is starting may not show its CRDs yet, and "empty" can lead to a denial.
                raise SourceError(f"the server no longer serves {self._resource.plural}", retry_after=5)
            self._sink.listed(())
            self._stop.wait(CRD_POLL_SECONDS)
            return
        listing = Listing(self._connection, resource)
        self._sink.listed(listing)
        self._version = listing.version
        cut_short = 0
        while not self._stop.is_set():
            opened = time.monotonic()
            self._watch_once(resource)
            cut_short = cut_short + 1 if time.monotonic() - opened < _STEADY_SECONDS else 0
            if cut_short >= 3:
                raise SourceError("the watch keeps being dropped")

    def _watch_once(self, resource: Resource) -> None:
        seconds = random.randint(*WATCH_SECONDS)  # noqa: S311
        query = {"watch": 1, "allowWatchBookmarks": 1, "resourceVersion": self._version, "timeoutSeconds": seconds}
        events = self._connection.watch(resource.path(), resource.selector | query, seconds + STALL_MARGIN)
        opened = time.monotonic()
        try:
            for event in events:
                self._handle(event)
        except (ApiError, StalledError):
            raise
        except SourceError:
            pass  # A dropped connection loses nothing: the next watch starts after the last whole event.
        finally:
            if time.monotonic() - opened >= _STEADY_SECONDS:
                self._failures = 0

    def _handle(self, event: Json) -> None:
        kind, obj = text(event, "type"), event.get("object")
        if kind == "ERROR" or not isinstance(obj, dict):
            raise ApiError(number(obj, "code") or 500, printable(text(obj, "message"), 500))
        if kind != "BOOKMARK":
            self._sink.changed(obj, deleted=kind == "DELETED")
        self._version = text(obj, "metadata", "resourceVersion")
