"""Merge the sources' records into hosts, and find a node's host.

Hosts are put together on demand, by following index keys from one record. So they cannot depend on the order
of events, and a decision is woken by exactly the records that could change them.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from operator import attrgetter

from approver.model import keys
from approver.model.decision import Evidence
from approver.model.inventory import Instance, Record, Role
from approver.model.names import within
from approver.model.sources import Source
from approver.model.text import listing
from approver.policy.hosts.merging import records_of_computer, refers_to
from approver.policy.inquiry import Inquiry

_OTHERS_NAMED = 3
_MACHINE_LAG = 15 * 60
"""A Machine can be made after its node has joined, as in a pool, but not by more than this."""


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
    expected: frozenset[str] = frozenset()
    """Its Machine's provisional names and those that derive from them, even those that another host has."""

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
        # Two records of one source usually mean a leftover. An entry with `sameAs` was written on purpose, so it
        # does not count.
        objects = {
            (r.family, r.key) for r in self.records if not (r.entry_name and r.refers_to and self._has_referent(r))
        }
        return len(self.instances) > 1 or len(objects) > len({family for family, _ in objects})

    def _has_referent(self, record: Record) -> bool:
        return any(refers_to(record, other) for other in self.records if other is not record)

    @property
    def is_nameless(self) -> bool:
        return not (self.names or self.expected)

    @property
    def is_names_only(self) -> bool:
        """Say whether it is only host entries, which say nothing of its addresses."""
        return all(record.entry_name and not (record.ips or record.instance) for record in self.records)

    @property
    def cloud_records(self) -> list[Record]:
        return [record for record in self.records if record.role is Role.INSTANCE]

    def shown(self, instance: Instance) -> list[Record]:
        """Return the cloud's own records of an instance."""
        return [record for record in self.cloud_records if instance in record.identities]

    def vouch(self, value: str, domains: tuple[str, ...]) -> list[Evidence]:
        """Name the records that stand behind one of its values."""
        if value in self.listed:
            return [Evidence(value, record.label) for record in self.listed[value]]
        derived = [Evidence(value, f"{r.label} (derived name)") for r in self.records if value in r.derivable(domains)]
        return derived or [Evidence(value, f"{machine.label} (provisional name)") for machine in self.machines]

    def may_be(self, instance: Instance | None) -> bool:
        return instance is None or any(instance in record.identities for record in self.records)

    def has_firmly(self, value: str) -> bool:
        """Say whether a source that the guest cannot edit lists a value for it."""
        return any(not record.is_guests_word(value) for record in self.listed.get(value, ()))

    def uncounted(self, ip: str) -> Record | None:
        """Return a record whose guest reports an IP that does not count."""
        return next((record for record in self.records if ip in record.ips and ip not in self.ips), None)


def _scheme(record: Record) -> str:
    return record.provider_id.partition(":")[0]


def _instances(group: list[Record]) -> frozenset[Instance]:
    """Return the distinct instances among the records.

    Two provider IDs are one instance if a record has both, or if one record refers to the other and their schemes
    differ.
    """
    first_spelling = {other: record.identities[0] for record in group for other in record.identities[1:]}
    with_id = [record for record in group if record.instance]
    return frozenset(
        first_spelling.get(record.instance, record.instance)
        for record in with_id
        if record.instance
        and not any(refers_to(record, other) and _scheme(other) != _scheme(record) for other in with_id)
    )


def _confining(inquiry: Inquiry, record: Record) -> list[Source]:
    """Return the sources whose `networks` limit a record's guest-reported IPs.

    For a Machine, those are its platform's.
    """
    if record.platform:
        return [source for source in inquiry.sources(record.platform) if source.guest_reported]
    return [inquiry.facts.source(record.source)]


def _allow(confining: list[Source], ip: str) -> bool:
    return not confining or any(within(ip, source.networks) for source in confining)


def networks_setting(inquiry: Inquiry, record: Record) -> str:
    return _confining(inquiry, record)[0].networks_setting


class Hosts:
    def __init__(self, inquiry: Inquiry) -> None:
        self.inquiry = inquiry
        self._by_record: dict[int, Host] = {}
        self._node_names: dict[Host, frozenset[str]] = {}

    def under(self, key: str) -> Iterator[Host]:
        seen = set()
        self.inquiry.keys.add(key)
        for record in self._records(key):
            if (host := self.of_record(record)) not in seen:
                seen.add(host)
                yield host

    def _records(self, key: str) -> Iterator[Record]:
        return (item for item in self.inquiry.facts.items(key) if isinstance(item, Record))

    def of_record(self, record: Record) -> Host:
        return self._by_record.get(id(record)) or self._assemble(record)

    def _assemble(self, start: Record) -> Host:
        group, _ = records_of_computer(self.inquiry, start)
        group.sort(key=lambda record: (not record.is_machine, record.source, record.key))
        listed: dict[str, list[Record]] = {}
        ips: list[str] = []
        for record in group:
            counted = self._counted_ips(record, group)
            ips += counted
            for value in (*record.names, *record.aliases, *counted):
                listed.setdefault(value, []).append(record)
        names = frozenset(name for record in group for name in record.names)
        domains = self.inquiry.policy.domains
        host = Host(
            records=tuple(group),
            instances=_instances(group),
            names=names,
            derivable=frozenset(name for record in group for name in record.derivable(domains)) - names,
            ips=frozenset(ips),
            listed=listed,
            expected=frozenset(
                name for record in group for name in record.expected_names(domains) if record.provisional
            ),
        )
        self.inquiry.keys.update(map(keys.record, group))
        self._by_record.update(dict.fromkeys(map(id, group), host))
        return host

    def _counted_ips(self, record: Record, group: list[Record]) -> tuple[str, ...]:
        if not record.is_guest_reported:
            return record.ips
        confining, showing = _confining(self.inquiry, record), {member.source for member in group}
        own = [source for source in confining if source.name in showing] or confining
        return tuple(ip for ip in record.ips if ip in record.assigned_ips or _allow(own, ip))

    def clouds(self, host: Host, instance: Instance) -> list[Source]:
        """Return the sources that show an instance or, if none does, all those that could."""
        sources = self.inquiry.sources(instance.cloud) if instance.cloud else []
        showing = {record.source for record in host.shown(instance)}
        return [source for source in sources if source.name in showing] or sources

    def running(self, host: Host, instance: Instance | None) -> bool | None:
        """Say whether the cloud shows an instance running, or None if no working cloud source can tell."""
        if instance is None:
            return None
        clouds, shown = self.clouds(host, instance), host.shown(instance)
        working = [self.inquiry.working(source) for source in clouds]
        may_be_hidden = not shown and any(self.inquiry.facts.health(source.name).gap for source in clouds)
        if not working or not all(working) or may_be_hidden:
            return None
        return any(record.active for record in shown)

    def is_stopped(self, record: Record) -> bool:
        return not record.active and self.inquiry.working(self.inquiry.facts.source(record.source))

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

    def has_provisionally(self, host: Host, name: str) -> bool:
        """Say whether a name is a provisional one that counts: the Machine has no names yet, or its Node took this."""
        domains = self.inquiry.policy.domains
        machines = [m for m in host.machines if name in m.expected_names(domains)] if name in host.expected else []
        return any(not machine.has_own_names or machine.link == name for machine in machines) and not self._is_void(
            host, name
        )

    def _is_void(self, host: Host, name: str) -> bool:
        others = (other for other in self.under(keys.address(name)) if other is not host)
        return any((name in other.listed or name in other.derivable) and not self.is_retired(other) for other in others)

    def has_name(self, host: Host, value: str) -> bool:
        """Say whether this could be the name of the host's node."""
        is_listed = value in host.names or value in host.ips
        return is_listed or self.derives(host, value) or self.has_provisionally(host, value)

    def node_names(self, host: Host) -> frozenset[str]:
        """Return every value that could be the name of this host's node."""
        if host not in self._node_names:
            unlisted = (name for name in host.derivable | host.expected if self.has_name(host, name))
            self._node_names[host] = host.names.union(host.ips, unlisted)
        return self._node_names[host]

    def node_names_using_host(self, host: Host) -> frozenset[str]:
        """Return the node names that would mean that this host has joined.

        A provisional name counts even after the Machine has names of its own.
        """
        names = self.node_names(host)
        return names.union(name for name in host.expected - names if all(other is host for other in self.of_node(name)))

    def hosts_named(self, value: str) -> list[Host]:
        found = dict.fromkeys((*self.under(keys.address(value)), *self.under(keys.provisional(value))))
        return [host for host in found if self.has_name(host, value)]

    def has_node(self, host: Host) -> bool:
        return any(map(self.inquiry.node, sorted(self.node_names_using_host(host) | self.links(host, ""))))

    def others_with(
        self, value: str, own: list[Host], guests_yield: bool, has_let_go: Callable[[Record, str], bool] | None
    ) -> tuple[list[Host], bool]:
        """Return a few other live hosts for which a value is a valid SAN, and whether there are more.

        Hundreds may list one bridge address. Stopping early, and then waiting only on those that were found, keeps
        the cost of each decision and each change from growing with their number.
        """
        found: list[Host] = []
        nameless_yield = any(host.has_firmly(value) and not host.is_nameless for host in own)
        for record in self._records(keys.address(value)):
            if guests_yield and record.has_only_guest_ips:
                break
            if record.is_guests_word(value) and (guests_yield or not _allow(_confining(self.inquiry, record), value)):
                continue
            if has_let_go and has_let_go(record, value):
                continue
            host = self.of_record(record)
            if host in own or host in found or not (value in host.listed or self.derives(host, value)):
                continue
            if not (self.is_retired(host) or (nameless_yield and host.is_nameless)):
                found.append(host)
            if len(found) > _OTHERS_NAMED:
                return found[:_OTHERS_NAMED], True
        self.inquiry.keys.add(keys.address(value))
        return sorted(found, key=attrgetter("label")), False

    def links(self, host: Host, asker: str) -> set[str]:
        """Return the nodes that a host is linked to, leaving out misplaced and stale links."""
        return {
            link
            for link in {record.link for record in host.records} - {""}
            if not self._is_misplaced(host, link) and (link == asker or not self._is_stale(host, link))
        }

    def _is_misplaced(self, host: Host, link: str) -> bool:
        if self.has_name(host, link):
            return False
        return bool(self.hosts_named(link)) or any(self.inquiry.node(name) for name in sorted(self.node_names(host)))

    def is_doubtful_link(self, host: Host, link: str) -> bool:
        """Say whether an old Node may have copied a new Machine's provider ID, to get that Machine's name and IPs.

        `clusterctl move` makes every Machine new too, so the doubt lasts only while the real node could still come.
        """
        inquiry = self.inquiry
        starts = [machine.started for machine in host.machines if machine.link == link and machine.started]
        if not starts or link in host.names or (node := inquiry.node(link)) is None:
            return False
        is_much_older = node.created < min(starts) - _MACHINE_LAG and not self.has_name(host, link)
        return is_much_older and not inquiry.has_passed(min(starts) + inquiry.policy.join_window)

    def _is_stale(self, host: Host, link: str) -> bool:
        if not self.running(host, host.instance):
            return False
        node = self.inquiry.node(link)
        return node is None or (not node.ready and not host.may_be(node.instance))

    def of_node(self, name: str) -> list[Host]:
        """Return the hosts that are linked to a node or have its name, retired or not."""
        linked = [host for host in self.under(keys.link(name)) if not self._is_misplaced(host, name)]
        return sorted({*linked, *self.hosts_named(name)}, key=attrgetter("label"))

    def candidates(self, name: str) -> list[Host]:
        found = self.of_node(name)
        live = [host for host in found if not self.is_retired(host)]
        if any(host.has_firmly(name) and not host.is_nameless for host in live):
            live = [host for host in live if not host.is_nameless]  # The node is named for its IP.
        return live or found
