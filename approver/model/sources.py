"""A source's identity and health, and the updates that it sends to the index."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from approver.model.inventory import Item, Record, Role
from approver.model.names import Network
from approver.model.times import TIMELESS


@dataclass(frozen=True, slots=True)
class GuestPlatform:
    """A platform whose Machine provider copies the IPs that a guest reports."""

    family: str
    """Of the sources that read the platform itself."""
    scheme: str
    """Of its provider IDs."""
    machine_kind: str

    def has(self, machine: Record) -> bool:
        is_of_kind = machine.infrastructure.partition(" ")[0] == self.machine_kind
        return is_of_kind or machine.provider_id.strip().lower().startswith(f"{self.scheme}://")


@dataclass(frozen=True, slots=True)
class Source:
    """All that the rules know of a source."""

    name: str
    family: str
    scope: str
    """What it covers, in words."""
    role: Role = Role.FACT
    polled: bool = False
    """Its data ages between sweeps."""
    guest_reported: bool = False
    """Root inside a host chooses its IPs, so they count only inside `networks`."""
    networks: tuple[Network, ...] = ()
    networks_setting: str = "its source's networks"
    ignored: tuple[Network, ...] = ()
    """IPs in these are dropped from its records."""
    instance_of: Callable[[str], str | None] | None = field(default=None, compare=False)
    """Returns one identifier for every spelling of a provider ID, or None for another platform's."""
    reports_hostnames: bool = False
    """It can tell which guest calls itself localhost."""
    guest_platforms: tuple[GuestPlatform, ...] = ()
    """For a source of Machines, every such platform, whether or not the settings read it."""
    section: str = "machines"
    """The key in the settings under which it is scoped to one cluster."""
    needs_one_namespace: bool = False
    """It reads every namespace, although the operator has not said that all of them are trusted."""
    rbac_rule: str = ""
    """The right that reading it takes, for a hint."""


@dataclass(frozen=True, slots=True)
class Health:
    loading: bool = True
    error: str = ""
    warning: str = ""
    """A fault that leaves the last good data in use."""
    as_of: float = TIMELESS
    """When the data was last shown to be current."""
    gap: str = ""
    skew: float = 0
    """How far its server's clock is ahead of ours."""

    @property
    def up(self) -> bool:
        return not self.loading and not self.error


@dataclass(frozen=True, slots=True)
class Listed:
    source: str
    items: Mapping[str, Item]
    as_of: float = TIMELESS
    warning: str = ""
    gap: str = ""
    """Why some hosts may be missing. Those that are listed count, but the absence of one proves nothing."""
    doubts: tuple[str, ...] = ()
    """Warnings about values that were accepted, but are probably mistakes."""
    set_aside: tuple[str, ...] = ()
    """Why each entry that could not be read is left out."""


@dataclass(frozen=True, slots=True)
class Confirmed:
    """What a watch has delivered is current."""

    source: str
    as_of: float
    skew: float = 0


@dataclass(frozen=True, slots=True)
class Rejected:
    """An edit cannot be read. The last good data stays in use, if there is any."""

    source: str
    error: str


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


Update = Listed | Confirmed | Rejected | Changed | Loading | Failed

Meter = Callable[[float, bool], None]
"""Told how long each call to a source took, and whether it worked."""


def unmetered(seconds: float, worked: bool) -> None:
    """The Meter of commands that export no metrics."""
