"""Read each inventory from a dump. Nothing here opens a connection."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass

from approver.kube.fields import Json
from approver.kube.resources import Resource
from approver.model.sources import Failed, Listed, Update
from approver.sources.interface import Feed, File, Inventory, Items, OnOdd
from approver.sources.registry import exports


@dataclass(frozen=True)
class Recording:
    """What a dump or snapshot holds."""

    objects: Callable[[Resource], Iterable[Json]]
    items: Mapping[str, Items]
    """By source, what stands in for reading it."""
    unavailable: Mapping[str, str]
    gaps: Mapping[str, str]


def replay(inventory: Inventory, recording: Recording, on_odd: OnOdd) -> Update:
    """Raises InputError for a file that cannot be used."""
    name = inventory.source.name
    if name in recording.unavailable:
        return Failed(name, recording.unavailable[name])
    if name in recording.items:
        return Listed(name, recording.items[name], gap=recording.gaps.get(name, ""))
    if isinstance(inventory, Feed):
        return inventory.listed(recording.objects(inventory.resource), on_odd)
    if isinstance(inventory, File):
        return inventory.read()
    ways = ", or ".join(["use a snapshot", *(export.advice for export in exports().values())])
    return Failed(name, f"the input has no data from it; {ways}")
