"""Work out a host entry for one node. The rules themselves say whether it works."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from approver.model import keys
from approver.model.entries import HostEntry
from approver.model.inventory import Record
from approver.model.names import first_label, is_ip, usable
from approver.model.request import Request
from approver.model.sources import Source
from approver.model.text import listing, show
from approver.policy.hosts.assembly import Host, Hosts
from approver.policy.hosts.owners import Claim, Owners, Strength
from approver.policy.inquiry import Inquiry
from approver.telling.forecast import request_for
from approver.telling.trial import Trial, would_approve

JOIN_SECONDS = 30 * 60


class Plan(NamedTuple):
    entry: HostEntry
    merged_with: str
    """The Machine or instance with which the entry makes one host, if there is any."""
    outcome: Trial
    """The cluster with the entry in place."""
    same_as: str = ""
    """The record that the operator must name, as nothing else points to it."""


class NoEntryError(Exception):
    """No entry can safely give the node what it asks for. The text says why."""


def existing_entry(inquiry: Inquiry, source: Source, name: str) -> Record | None:
    records = inquiry.read(keys.address(name), Record)
    return next((record for record in records if (record.source, record.entry_name) == (source.name, name)), None)


def plan_entry(
    trial: Trial, source: Source, wanted: HostEntry, request: Request | None = None, suspects: Sequence[Record] = ()
) -> Plan:
    """Return the narrowest entry that gives a node the wanted addresses, in place of any that the source has for it.

    It must also get `request` approved. `suspects` are records that may be this node's, although nothing says so yet.
    Raises NoEntryError.
    """
    inquiry, name = trial.inquiry, wanted.name
    hosts, old = Hosts(inquiry), existing_entry(inquiry, source, name)
    own = list(dict.fromkeys([*_own_hosts(inquiry, hosts, name), *map(hosts.of_record, suspects)]))
    records = [record for host in own for record in host.records if record is not old]
    firm = {value for host in own for value, listers in host.listed.items() if any(r is not old for r in listers)}
    for value in (name, *wanted.addresses):
        _check_free(inquiry, Owners(hosts, name, own), name, value)
    entry = replace(wanted, addresses=tuple(value for value in wanted.addresses if value not in firm and value != name))
    serving = request_for(name, (name, *wanted.addresses), trial.now)
    for candidate in _ways_to_merge(entry, records):
        spelled = next((r.identities[:1] for r in records if r.provider_id == candidate.provider_id), ())
        record = replace(candidate.as_record(source, old.key if old else name), canonical_ids=spelled)
        outcome = trial.with_record(source, record, in_place_of=old)
        fault = _refusal(outcome.with_node(name), serving) or (_refusal(outcome, request) if request else "")
        if not (fault := fault or _left_out(outcome, record, records) or outcome.exposes_api_server(name, trial)):
            labels = listing(dict.fromkeys(record.label for record in records)) if records else ""
            return Plan(candidate, labels, outcome, suspects[0].label if suspects else "")
    raise NoEntryError(fault)


def unjoined_lister(inquiry: Inquiry, name: str, addresses: Sequence[str]) -> Sequence[Record]:
    """Return the records of the one host without a Node that lists the node's IP, if the node has none on record.

    That is usually the node's own record under another name, as when a VM's name is not its hostname.
    """
    hosts = Hosts(inquiry)
    if not all(host.is_names_only for host in hosts.candidates(name)):
        return ()
    owners = (owner for ip in filter(is_ip, addresses) for owner in Owners(hosts, name, []).of(ip, Strength.UNPROVED))
    listers = {host for owner in owners for host in owner.hosts}
    listers = {host for host in listers if not host.is_nameless} or listers
    records = [record for host in listers for record in host.records]
    is_anothers = any(r.entry_name and not r.refers_to for r in records) or any(map(hosts.has_node, listers))
    return () if len(listers) > 1 or is_anothers else records


def _own_hosts(inquiry: Inquiry, hosts: Hosts, name: str) -> list[Host]:
    """Return the node's host, and any without a Node that its link, provider ID or provisional name points to."""
    node, found = inquiry.node(name), hosts.candidates(name)
    pointers = [keys.link(name), *([keys.instance(node.instance)] if node and node.instance else [])]
    pointed = [host for key in pointers for host in hosts.under(key) if not hosts.is_retired(host)]
    taken = [host for host in pointed if any(map(inquiry.node, hosts.node_names(host)))]
    if taken and not found:
        raise NoEntryError(f"it claims to be {taken[0].label}, which is another Node")
    expecting = [host for host in hosts.under(keys.provisional(name)) if not (host.names or hosts.is_retired(host))]
    return [*found, *(host for host in pointed if host not in taken), *expecting]


def _check_free(inquiry: Inquiry, owners: Owners, name: str, value: str) -> None:
    """Refuse what someone else has, before an entry turns the node's word for it into a firm proof."""
    if not any(usable([value])):
        raise NoEntryError(f"{show(value)} is not a usable name or IP")
    strength = owners.strength_of(value)
    # Other hosts are left to the trial, as the entry may show one of them to be the node's own.
    others = [owner.label for owner in owners.of(value, strength) if owner.claim is not Claim.HOST]
    # A new name brings its short form with it.
    if strength is Strength.WEAK and not is_ip(value) and (label := first_label(value)) != name and inquiry.node(label):
        others.append(f"Node {label}")
    if others:
        raise NoEntryError(f"{show(value)} belongs to {listing(dict.fromkeys(others))}")
    if inquiry.outages:
        raise NoEntryError(inquiry.outages[0][0])


def _ways_to_merge(entry: HostEntry, records: list[Record]) -> list[HostEntry]:
    """Return the entries to try. Prefer the provider ID, so that the entry stops counting when its instance is gone."""
    first = replace(entry, provider_id=next((r.provider_id for r in records if r.instance), entry.provider_id))
    return [first, *(replace(first, same_as=record.label) for record in records if not record.entry_name)]


def _refusal(trial: Trial, request: Request) -> str:
    decision = trial.judge(request)
    return "" if would_approve(decision) else decision.message


def _left_out(trial: Trial, entry: Record, records: list[Record]) -> str:
    host = Hosts(trial.inquiry).of_record(entry)
    # A shared name merges entries of two lists, so this one could swallow another node's.
    if others := [record.label for record in host.records if record.entry_name and record not in (entry, *records)]:
        return f"one of its names belongs to {listing(others)}"
    missing = [record.label for record in records if record not in host.records]
    return f"an entry cannot be merged with {listing(missing)}" if missing else ""
