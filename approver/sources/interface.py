"""How a source describes itself. The engine does the rest: reading it, catching its faults and trying again.

An entry in the settings yields inventories of three shapes: a Kubernetes resource, a sweep, or a file.
"""

import pkgutil
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, ClassVar, Protocol, Self

from approver import documents
from approver.kube.fields import Json, pick, qualified_name
from approver.kube.resources import Resource
from approver.model.inventory import Item
from approver.model.sources import Changed, GuestPlatform, Listed, Meter, Source, Update
from approver.sections.base import Section
from approver.sections.reading import MAX_BYTES

Items = Mapping[str, Item]
FieldPath = tuple[str, ...]
OnOdd = Callable[[Json, Exception], None]
"""Is told of an object that could not be read."""

_METADATA = ("name", "namespace", "resourceVersion", "creationTimestamp", "deletionTimestamp")
_COMMON_FIELDS = (("apiVersion",), ("kind",), *(("metadata", key) for key in _METADATA))


def paths(*dotted: str) -> tuple[FieldPath, ...]:
    return tuple(tuple(path.split(".")) for path in dotted)


def cut_down(obj: Json, fields: Iterable[FieldPath]) -> Json:
    kept: Json = pick(obj, (*_COMMON_FIELDS, *fields))
    return kept


def unreported(obj: Json, error: Exception) -> None:
    """Ignore an object that could not be read, for a caller that has nowhere to report it."""


@dataclass(frozen=True)
class Feed:
    """A Kubernetes resource. The same description serves a watch, one list and a dump."""

    source: Source
    resource: Resource
    convert: Callable[[Json], Item | None]
    """Returns None for an object that is out of scope."""
    kubeconfig: Path | None = None
    fields: tuple[FieldPath, ...] = ()
    """All that `convert` reads, and so all that a snapshot keeps."""
    scrub: Callable[[Json], Json] = lambda obj: obj
    """Takes out what is secret in those fields."""
    set_aside: Callable[[Json], Item | None] = lambda _: None
    """Returns a placeholder for an object on which `convert` raised an exception."""
    warning: Callable[[Json], str] = lambda _: ""
    """Returns a warning about an object, which `doctor` prints after the object's name."""
    optional: bool = False
    """Most clusters do without it."""
    needs_types: bool = False
    """It tells true from "true", so a YAML dump must not be read as text throughout."""
    how_to_dump: str = ""
    """The command to suggest when a dump lacks it."""
    is_limited: bool = False
    """It is read in a workload cluster of a fleet, so `kube.limits` apply."""

    def read(self, obj: Json, on_odd: OnOdd = unreported) -> Item | None:
        try:
            return self.convert(obj)
        except Exception as error:  # noqa: BLE001 - one object must not harm the others
            on_odd(obj, error)
            return self.set_aside(obj)

    def listed(self, objects: Iterable[Json], on_odd: OnOdd = unreported) -> Update:
        items = {qualified_name(obj): item for obj in objects if (item := self.read(obj, on_odd)) is not None}
        return Listed(self.source.name, items)

    def changed(self, obj: Json, *, deleted: bool, on_odd: OnOdd = unreported) -> Update:
        return Changed(self.source.name, qualified_name(obj), None if deleted else self.read(obj, on_odd))

    def for_snapshot(self, obj: Json) -> Json:
        return self.scrub(cut_down(obj, self.fields))


@dataclass(frozen=True, kw_only=True)
class ListInOneObject(Feed):
    """One object that holds all of a source's items. While it does not exist, there are none."""

    parse: Callable[[Json, bool], Update]
    """Is given the object, and `is_limited`."""
    _last: list[tuple[Json, Update]] = field(default_factory=list, init=False, compare=False)
    """The object can be read again before each join, and parsing a long list takes far longer than that."""

    def listed(self, objects: Iterable[Json], on_odd: OnOdd = unreported) -> Update:
        obj = next(iter(objects), {})
        content = pick(obj, self.fields)
        if not self._last or self._last[0][0] != content:
            self._last[:] = [(content, self.parse(obj, self.is_limited))]
        return self._last[0][1]

    def changed(self, obj: Json, *, deleted: bool, on_odd: OnOdd = unreported) -> Update:
        return self.listed([] if deleted else [obj])


class Cloud(Protocol):
    """The client behind a Sweep. It may block, as it is called in a thread, and never by two at once."""

    interval: float
    """The least time from the start of the last sweep to the start of the next."""

    def sweep(self) -> Listed:
        """Read every host in scope. A SourceError's text is shown to the operator; no other error's is."""

    def close(self) -> None: ...


@dataclass(frozen=True)
class Sweep:
    """A service that is read whole.

    Its calls do not depend on the requests, so a flood of those causes no more of them.
    """

    source: Source
    connect: Callable[[Meter], Cloud]
    """Loads the library, and makes no call yet."""
    time_limit: float = 120


@dataclass(frozen=True)
class File:
    """A file that is read again when it changes."""

    source: Source
    path: Path | None
    """None if the settings themselves hold everything."""
    parse: Callable[[str], Listed]
    """Raises InputError. A result with a warning is good enough to start with, but replaces nothing."""
    keeps_last_good: bool = False

    def read(self) -> Listed:
        return self.parse(documents.read_file(self.path, MAX_BYTES) if self.path else "")


Inventory = Feed | Sweep | File


@dataclass(frozen=True)
class Export:
    """The output of a platform's own command, which -f reads in place of a sweep."""

    advice: str
    inspect: Callable[[Any], Sequence[str] | None]
    """Returns None for another kind of document, else its warnings. Raises InputError if it is unusable."""
    replay: Callable[[Sequence[Any], Sequence[Any]], Mapping[Source, Items]]
    """From the entries in the settings and the documents, to the sources that they cover."""


class Entry(Section):
    """One item of a source's list in the settings."""

    export: ClassVar[Export | None] = None
    guest_platform: ClassVar[GuestPlatform | None] = None

    def inventories(self) -> Iterable[Inventory]:
        raise NotImplementedError

    @classmethod
    def example_for(cls, provider_id: str) -> Json | None:
        """Return an entry for `init` to suggest, if the provider ID is of this platform."""
        return None

    def numbered(self, earlier: Sequence["Entry"]) -> Self:
        """Return it with a name of its own, if an earlier entry's source has the same name and yet another scope."""
        return self

    def warnings(self, key: str) -> Iterable[str]:
        """Say what is risky in this entry, which the settings have under `key`."""
        return ()


class CloudEntry(Entry):
    """An entry for a service that is swept. Its client is named as text, so its library loads only if it is used."""

    client: ClassVar[str]
    time_limit: ClassVar[float] = Sweep.time_limit

    @property
    def source(self) -> Source:
        raise NotImplementedError

    def inventories(self) -> Iterable[Inventory]:
        return [Sweep(self.source, lambda meter: pkgutil.resolve_name(self.client)(self, meter), self.time_limit)]
