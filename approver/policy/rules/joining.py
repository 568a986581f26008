"""A kubelet's first client certificate, and recovery of a node whose certificate expired."""

from approver.model import keys
from approver.model.decision import Evidence, Finding, Reason
from approver.model.evidence import Failure, NodeRead, NodeStatus, ObjectRead, Reread, Silence
from approver.model.inventory import Family, InfrastructureMachine, Item, Record
from approver.model.request import Request
from approver.model.text import listing, show
from approver.model.times import TIMELESS, format_age, format_duration, format_time
from approver.policy.advice import hints
from approver.policy.hosts.assembly import Host, Hosts
from approver.policy.inquiry import Inquiry
from approver.policy.rules.credentials import Binding, binding_of, check_credential, own_tokens
from approver.policy.rules.group_joining import admitting_group, check_group_token, has_token_of, judge_group_join
from approver.policy.rules.identity import check_not_taken, find_host
from approver.sections.groups import NodeGroup

CLOCK_SKEW = 10
POOL_LEAD_SECONDS = 15 * 60
"""A pool makes a Machine only once the computer exists, which can be after its node has asked."""
OBSERVATION_SECONDS = 40
LEASE_POLL_SECONDS = 10
JUST_READ = 2
_STILL_ALIVE = "Another host is using this name. If the old one is gone for good, delete its Node."


def judge_bootstrap(inquiry: Inquiry, request: Request, name: str) -> Finding | None:
    """Record every objection in the inquiry.

    Return the reason to approve, which counts only if there was no objection.
    """
    exists = inquiry.node(name) is not None
    silent = _silent_status(inquiry, name) if exists else None
    hosts, binding = Hosts(inquiry), binding_of(inquiry, request)
    inquiry.ran(Reason.NODE_EXISTS)
    host, found = find_host(inquiry, hosts, name, optional=binding.needs_no_host and not inquiry.policy.require_machine)
    check_group_token(inquiry, request, name)
    if not found and (group := admitting_group(inquiry, binding, name)):
        return _join_by_group(inquiry, hosts, group, binding, request, name, is_silent=silent is not None)
    check_credential(inquiry, binding, request, name, host)
    orphaned = bool(host and inquiry.policy.recovery.enabled and not exists and name in hosts.links(host, name))
    recovering = silent is not None or orphaned
    if host:
        _check_fit(inquiry, host)
        check_not_taken(inquiry, hosts, host, name, first_join=not recovering)
        if not recovering:
            _check_join_window(inquiry, request, host, may_be_late=binding.waives_join_window)
    if inquiry.findings:
        return None
    who = host.label if host else f"the node that {show(request.username)} is bound to"
    if recovering:
        inquiry.evidence = inquiry.evidence or [Evidence(name, f"{who} (link)")]
        inquiry.admission = Finding(Reason.RECOVERED, f"Node {name} is {'silent' if silent else 'gone'}, and is {who}")
    elif binding.is_bound:
        inquiry.admission = Finding(Reason.CREDENTIAL_VERIFIED, f"{name} is {who}, and asks with its own credential")
    else:
        inquiry.admission = Finding(Reason.HOST_VERIFIED, f"{name} is {who}, which is expected to join")
    if silent:
        _wait_out_silence(inquiry, name, silent)
    else:
        _confirm_absent(inquiry, name)
    for record in host.records if host and inquiry.admission else ():
        _confirm_record(inquiry, record)
    return inquiry.admission


def _join_by_group(
    inquiry: Inquiry, hosts: Hosts, group: NodeGroup, binding: Binding, request: Request, name: str, *, is_silent: bool
) -> Finding | None:
    if is_silent:
        _report_exists(inquiry, name, ", and a node group does not recover a silent node", _STILL_ALIVE)
    if binding.is_bound or not has_token_of(request, group):
        check_credential(inquiry, binding, request, name, None)
    grounds = judge_group_join(inquiry, hosts, group, request, name)
    if not inquiry.findings:
        inquiry.admission = grounds
        _confirm_absent(inquiry, name)
    return inquiry.admission


def _check_fit(inquiry: Inquiry, host: Host) -> None:
    for machine in host.machines:
        inquiry.ran(Reason.MACHINE_UNFIT)
        if not machine.active:
            message = f"{machine.label} cannot take a new node, as it is {show(machine.status)}"
            inquiry.find(Reason.MACHINE_UNFIT, message, "Let the Machine be replaced. It gets no new identity.")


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
        inquiry.unavailable(
            f"The watch is behind: {label} has changed or gone", "Nothing to do: it is judged again in a moment."
        )


def _read_node(inquiry: Inquiry, question: NodeRead, max_age: float) -> NodeStatus | None:
    status = inquiry.ask(question, NodeStatus, max_age=max_age)
    if isinstance(status, NodeStatus):
        return status
    what = f"Node {question.node}{' and its Lease' if question.with_lease else ''}"
    inquiry.unavailable(f"Cannot read {what}: {status.cause if isinstance(status, Failure) else 'no answer yet'}")
    return None


def _confirm_absent(inquiry: Inquiry, name: str) -> None:
    status = _read_node(inquiry, NodeRead(name), JUST_READ)
    if status and status.node:
        _report_exists(inquiry, name, "", _STILL_ALIVE)


def _report_exists(inquiry: Inquiry, name: str, detail: str, hint: str) -> None:
    inquiry.admission = None
    inquiry.find(Reason.NODE_EXISTS, f"A bootstrap request is for a new node, but Node {name} exists{detail}", hint)


def _silent_status(inquiry: Inquiry, name: str) -> NodeStatus | None:
    """Return an existing Node's status if recovery lets it bootstrap again. Otherwise hold the request back."""
    recovery = inquiry.policy.recovery
    if not recovery.enabled:
        _report_exists(inquiry, name, "", f"{hints.RECOVER} If the host was rebuilt, delete the old Node.")
        return None
    status = _read_node(inquiry, NodeRead(name, with_lease=True), LEASE_POLL_SECONDS)
    if status is None:
        return None
    node, last_sign = status.node, status.lease_renewed
    if last_sign is None and node and not node.ready:
        last_sign = node.heartbeat
    if last_sign is None:
        _report_exists(inquiry, name, ", with no Lease or old heartbeat to show it silent", _STILL_ALIVE)
        return None
    if inquiry.server_now - last_sign <= recovery.silent_for:
        ago, limit = format_age(inquiry.server_now - last_sign), format_duration(recovery.silent_for)
        _report_exists(inquiry, name, f" and was alive {ago} ago; recovery needs {limit} of silence", _STILL_ALIVE)
        return None
    return status


def _wait_out_silence(inquiry: Inquiry, name: str, status: NodeStatus) -> None:
    if status.unchanged_for >= OBSERVATION_SECONDS:
        _read_node(inquiry, NodeRead(name, with_lease=True), JUST_READ)
        return
    inquiry.needs.add(Silence(name))
    _report_exists(
        inquiry,
        name,
        f" and looks silent; recovery first watches its Lease for {OBSERVATION_SECONDS}s",
        "Nothing to do: an API outage makes every node look silent, so this wait rules one out.",
    )


def _admits(record: Record, created: float, window: float) -> bool:
    if record.always_admits or record.family is Family.STATIC:
        return record.join_until is None or created <= record.join_until
    lead = POOL_LEAD_SECONDS if record.is_in_pool else CLOCK_SKEW
    return record.started is not None and record.started - lead <= created <= record.started + window


def _describe_window(record: Record, window: float) -> str:
    if record.join_until is not None:
        return f"{record.label} admits until {format_time(record.join_until)}"
    if record.started is None:
        return f"{record.label} has no start time"
    return f"{record.label} admits for {format_duration(window)} from {format_time(record.started)}"


def _check_join_window(inquiry: Inquiry, request: Request, host: Host, *, may_be_late: bool) -> None:
    # A pool's token is shared by its hosts, so it must not reserve the name of one that comes much later.
    if may_be_late and not any(machine.is_in_pool for machine in host.machines):
        return
    inquiry.ran(Reason.OUTSIDE_JOIN_WINDOW)
    window = inquiry.policy.join_window
    if not any(_admits(record, request.created, TIMELESS if may_be_late else window) for record in host.records):
        windows = listing(_describe_window(record, window) for record in host.records)
        message = f"The request was created at {format_time(request.created)}, but {windows}"
        inquiry.find(Reason.OUTSIDE_JOIN_WINDOW, message, hints.join_window(inquiry, host))
