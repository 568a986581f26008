"""Work out a host entry for one node, and try it on the rules before anyone is advised to add it."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import islice
from typing import Any, NamedTuple, cast

from approver.model import keys
from approver.model.entries import HostEntry
from approver.model.inventory import Item, Node, Record
from approver.model.names import first_label, is_ip, usable
from approver.model.sources import Health, Source
from approver.model.text import listing, show
from approver.policy.facts import Facts
from approver.policy.hosts import Host, Hosts
from approver.policy.identity import check_not_taken, find_host
from approver.policy.inquiry import Inquiry

JOIN_SECONDS = 30 * 60
_JOINS_TRIED = 2


class Plan(NamedTuple):
    entry: HostEntry
    joins: str
    """The Machine or instance with which the entry makes one host, if there is any."""


class NoEntryError(Exception):
    """No entry can safely give the node what it asks for. The text says why."""


class _WithRecord:
    """The facts as they would be with one more record, or with it in the place of another."""

    def __init__(self, inquiry: Inquiry, source: Source, new: Record, old: Record | None) -> None:
        self._facts, self._source, self._new, self._old = inquiry.facts, source, new, old
        self._keys = keys.of_record(new, inquiry.policy.domains)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._facts, name)

    def items(self, key: str) -> Sequence[Item]:
        others = [item for item in self._facts.items(key) if item is not self._old]
        return [self._new, *others] if key in self._keys else others

    def source(self, name: str) -> Source:
        return self._source if name == self._source.name else self._facts.source(name)

    def clusters(self, source: str) -> Sequence[str]:
        return () if source == self._source.name else self._facts.clusters(source)

    def health(self, source: str) -> Health:
        return Health(loading=False) if source == self._source.name else self._facts.health(source)


def existing_entry(inquiry: Inquiry, source: Source, name: str) -> Record | None:
    records = inquiry.read(keys.address(name), Record)
    return next((record for record in records if (record.source, record.entry_name) == (source.name, name)), None)


def plan_entry(inquiry: Inquiry, source: Source, wanted: HostEntry) -> Plan:
    """Return the narrowest entry that gives a node the wanted addresses, in place of any that the source has for it.

    Raises NoEntryError.
    """
    name, hosts = wanted.name, Hosts(inquiry)
    old = existing_entry(inquiry, source, name)
    own = _own_hosts(inquiry, hosts, name)
    for value in (name, *wanted.addresses):
        _check_free(inquiry, hosts, own, name, value)
    joined = [record for host in own for record in host.records if record is not old]
    firm = {value for host in own for value, records in host.listed.items() if any(r is not old for r in records)}
    entry = replace(wanted, addresses=tuple(value for value in wanted.addresses if value not in firm and value != name))
    faults = []
    for candidate in _ways_to_join(entry, joined):
        if not (fault := _try(inquiry, source, candidate, old, joined)):
            return Plan(candidate, listing(dict.fromkeys(record.label for record in joined)) if joined else "")
        faults.append(fault)
    raise NoEntryError(faults[0])


def _own_hosts(inquiry: Inquiry, hosts: Hosts, name: str) -> list[Host]:
    """Return the node's host, and any without a Node that its link or provider ID points to."""
    node, found = inquiry.node(name), hosts.candidates(name)
    pointers = [keys.link(name), *([keys.instance(node.instance)] if node and node.instance else [])]
    pointed = [host for key in pointers for host in hosts.under(key) if not hosts.is_retired(host)]
    taken = [host for host in pointed if _has_node(inquiry, hosts, host)]
    if taken and not found:
        raise NoEntryError(f"it claims to be {taken[0].label}, which is another Node")
    return list(dict.fromkeys([*found, *(host for host in pointed if host not in taken)]))


def _has_node(inquiry: Inquiry, hosts: Hosts, host: Host) -> bool:
    return any(map(inquiry.node, hosts.borne(host)))


def _check_free(inquiry: Inquiry, hosts: Hosts, own: list[Host], name: str, value: str) -> None:
    if not any(usable([value])):
        raise NoEntryError(f"{show(value)} is not a usable name or IP")
    is_listed = any(host.has_firmly(value) for host in own)
    owners = [host.label for host in hosts.rivals(value, own, guests_yield=is_listed and is_ip(value))[0]]
    # A new name brings its short form with it.
    for other in {value, value if is_listed or is_ip(value) else first_label(value)} - {name}:
        owners += [f"Node {other}"] if inquiry.node(other) else []
    # What a Node says of itself approves nothing, but is reason enough not to give its address away.
    if not is_listed and value != name:
        listers = (item for item in inquiry.facts.items(keys.node_address(value)) if isinstance(item, Node))
        owners += [f"Node {node.name}" for node in islice(listers, 4) if node.name != name]
    if owners:
        raise NoEntryError(f"{show(value)} belongs to {listing(dict.fromkeys(owners))}")


def _ways_to_join(entry: HostEntry, joined: list[Record]) -> list[HostEntry]:
    """A provider ID comes first: the entry then ends with its instance."""
    identifiers = [record.provider_id for record in joined if record.instance]
    names = [name for record in joined for name in record.names[:_JOINS_TRIED]]
    ips = [ip for record in joined for ip in record.ips[:_JOINS_TRIED]]
    first = replace(entry, provider_id=next(iter(identifiers), entry.provider_id))
    return [first, *(replace(first, addresses=(*entry.addresses, value)) for value in (*names, *ips))]


def _try(inquiry: Inquiry, source: Source, entry: HostEntry, old: Record | None, joined: list[Record]) -> str:
    """Return what would still be wrong with the entry in place."""
    spelled = next((record.identities[:1] for record in joined if record.provider_id == entry.provider_id), ())
    new = replace(entry.as_record(source, old.key if old else entry.name), respelled=spelled)
    facts = cast(Facts, _WithRecord(inquiry, source, new, old))
    trial = Inquiry(facts, inquiry.settings, inquiry.now, waive_age=True)
    hosts = Hosts(trial)
    host, _ = find_host(trial, hosts, entry.name)
    if host is not None:
        is_new_node = inquiry.node(entry.name) is None
        check_not_taken(trial, hosts, host, entry.name, first_join=is_new_node and not inquiry.policy.recovery.enabled)
    if trial.findings:
        return trial.findings[0].message
    missing = [record.label for record in joined if host is None or record not in host.records]
    return f"an entry cannot be joined to {listing(missing)}" if missing else ""
