"""Just before a join is let in, read what it rests on from the API server itself: a watch can lag and look well."""

from collections.abc import Iterator

from approver.model import keys
from approver.model.evidence import ObjectRead, Reread, Silence
from approver.model.inventory import InfrastructureMachine, Item, Record
from approver.model.times import TIMELESS
from approver.policy.inquiry import Inquiry
from approver.policy.rules.case import Objection
from approver.policy.rules.credentials import own_tokens
from approver.policy.rules.joining import STILL_ALIVE, Join

JUST_READ = 2
"""A read counts as fresh for this many seconds."""
OBSERVATION_SECONDS = 40


def not_watched_for_long_enough(case: Join) -> Iterator[Objection]:
    if case.status and case.status.unchanged_for < OBSERVATION_SECONDS:
        case.inquiry.needs.add(Silence(case.name))
        detail = f" and looks silent; recovery first watches its Lease for {OBSERVATION_SECONDS}s"
        hint = "Nothing to do: an API outage makes every node look silent, so this wait rules one out."
        yield case.exists_message(detail), hint


def node_has_appeared(case: Join) -> Iterator[Objection]:
    fresh = case.read_node(JUST_READ, with_lease=case.is_silent)
    if fresh and fresh.node and not case.is_silent:
        yield case.exists_message(), STILL_ALIVE


def records_have_changed(case: Join) -> Iterator[Objection]:
    """This also reports a Node that could not be read again."""
    for record in case.host.records if case.host else ():
        _confirm_record(case.inquiry, record)
    yield from case.inquiry.outages


def _confirm_record(inquiry: Inquiry, record: Record) -> None:
    _confirm_unchanged(inquiry, ObjectRead(record.source, record.key), record, record.label)
    if record.bootstrap_config:
        tokens = own_tokens(inquiry, record)
        _confirm_unchanged(inquiry, ObjectRead(*record.bootstrap_config), tokens, f"the token of {record.label}")
    if place := record.infrastructure_at:
        cached = next(iter(inquiry.read(keys.part(place), InfrastructureMachine)), None)
        _confirm_unchanged(inquiry, ObjectRead(*place), cached, record.infrastructure)


def _confirm_unchanged(inquiry: Inquiry, read: ObjectRead, item: Item | None, label: str) -> None:
    """Read an object again if it came from a running watch, which can lag and still look well."""
    if inquiry.facts.source(read.source).polled or inquiry.facts.health(read.source).as_of == TIMELESS:
        return
    fresh = inquiry.ask(read, Reread, max_age=JUST_READ)
    if not isinstance(fresh, Reread):
        inquiry.unavailable(f"Cannot read {label} again: {fresh.cause if fresh else 'no answer yet'}")
    elif fresh.item != item:
        hint = "Nothing to do: it is judged again in a moment."
        inquiry.unavailable(f"The watch is behind: {label} has changed or gone", hint)
