"""Put the pages of a list together, within the limit on what is kept of a workload cluster."""

from collections.abc import Iterable

from approver.errors import SourceError
from approver.kube.fields import Json
from approver.kube.limits import MOST_KEPT_TEXT
from approver.model.inventory import Item
from approver.model.sources import Listed, Update
from approver.sources.interface import Feed, OnOdd


class Collector:
    def __init__(self, feed: Feed, on_odd: OnOdd) -> None:
        self._feed = feed
        self._on_odd = on_odd
        self._items: dict[str, Item] = {}
        self._set_aside: tuple[str, ...] = ()
        self._rejection: Update | None = None
        self._sizes: dict[str, int] = {}
        self._total = 0

    def add(self, objects: Iterable[Json]) -> None:
        """Raises SourceError."""
        part = self._feed.listed(objects, self._on_odd)
        if not isinstance(part, Listed):
            self._rejection = part
            return
        for key, item in part.items.items():
            self.weigh(key, item)
        self._items |= part.items
        self._set_aside += part.set_aside

    def finish(self) -> Update:
        items, self._items = self._items, {}
        return self._rejection or Listed(self._feed.source.name, items, set_aside=self._set_aside)

    def weigh(self, key: str, item: Item | None) -> None:
        """Note an item's size, also when a watch changes it after the list. Raises SourceError."""
        if not self._feed.is_limited:
            return
        self._total -= self._sizes.pop(key, 0)
        if item is not None:
            self._sizes[key] = len(key) + len(repr(item))
            self._total += self._sizes[key]
        if self._total > MOST_KEPT_TEXT:
            raise SourceError(f"their names and addresses take over {MOST_KEPT_TEXT // 1_000_000} MB")
