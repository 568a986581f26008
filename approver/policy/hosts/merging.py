"""Decide when two records describe one computer.

Each rule uses fields that no kubelet can write, or else needs a second match.
"""

from collections.abc import Callable, Iterator, Sequence

from approver.model import keys
from approver.model.inventory import Record
from approver.model.text import listing, show
from approver.policy.inquiry import Inquiry


def _same_object(_: Inquiry, one: Record, other: Record) -> str:
    return "two sources show the same object" if (one.family, one.key) == (other.family, other.key) else ""


def _reference(_: Inquiry, one: Record, other: Record) -> str:
    for referrer, referent in ((one, other), (other, one)):
        if refers_to(referrer, referent):
            return f"{referrer.label} refers to {referrer.refers_to}"
    return ""


def _provider_id(_: Inquiry, one: Record, other: Record) -> str:
    is_shared = one.family != other.family and not set(one.identities).isdisjoint(other.identities)
    return f"both have the provider ID {show(one.provider_id)}" if is_shared else ""


def _mirrored_machine(_: Inquiry, one: Record, other: Record) -> str:
    is_mirror = one.is_machine and other.is_machine and one.object_name == other.object_name
    return "both Machine APIs have a Machine of this name" if is_mirror and _may_be_one(one, other) else ""


def _shared_name(_: Inquiry, one: Record, other: Record) -> str:
    shared = sorted(set(one.names).intersection(other.names))
    return f"both have the name {listing(shared)}" if shared and _may_be_one(one, other) else ""


def _link_and_ip(inquiry: Inquiry, one: Record, other: Record) -> str:
    """Match an entry to its node's linked Machine. A kubelet can steer that link, so they must share an IP too."""
    entry, machine = (one, other) if other.is_machine else (other, one)
    if not (machine.is_machine and entry.entry_name and entry.entry_name == machine.link) or entry.instance:
        return ""
    for ip in (ip for ip in entry.ips if ip in machine.ips):
        listers = (record for record in inquiry.read(keys.address(ip), Record) if record.is_machine)
        if all(why_one_computer(inquiry, machine, lister) for lister in listers):
            return f"the Machine is linked to {entry.entry_name}, and both have {ip}"
    return ""


_REASONS: tuple[Callable[[Inquiry, Record, Record], str], ...] = (
    _same_object,
    _reference,
    _provider_id,
    _mirrored_machine,
    _shared_name,
    _link_and_ip,
)


def _may_be_one(one: Record, other: Record) -> bool:
    """Names get reused, so a shared name merges only records of different sources, of which at most one has a provider
    ID.
    """
    return one.family != other.family and not (one.instance and other.instance)


def refers_to(referrer: Record, referent: Record) -> bool:
    """A host entry may name any record. A custom resource names only its Machine, or that Machine's infrastructure."""
    may_be_named = bool(referrer.entry_name) or referent.is_machine
    return may_be_named and bool(referrer.refers_to) and referrer.refers_to in (referent.label, referent.infrastructure)


def why_one_computer(inquiry: Inquiry, one: Record, other: Record) -> str:
    """Return the first reason that holds, or nothing."""
    return next(filter(None, (reason(inquiry, one, other) for reason in _REASONS)), "")


def _lookup_keys(record: Record) -> Iterator[str]:
    """Yield the index keys under which any record is found that one of the reasons could merge with this one."""
    yield from map(keys.address, record.names)
    yield from map(keys.instance, record.identities)
    yield from map(keys.referrer, filter(None, (record.label, record.infrastructure)))
    if record.refers_to:
        yield keys.label(record.refers_to)
    if record.entry_name:
        yield keys.link(record.entry_name)
    if record.is_machine:
        yield keys.machine(record.object_name)
    if record.link:
        yield keys.address(record.link)


def records_of_computer(inquiry: Inquiry, start: Record) -> tuple[list[Record], list[str]]:
    """Return every record that is merged with this one, and a sentence on why."""
    group, members, reasons = [start], {id(start)}, []
    for record in group:
        for other in (other for key in _lookup_keys(record) for other in inquiry.read(key, Record)):
            if id(other) not in members and (reason := why_one_computer(inquiry, record, other)):
                members.add(id(other))
                group.append(other)
                reasons.append(f"{record.label} is {other.label}: {reason}")
    return group, reasons


def explain_merges(inquiry: Inquiry, records: Sequence[Record]) -> list[str]:
    """Say why these records are one host, the same way whichever of them was found first."""
    return records_of_computer(inquiry, records[0])[1]
