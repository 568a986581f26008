"""Join the sources' records into hosts, and find a node's host.

Hosts are put together on demand, by following index keys from one record. So they cannot depend on the order
of events, and a decision is woken by exactly the records that could change them.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from operator import attrgetter

from approver.model import keys
from approver.model.inventory import CLOUDS, Family, Instance, Record
from approver.model.names import within
from approver.model.sources import Source
from approver.model.text import listing
from approver.policy.inquiry import Inquiry


@dataclass(frozen=True, eq=False, slots=True)
class Host:
    """One computer, as all sources together know it."""

    records: tuple[Record, ...]
    instances: frozenset[Instance]
    names: frozenset[str]
    derivable: frozenset[str]
    ips: frozenset[str]
    listed: dict[str, list[Record]]
    """Each listed name, SAN-only name and IP that counts, with the records that list it."""

    @property
    def label(self) -> str:
        return listing(dict.fromkeys(record.label for record in self.records), limit=4)

    @property
    def machines(self) -> list[Record]:
        return [record for record in self.records if record.is_machine]

    @property
    def instance(self) -> Instance | None:
        """Return the instance of a host that is not ambiguous."""
        return next(iter(self.instances), None)

    @property
    def is_ambiguous(self) -> bool:
        objects = {(record.family, record.key) for record in self.records}
        return len(self.instances) > 1 or len(objects) > len({family for family, _ in objects})

    def shown(self, instance: Instance) -> list[Record]:
        """Return the cloud's own records of an instance."""
        return [record for record in self.records if record.family in CLOUDS and record.instance == instance]

    def has_firmly(self, value: str) -> bool:
        """Say whether it lists a value on better authority than its guest's word."""
        return any(value not in record.ips or not record.is_guest_reported for record in self.listed.get(value, ()))


def _same_host(one: Record, other: Record) -> bool:
    if one.family is other.family:
        return one.key == other.key
    if one.instance and other.instance:
        return one.instance == other.instance
    mirrored = one.is_machine and other.is_machine and one.object_name == other.object_name
    return mirrored or not set(one.names).isdisjoint(other.names)


class Hosts:
    def __init__(self, inquiry: Inquiry) -> None:
        self._inquiry = inquiry
        self._by_record: dict[int, Host] = {}
        self._derived: dict[Host, frozenset[str]] = {}

    def under(self, key: str) -> Iterator[Host]:
        seen = set()
        for record in self._inquiry.read(key, Record):
            host = self._by_record.get(id(record)) or self._assemble(record)
            if host not in seen:
                seen.add(host)
                yield host

    def _assemble(self, start: Record) -> Host:
        group, members = [start], {id(start)}
        for record in group:
            for other in self._relatives(record):
                if id(other) not in members and _same_host(record, other):
                    members.add(id(other))
                    group.append(other)
        group.sort(key=lambda record: (not record.is_machine, record.source, record.key))
        listed: dict[str, list[Record]] = {}
        ips: list[str] = []
        for record in group:
            counted = self._counted_ips(record, group)
            ips += counted
            for value in (*record.names, *record.aliases, *counted):
                listed.setdefault(value, []).append(record)
        names = frozenset(name for record in group for name in record.names)
        domains = self._inquiry.policy.domains
        host = Host(
            records=tuple(group),
            instances=frozenset(record.instance for record in group if record.instance),
            names=names,
            derivable=frozenset(name for record in group for name in record.derivable(domains)) - names,
            ips=frozenset(ips),
            listed=listed,
        )
        self._by_record.update(dict.fromkeys(members, host))
        return host

    def _relatives(self, record: Record) -> list[Record]:
        shared = [keys.address(name) for name in record.names]
        if record.instance:
            shared.append(keys.instance(record.instance))
        if record.is_machine:
            shared.append(keys.machine(record.object_name))
        return [other for key in shared for other in self._inquiry.read(key, Record)]

    def _counted_ips(self, record: Record, group: list[Record]) -> tuple[str, ...]:
        vcenters = self._inquiry.settings.vsphere
        if not vcenters or not record.is_guest_reported:
            return record.ips
        showing = {member.source for member in group if member.family is Family.VSPHERE}
        own = [vcenter for vcenter in vcenters if vcenter.source_name in showing] or vcenters
        return tuple(ip for ip in record.ips if any(within(ip, vcenter.networks) for vcenter in own))

    def clouds(self, host: Host, instance: Instance) -> list[Source]:
        """Return the sources that show an instance or, if none does, all those that could."""
        sources = self._inquiry.sources(instance.cloud) if instance.cloud else []
        showing = {record.source for record in host.shown(instance)}
        return [source for source in sources if source.name in showing] or sources

    def running(self, host: Host, instance: Instance | None) -> bool | None:
        """Say whether the cloud shows an instance running, or None if no working cloud source can tell."""
        if instance is None:
            return None
        working = [self._inquiry.working(source) for source in self.clouds(host, instance)]
        if not working or not all(working):
            return None
        return any(record.active for record in host.shown(instance))

    def is_retired(self, host: Host) -> bool:
        over = [
            (not record.active and (record.is_machine or self.running(host, record.instance) is not None))
            or self.running(host, record.instance) is False
            for record in host.records
            if record.family is not Family.STATIC or record.instance
        ]
        return any(over) and (all(over) or not host.is_ambiguous)

    def derives(self, host: Host, name: str) -> bool:
        return name in host.derivable and all(
            other is host or self.is_retired(other) for other in self.under(keys.address(name))
        )

    def bears(self, host: Host, value: str) -> bool:
        return value in host.names or value in host.ips or self.derives(host, value)

    def borne(self, host: Host) -> frozenset[str]:
        """Return every value that could be the name of this host's node."""
        if host not in self._derived:
            self._derived[host] = frozenset(name for name in host.derivable if self.derives(host, name))
        return host.names | host.ips | self._derived[host]

    def bearers(self, value: str) -> list[Host]:
        return [host for host in self.under(keys.address(value)) if self.bears(host, value)]

    def owners(self, value: str) -> list[Host]:
        """Return the hosts for which a value is a valid SAN."""
        found = [host for host in self.under(keys.address(value)) if value in host.listed or self.derives(host, value)]
        return sorted(found, key=attrgetter("label"))

    def links(self, host: Host, asker: str) -> set[str]:
        """Return the nodes that a host is linked to, leaving out misplaced and stale links."""
        return {
            link
            for link in {record.link for record in host.records} - {""}
            if not self._is_misplaced(host, link) and (link == asker or not self._is_stale(host, link))
        }

    def _is_misplaced(self, host: Host, link: str) -> bool:
        if self.bears(host, link):
            return False
        return bool(self.bearers(link)) or any(self._inquiry.node(name) for name in sorted(self.borne(host)))

    def _is_stale(self, host: Host, link: str) -> bool:
        if not self.running(host, host.instance):
            return False
        node = self._inquiry.node(link)
        return node is None or (not node.ready and node.instance not in (None, host.instance))

    def of_node(self, name: str) -> list[Host]:
        """Return the hosts that are linked to a node or bear its name, retired or not."""
        linked = [host for host in self.under(keys.link(name)) if not self._is_misplaced(host, name)]
        return sorted({*linked, *self.bearers(name)}, key=attrgetter("label"))

    def candidates(self, name: str) -> list[Host]:
        found = self.of_node(name)
        return [host for host in found if not self.is_retired(host)] or found
