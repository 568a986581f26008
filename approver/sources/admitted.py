"""The hosts that `csr-approver admit` keeps in a ConfigMap.

People edit it by hand too. An entry with a mistake is set aside alone, and still holds its name.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Annotated, Any

from pydantic import ValidationError

from approver.errors import InputError
from approver.kube.fields import Json, qualified_name, text
from approver.kube.limits import MOST_ADMITTED, MOST_ADMITTED_TEXT
from approver.kube.resources import CONFIG_MAPS, Resource
from approver.model.entries import ADMITTED, HostEntry
from approver.model.names import normalise
from approver.model.sources import Listed, Rejected, Update
from approver.model.text import show
from approver.model.times import FIRST_SECOND
from approver.sections.base import Section
from approver.sections.reading import describe
from approver.sections.values import shaped
from approver.sources import static
from approver.sources.interface import Inventory, ListInOneObject
from approver.sources.static import StaticHost

KEY = "hosts.yaml"
_VALUE_SIZE = 12
"""What the shortest value counts as, since each takes time to check whatever its length."""


@dataclass(frozen=True)
class BadEntry:
    """An entry that cannot be read. `admit` writes it back as it was."""

    written: Any
    name: str
    fault: str


StoredEntry = StaticHost | BadEntry


def read_entries(config_map: Json, *, is_limited: bool = False) -> list[StoredEntry]:
    """Raises InputError if the text is not a list at all, or is too long for a workload cluster."""
    where, content = f"ConfigMap {qualified_name(config_map)}, key {KEY}", text(config_map, "data", KEY)
    too_long = (
        f"{where}: in a fleet it may have {MOST_ADMITTED:,} entries and {MOST_ADMITTED_TEXT >> 10} KiB, "
        "with its aliases written out."
    )
    if is_limited and len(content) + _VALUE_SIZE * sum(map(content.count, ",\n")) > 2 * MOST_ADMITTED_TEXT:
        raise InputError(too_long)
    document = static.parse_list(content, where) or []
    if not isinstance(document, list):
        raise InputError(f"{where}: should be a list of hosts.")
    if is_limited and (len(document) > MOST_ADMITTED or _is_longer(document, MOST_ADMITTED_TEXT)):
        raise InputError(too_long)
    return [_read_entry(written, number, where) for number, written in enumerate(document, 1)]


def _is_longer(document: Any, limit: int) -> bool:
    left = [document]
    while left and limit >= 0:
        value = left.pop()
        if isinstance(value, dict | list):
            left += [*value, *value.values()] if isinstance(value, dict) else value
        limit -= max(_VALUE_SIZE, len(value) if isinstance(value, str) else 0)
    return limit < 0


def _read_entry(written: Any, number: int, where: str) -> StoredEntry:
    try:
        return StaticHost.model_validate(written)
    except ValidationError as error:
        name = normalise((written if isinstance(written, str) else text(written, "name")).strip())
        what = f"entry {number} ({show(name)})" if name else f"entry {number}"
        return BadEntry(written, name, f"{where}: {what} is set aside: {describe(error)}")


def as_written(entry: StoredEntry) -> Any:
    if isinstance(entry, BadEntry):
        return entry.written
    return entry.model_dump(mode="json", by_alias=True, exclude_defaults=True)


def listed(entries: Sequence[StoredEntry]) -> Listed:
    good = static.listed(tuple(entry for entry in entries if isinstance(entry, StaticHost)), source=ADMITTED)
    bad = [entry for entry in entries if isinstance(entry, BadEntry)]
    items = dict(good.items)
    for entry in bad:
        if entry.name:
            record = HostEntry(entry.name, join_until=FIRST_SECOND).as_record(ADMITTED, f"{entry.name} #set-aside")
            items[record.key] = replace(record, fault=entry.fault)
    return replace(good, items=items, set_aside=tuple(entry.fault for entry in bad))


def _parse(config_map: Json, is_limited: bool) -> Update:
    try:
        return listed(read_entries(config_map, is_limited=is_limited))
    except InputError as error:
        return Rejected(ADMITTED.name, str(error))


class AdmittedHosts(Section):
    hosts_config_map: Annotated[str, shaped(r"[a-z0-9-]+/[a-z0-9.-]+", "NAMESPACE/NAME")] | None = None
    """The ConfigMap that `admit` writes. It is watched, and counts as empty while it does not exist."""

    @property
    def admitted_in(self) -> Resource | None:
        namespace, _, name = (self.hosts_config_map or "").partition("/")
        return replace(CONFIG_MAPS, namespace=namespace, name=name) if name else None

    def admitted_hosts(self) -> Iterator[Inventory]:
        if resource := self.admitted_in:
            command = f"kubectl -n {resource.namespace} get configmap {resource.name} -o yaml"
            yield ListInOneObject(
                ADMITTED, resource, lambda _: None, fields=(("data", KEY),), how_to_dump=command, parse=_parse
            )
