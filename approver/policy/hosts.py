"""Join the sources' records into hosts, and find a node's host.

Hosts are put together on demand, by following index keys from one record. So they cannot depend on the order
of events, and a decision is woken by exactly the records that could change them.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from operator import attrgetter

from approver.model import keys
from approver.model.inventory import Instance, Record, Role
from approver.model.names import within
from approver.model.sources import Source
from approver.model.text import listing
from approver.policy.inquiry import Inquiry

_RIVALS_NAMED = 3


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
    def provider_id(self) -> str:
        return next((record.provider_id for record in self.records if record.instance), "")

    @property
    def is_ambiguous(self) -> bool:
        objects = {(record.family, record.key) for record in self.records}
        return len(self.instances) > 1 or len(objects) > len({family for family, _ in objects})

    def shown(self, instance: Instance) -> list[Record]:
        """Return the cloud's own records of an instance."""
        return [record for record in self.records if record.role is Role.INSTANCE and instance in record.identities]

    def may_be(self, instance: Instance | None) -> bool:
        return instance is None or any(instance in record.identities for record in self.records)

    def has_firmly(self, value: str) -> bool:
        """Say whether it lists a value on better authority than its guest's word."""
        return any(not record.is_guests_word(value) for record in self.listed.get(value, ()))

    def uncounted(self, ip: str) -> Record | None:
        """Return a record whose guest reports an IP that does not count."""
        return next((record for record in self.records if ip in record.ips and ip not in self.ips), None)


def _same_host(one: Record, other: Record) -> bool:
    if one.family == other.family:
        return one.key == other.key
    if one.instance and other.instance:
        return not set(one.identities).isdisjoint(other.identities)
    mirrored = one.is_machine and other.is_machine and one.object_name == other.object_name
    return mirrored or not set(one.names).isdisjoint(other.names)


def _instances(group: list[Record]) -> frozenset[Instance]:
    """Count two spellings as one where a record has both."""
    first_spelling = {other: record.identities[0] for record in group for other in record.identities[1:]}
    return frozenset(first_spelling.get(record.instance, record.instance) for record in group if record.instance)


def _confining(inquiry: Inquiry, record: Record) -> list[Source]:
    """Return the sources whose networks hold a record's guest-reported IPs. A Machine repeats its platform's."""
    own = inquiry.facts.source(record.source)
    if own.guest_reported or not (record.instance and record.instance.cloud):
        return [own]
    return inquiry.sources(record.instance.cloud)


def _allow(confining: list[Source], ip: str) -> bool:
    return not confining or any(within(ip, source.networks) for source in confining)


def networks_setting(inquiry: Inquiry, record: Record) -> str:
    return _confining(inquiry, record)[0].networks_setting


class Hosts:
    def __init__(self, inquiry: Inquiry) -> None:
        self._inquiry = inquiry
        self._by_record: dict[int, Host] = {}
        self._derived: dict[Host, frozenset[str]] = {}

    def under(self, key: str) -> Iterator[Host]:
        seen = set()
        self._inquiry.keys.add(key)
        for record in self._records(key):
            if (host := self.of_record(record)) not in seen:
                seen.add(host)
                yield host

    def _records(self, key: str) -> Iterator[Record]:
        return (item for item in self._inquiry.facts.items(key) if isinstance(item, Record))

    def of_record(self, record: Record) -> Host:
        return self._by_record.get(id(record)) or self._assemble(record)

    def _assemble(self, start: Record) -> Host:
        group, members = [start], {id(start)}
        for record in group:
            for other in self._relatives(record):
                if id(other) not in members and (_same_host(record, other) or self._completes(record, other)):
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
            instances=_instances(group),
            names=names,
            derivable=frozenset(name for record in group for name in record.derivable(domains)) - names,
            ips=frozenset(ips),
            listed=listed,
        )
        self._inquiry.keys.update(map(keys.record, group))
        self._by_record.update(dict.fromkeys(members, host))
        return host

    def _relatives(self, record: Record) -> list[Record]:
        shared = [keys.address(name) for name in record.names]
        shared += map(keys.instance, record.identities)
        if record.is_machine:
            shared += [keys.machine(record.object_name), *([keys.address(record.link)] if record.link else [])]
        if record.entry_name:
            shared.append(keys.link(record.entry_name))
        return [other for key in shared for other in self._inquiry.read(key, Record)]

    def _completes(self, one: Record, other: Record) -> bool:
        """Say whether an entry and the Machine that is linked to its name share an IP that no other Machine has."""
        entry, machine = (one, other) if other.is_machine else (other, one)
        if not (machine.is_machine and entry.entry_name and entry.entry_name == machine.link) or entry.instance:
            return False
        shared = [keys.address(ip) for ip in entry.ips if ip in machine.ips]
        self._inquiry.keys.update(shared)
        return any(all(_same_host(machine, r) for r in self._records(key) if r.is_machine) for key in shared)

    def _counted_ips(self, record: Record, group: list[Record]) -> tuple[str, ...]:
        if not record.is_guest_reported:
            return record.ips
        confining, showing = _confining(self._inquiry, record), {member.source for member in group}
        own = [source for source in confining if source.name in showing] or confining
        return tuple(ip for ip in record.ips if ip in record.assigned_ips or _allow(own, ip))

    def clouds(self, host: Host, instance: Instance) -> list[Source]:
        """Return the sources that show an instance or, if none does, all those that could."""
        sources = self._inquiry.sources(instance.cloud) if instance.cloud else []
        showing = {record.source for record in host.shown(instance)}
        return [source for source in sources if source.name in showing] or sources

    def running(self, host: Host, instance: Instance | None) -> bool | None:
        """Say whether the cloud shows an instance running, or None if no working cloud source can tell."""
        if instance is None:
            return None
        clouds, shown = self.clouds(host, instance), host.shown(instance)
        working = [self._inquiry.working(source) for source in clouds]
        may_be_hidden = not shown and any(self._inquiry.facts.health(source.name).gap for source in clouds)
        if not working or not all(working) or may_be_hidden:
            return None
        return any(record.active for record in shown)

    def is_stopped(self, record: Record) -> bool:
        return not record.active and self._inquiry.working(self._inquiry.facts.source(record.source))

    def is_retired(self, host: Host) -> bool:
        over = [
            (not record.active and (record.is_machine or self.is_stopped(record)))
            or self.running(host, record.instance) is False
            for record in host.records
            if record.role is not Role.LIST or record.instance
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

    def rivals(self, value: str, own: list[Host], *, guests_yield: bool) -> tuple[list[Host], bool]:
        """Return a few other live hosts for which a value is a valid SAN, and whether there are more.

        Hundreds may list one bridge address. Stopping early, and then waiting only on those that were found, keeps
        the cost of each decision and each change from growing with their number.
        """
        found: list[Host] = []
        for record in self._records(keys.address(value)):
            if guests_yield and record.has_only_guest_ips:
                break
            if record.is_guests_word(value) and (guests_yield or not _allow(_confining(self._inquiry, record), value)):
                continue
            host = self.of_record(record)
            if host in own or host in found or not (value in host.listed or self.derives(host, value)):
                continue
            if not self.is_retired(host):
                found.append(host)
            if len(found) > _RIVALS_NAMED:
                return found[:_RIVALS_NAMED], True
        self._inquiry.keys.add(keys.address(value))
        return sorted(found, key=attrgetter("label")), False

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
        return node is None or (not node.ready and not host.may_be(node.instance))

    def of_node(self, name: str) -> list[Host]:
        """Return the hosts that are linked to a node or bear its name, retired or not."""
        linked = [host for host in self.under(keys.link(name)) if not self._is_misplaced(host, name)]
        return sorted({*linked, *self.bearers(name)}, key=attrgetter("label"))

    def candidates(self, name: str) -> list[Host]:
        found = self.of_node(name)
        return [host for host in found if not self.is_retired(host)] or found
