"""A source's identity and health, and the updates that it sends to the index."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

from approver.model.inventory import Family, Item
from approver.model.times import TIMELESS


@dataclass(frozen=True, slots=True)
class Source:
    name: str
    family: Family
    scope: str
    """What it covers, in words."""


@dataclass(frozen=True, slots=True)
class Health:
    loading: bool = True
    error: str = ""
    warning: str = ""
    """A fault that leaves the last good data in use."""
    as_of: float = TIMELESS

    @property
    def up(self) -> bool:
        return not self.loading and not self.error


@dataclass(frozen=True, slots=True)
class Listed:
    source: str
    items: Mapping[str, Item]
    as_of: float = TIMELESS
    warning: str = ""


@dataclass(frozen=True, slots=True)
class Changed:
    source: str
    key: str
    item: Item | None


@dataclass(frozen=True, slots=True)
class Loading:
    source: str


@dataclass(frozen=True, slots=True)
class Failed:
    source: str
    error: str


Update = Listed | Changed | Loading | Failed

Meter = Callable[[float, bool], None]
"""Told how long each call to a source took, and whether it worked."""


def unmetered(seconds: float, worked: bool) -> None:
    """The Meter of commands that export no metrics."""
