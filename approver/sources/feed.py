"""A source that is a Kubernetes resource. The same description serves a watch, one list and a dump."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path

from approver.kube.fields import Json, qualified_name
from approver.kube.resources import Resource
from approver.model.inventory import Item
from approver.model.sources import Changed, Listed, Source


@dataclass(frozen=True)
class Feed:
    source: Source
    resource: Resource
    convert: Callable[[Json], Item | None]
    """Returns None for an object that is out of scope."""
    kubeconfig: Path | None = None

    def listed(self, objects: Iterable[Json]) -> Listed:
        items = {qualified_name(obj): item for obj in objects if (item := self.convert(obj)) is not None}
        return Listed(self.source.name, items)

    def changed(self, obj: Json, *, deleted: bool) -> Changed:
        return Changed(self.source.name, qualified_name(obj), None if deleted else self.convert(obj))
