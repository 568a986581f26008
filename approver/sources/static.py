"""Hosts listed by hand, in the settings or in a file of their own."""

from collections import Counter
from pathlib import Path

from approver import documents
from approver.errors import InputError
from approver.model.inventory import Family, Item, Record
from approver.model.names import usable
from approver.model.sources import Listed, Source
from approver.model.text import show
from approver.settings import Settings, loading
from approver.settings.schema import StaticHost

SOURCE = Source(Family.STATIC.value, Family.STATIC, "the static host list")


def listed(hosts: tuple[StaticHost, ...], warning: str = "") -> Listed:
    items: dict[str, Item] = {}
    seen: Counter[str] = Counter()
    for host in hosts:
        seen[host.name] += 1
        key = f"{host.name} #{seen[host.name]}"
        names, ips = usable([host.name, *host.addresses])
        label = f"static host {show(host.name)}"
        items[key] = Record(
            Family.STATIC, SOURCE.name, key, label, host.provider_id, names, ips=ips, join_until=host.join_until
        )
    return Listed(SOURCE.name, items, warning=warning)


def read_hosts(path: Path) -> tuple[StaticHost, ...]:
    return loading.parse_hosts(documents.read_file(path, loading.MAX_BYTES), str(path)) or ()


def read_all(settings: Settings) -> Listed:
    return listed(settings.hosts + (read_hosts(settings.hosts_file) if settings.hosts_file else ()))


class HostsFile:
    """Notices edits. It compares contents, since a mounted ConfigMap changes by swapping a symbolic link."""

    def __init__(self, path: Path, inline: tuple[StaticHost, ...]) -> None:
        self._path = path
        self._inline = inline
        self._applied = self._glimpsed = self._read()
        self._hosts = read_hosts(path)

    def current(self, warning: str = "") -> Listed:
        return listed(self._inline + self._hosts, warning)

    def poll(self) -> Listed | None:
        """Return an update once a change has stood for two polls, so that a half-written file is never used."""
        before, self._glimpsed = self._glimpsed, self._read()
        if self._glimpsed != before or self._glimpsed == self._applied:
            return None
        text, error = self._applied = self._glimpsed
        try:
            hosts = None if error else loading.parse_hosts(text, str(self._path))
            if hosts is None:
                raise InputError(error or f"{self._path}: is empty; write [] for a list with no hosts.")
        except InputError as fault:
            return self.current(f"{fault} Keeping the last good list.")
        self._hosts = hosts
        return self.current()

    def _read(self) -> tuple[str, str]:
        """Return the text, or why it cannot be read."""
        try:
            return documents.read_file(self._path, loading.MAX_BYTES), ""
        except InputError as error:
            return "", str(error)
