"""Hosts that the operator lists: in the settings, or in a file of their own."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, Self

from pydantic import Field

from approver import documents
from approver.model.entries import STATIC, HostEntry
from approver.model.inventory import Item
from approver.model.names import usable
from approver.model.sources import Listed, Source
from approver.model.text import listing, show
from approver.sections import values
from approver.sections.base import Section
from approver.sections.reading import MAX_BYTES, parse_document, read_section
from approver.sources.interface import File, Inventory

_LIKE_AN_IP = re.compile(r"[0-9]+(\.[0-9]+)+")


class StaticHost(Section):
    name: values.Text
    addresses: tuple[str, ...] = ()
    """Further names, and IPs."""
    provider_id: str = Field(default="", alias="providerID")
    join_until: values.Time | None = None
    """Bootstrap requests created later are not admitted."""
    same_as: values.Text | None = None
    """Another record of this computer, as messages and `hosts` name it, such as Machine capi/md-0-x7."""
    admitted_by: str | None = None
    admitted_at: values.Time | None = None
    reason: str | None = None
    """`admit` records these three, and no rule reads them."""


class _HostList(Section):
    hosts: tuple[StaticHost, ...] = ()


class HostLists(_HostList):
    hosts_file: values.File | None = None
    """A YAML list like `hosts`, reloaded when it changes."""

    def host_lists(self) -> Iterator[Inventory]:
        if self.hosts or self.hosts_file:
            yield File(STATIC, self.hosts_file, partial(_parse_file, self.hosts, self.hosts_file), keeps_last_good=True)

    def host_warnings(self) -> list[str]:
        return dropped_values(self.hosts)

    def with_hosts_file_inlined(self) -> Self:
        if self.hosts_file is None:
            return self
        more = parse_hosts(documents.read_file(self.hosts_file, MAX_BYTES), str(self.hosts_file)) or ()
        return self.model_copy(update={"hosts": self.hosts + more, "hosts_file": None})


def parse_list(text: str, name: str) -> Any:
    """Return the list in a file, which may be bare or under the key `hosts`."""
    document = parse_document(text, name)
    return document["hosts"] if isinstance(document, dict) and document.keys() == {"hosts"} else document


def parse_hosts(text: str, name: str) -> tuple[StaticHost, ...] | None:
    """Read a host list. A file with no list in it gives None."""
    document = parse_list(text, name)
    return None if document is None else read_section(_HostList, {"hosts": document}, name).hosts


def _parse_file(inline: tuple[StaticHost, ...], path: Path | None, text: str) -> Listed:
    hosts = parse_hosts(text, str(path)) if path else ()
    warning = f"{path}: is empty; write [] for a list with no hosts." if hosts is None else ""
    return replace(listed(inline + (hosts or ()), warning), doubts=tuple(dropped_values(hosts or ())))


def listed(hosts: tuple[StaticHost, ...], warning: str = "", source: Source = STATIC) -> Listed:
    items: dict[str, Item] = {}
    seen: Counter[str] = Counter()
    for host in hosts:
        seen[host.name] += 1
        key = f"{host.name} #{seen[host.name]}"
        # `admit` closes the join window of a node that has joined, by dating it back to the Node's creation.
        had_node = bool(host.join_until and host.admitted_at and 0 < host.join_until < host.admitted_at)
        entry = HostEntry(host.name, host.addresses, host.provider_id, host.join_until, host.same_as or "", had_node)
        items[key] = entry.as_record(source, key)
    return Listed(source.name, items, warning=warning)


def dropped_values(hosts: tuple[StaticHost, ...]) -> list[str]:
    """Warn of values that count for nothing, or not for what they seem to."""
    written = [value for host in hosts for value in (host.name, *host.addresses)]
    problems = {
        "are not usable names or IPs": [value for value in written if not any(usable([value]))],
        "are not valid IPs, so they are taken as DNS names": [
            value for value in written if _LIKE_AN_IP.fullmatch(value) and usable([value])[0]
        ],
    }
    return [
        f"These values in the host list {why}: {listing(map(show, found))}." for why, found in problems.items() if found
    ]
