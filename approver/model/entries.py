"""A host that the operator vouches for by hand."""

from dataclasses import dataclass
from typing import Any

from approver.model.inventory import Family, Record, Role
from approver.model.names import normalise, usable
from approver.model.sources import Source
from approver.model.text import show
from approver.model.times import format_time

STATIC = Source(Family.STATIC.value, Family.STATIC, "the static host list", Role.LIST)
ADMITTED = Source(Family.ADMITTED.value, Family.ADMITTED, "the admitted hosts", Role.LIST)


@dataclass(frozen=True, slots=True)
class HostEntry:
    name: str
    addresses: tuple[str, ...] = ()
    provider_id: str = ""
    join_until: float | None = None
    same_as: str = ""
    had_node: bool = False

    def as_record(self, source: Source, key: str) -> Record:
        names, ips = usable([self.name, *self.addresses])
        return Record(
            source.family,
            source.name,
            key,
            f"{source.family} host {show(self.name)}",
            self.provider_id,
            names,
            ips=ips,
            join_until=self.join_until,
            always_admits=True,
            entry_name=normalise(self.name),
            refers_to=self.same_as,
            had_node=self.had_node,
        )

    def as_setting(self) -> dict[str, Any]:
        join_until = None if self.join_until is None else format_time(self.join_until)
        keys = {"name": self.name, "addresses": list(self.addresses), "providerID": self.provider_id}
        return {
            key: value for key, value in (keys | {"sameAs": self.same_as, "joinUntil": join_until}).items() if value
        }
