"""The whole decision, as one table. `verdict.judge` walks it, and `explain` shows it.

Every request is screened first. It is then approved only if all three parts of its kind's entry agree:

1. `grounds`: one row must give a reason to approve.
2. `objections`: no row may find anything.
3. `last_reads`: nor may these, which ask the API server again, since a watch can lag and still look well.

A join that stays pending is then held, cleared or unknown, which `holding` decides from what the rows found.
"""

from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

from approver.model.decision import Reason
from approver.model.inventory import Role
from approver.model.names import is_ip
from approver.model.request import Kind, Request
from approver.policy.inquiry import Inquiry
from approver.policy.rules import departed, group_joining, identity, last_reads, screening, vetoes
from approver.policy.rules.case import Case, Objection
from approver.policy.rules.identity import Renewal
from approver.policy.rules.joining import Join
from approver.policy.rules.serving import Serving
from approver.sections.groups import NodeGroup


class Check(NamedTuple):
    reason: Reason
    objections: Callable[[Any], Iterable[Objection]]
    applies: Callable[[Any], object] = lambda _: True


class Ground(NamedTuple):
    reason: Reason
    evidence: Callable[[Any], str]
    """Returns the evidence in a sentence, or nothing if there is none."""


class Steps(NamedTuple):
    case: Callable[[Inquiry, Request], Case]
    """Gathers what the rows read: the node's host, its credential and its group."""
    grounds: Sequence[Ground]
    objections: Sequence[Check]
    last_reads: Sequence[Check] = ()


def _is_readable(case: Case) -> object:
    return case.request.content


def _of_group(reason: Reason, objections: Callable[[Join, NodeGroup], Iterable[Objection]]) -> Check:
    return Check(reason, lambda case: objections(case, case.group), lambda case: case.group)


SCREENING = (
    Check(Reason.MALFORMED, screening.malformed, lambda case: not case.request.unverifiable),
    Check(Reason.SOURCE_UNAVAILABLE, screening.unverifiable, lambda case: case.request.unverifiable),
    Check(Reason.LOCALHOST, screening.localhost, _is_readable),
    Check(Reason.BAD_SUBJECT, screening.bad_subject, _is_readable),
    Check(Reason.REQUESTER_MISMATCH, screening.other_name, lambda c: _is_readable(c) and c.kind is not Kind.BOOTSTRAP),
    Check(Reason.BAD_USAGES, screening.bad_usages),
    Check(Reason.BAD_SAN, screening.bad_sans, _is_readable),
    Check(Reason.RESERVED_NAME, screening.reserved, _is_readable),
    Check(Reason.OUTSIDE_NETWORKS, screening.outside_networks, lambda c: c.policy.allowed_networks and c.content.ips),
    Check(Reason.WEAK_KEY, screening.weak_key, _is_readable),
    Check(Reason.LIFETIME_TOO_LONG, screening.too_long),
    Check(Reason.REVOKED, screening.revoked),
)
_NODE = (
    Check(Reason.NODE_NOT_FOUND, identity.node_not_found),
    Check(Reason.NO_HOST, departed.came_back, lambda case: case.inquiry.facts.went_with_its_host(case.name)),
    Check(Reason.INSTANCE_NOT_RUNNING, departed.terminated, lambda case: case.inquiry.in_role(Role.INSTANCE)),
)
_HOST = (
    Check(Reason.REVOKED, identity.host_is_revoked, lambda case: case.host),
    Check(Reason.NO_HOST, identity.no_host, lambda case: case.needs_host),
    Check(Reason.AMBIGUOUS, identity.ambiguous, lambda case: case.candidates and not case.is_missing),
    Check(Reason.PROVIDER_ID_MISMATCH, identity.other_instance, identity.has_two_provider_ids),
    Check(Reason.INSTANCE_NOT_RUNNING, identity.not_running, identity.has_cloud),
    Check(Reason.HOST_TAKEN, identity.host_taken, lambda case: case.host),
)
# It is last, as every other check may find that a source that it needs is out.
_SOURCES = Check(Reason.SOURCE_UNAVAILABLE, lambda case: case.inquiry.outages)
_RENEWAL = Steps(
    Renewal,
    grounds=(Ground(Reason.NODE_RENEWED, Renewal.by_its_own_certificate),),
    objections=(*_NODE, Check(Reason.NO_HOST, identity.no_host, lambda case: case.policy.require_machine), _SOURCES),
)
_SERVING = Steps(
    Serving,
    grounds=(
        Ground(Reason.HOST_VERIFIED, Serving.by_host),
        Ground(Reason.GROUP_VERIFIED, Serving.by_group),
        Ground(Reason.CERTIFICATE_RENEWED, Serving.by_current_certificate),
        Ground(Reason.HANDSHAKE_VERIFIED, Serving.by_handshake),
        Ground(Reason.DNS_VERIFIED, Serving.by_dns),
    ),
    objections=(
        *_NODE,
        *_HOST,
        Check(Reason.ADDRESS_CONFLICT, vetoes.address_conflicts),
        Check(Reason.UNKNOWN_ADDRESS, Serving.unproved, lambda case: case.host or case.proofs),
        _SOURCES,
    ),
)
_JOIN = Steps(
    Join,
    grounds=(
        Ground(Reason.RECOVERED, Join.by_recovery),
        Ground(Reason.GROUP_VERIFIED, Join.by_group),
        Ground(Reason.CREDENTIAL_VERIFIED, Join.by_credential),
        Ground(Reason.HOST_VERIFIED, Join.by_host),
    ),
    objections=(
        Check(Reason.CREDENTIAL_MISMATCH, group_joining.other_groups_token, group_joining.groups_of_token),
        Check(Reason.CREDENTIAL_MISMATCH, Join.bound_to_another, lambda case: case.binding.is_bound),
        _of_group(Reason.UNBOUND_CREDENTIAL, group_joining.lacks_token),
        Check(Reason.UNBOUND_CREDENTIAL, Join.unbound, Join.may_need_binding),
        Check(Reason.NODE_EXISTS, Join.node_exists),
        *_HOST,
        Check(Reason.MACHINE_UNFIT, Join.machine_unfit, lambda case: case.host and case.host.machines),
        Check(Reason.OUTSIDE_JOIN_WINDOW, Join.outside_window, Join.has_window),
        _of_group(Reason.NO_HOST, group_joining.unfit_name),
        Check(Reason.HOST_TAKEN, group_joining.label_taken, lambda case: case.group and not is_ip(case.name)),
        _of_group(Reason.GROUP_FULL, group_joining.group_full),
        Check(Reason.ADDRESS_CONFLICT, vetoes.name_conflicts, lambda case: case.group and is_ip(case.name)),
        Check(Reason.ADDRESS_CONFLICT, vetoes.name_is_anothers_ip, lambda case: not case.group and is_ip(case.name)),
        _SOURCES,
    ),
    last_reads=(
        Check(Reason.NODE_EXISTS, last_reads.not_watched_for_long_enough),
        Check(Reason.NODE_EXISTS, last_reads.node_has_appeared),
        Check(Reason.SOURCE_UNAVAILABLE, last_reads.records_have_changed),
    ),
)
STEPS = {Kind.RENEWAL: _RENEWAL, Kind.SERVING: _SERVING, Kind.BOOTSTRAP: _JOIN}
