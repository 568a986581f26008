"""A kubelet's first client certificate, and recovery of a node whose certificate expired."""

from collections.abc import Iterator

from approver.model.decision import Evidence
from approver.model.evidence import Failure, NodeRead, NodeStatus
from approver.model.inventory import Family, Record
from approver.model.request import GROUP_TOKEN_GROUP, Kind, Request
from approver.model.text import listing, show
from approver.model.times import FIRST_SECOND, TIMELESS, format_age, format_duration, format_time
from approver.policy.inquiry import Inquiry
from approver.policy.rules import hints
from approver.policy.rules.case import Objection
from approver.policy.rules.credentials import (
    binding_of,
    named_besides,
    require_pools,
    why_only_its_own_token,
)
from approver.policy.rules.identity import HostCase
from approver.sections.groups import NodeGroup, group_of

CLOCK_SKEW = 10
POOL_LEAD_SECONDS = 15 * 60
"""A pool makes a Machine only once the computer exists, which can be after its node has asked."""
LEASE_POLL_SECONDS = 10

_WRONG_ONE = "Give the host the credential that was made for it. If it has that, someone else holds this one."
STILL_ALIVE = (
    "Find out which other computer uses this name. If the host was just reinstalled, ask again in a minute: its old "
    "Node is silent by then."
)


class Join(HostCase):
    def __init__(self, inquiry: Inquiry, request: Request) -> None:
        super().__init__(inquiry, request, Kind.BOOTSTRAP)
        name, may_recover = self.name, self.policy.recovery.enabled
        self._exists = inquiry.node(name) is not None
        self.status = self.read_node(with_lease=True, age=LEASE_POLL_SECONDS) if self._exists and may_recover else None
        self.is_silent = self.status is not None and not self._sign_of_life(self.status)
        self.binding = binding = binding_of(inquiry, request)
        self.find_host()
        self.own_group = self._own_group()
        """The group that decides on this name."""
        is_admitting = self.own_group is not None and self.own_group.join != "never" and not self.is_silent
        self.group = self.own_group if is_admitting else None
        """That group, if it is asked to admit a new node."""
        is_own_token_enough = binding.needs_no_host and not self.policy.require_machine
        is_in_group = is_admitting or (self.own_group is not None and self._exists)
        self.needs_host = bool(self.candidates) or not (is_in_group or is_own_token_enough)
        host = self.host
        require_pools(inquiry, host.machines if host else [])
        is_orphan = bool(host and may_recover and not self._exists and name in self.hosts.links(host, name))
        self.is_first_join = not (self.is_silent or is_orphan)
        self.bound_elsewhere = named_besides(self, binding) if binding.is_bound else []
        if binding.is_bound and not self.bound_elsewhere and (host or binding.needs_no_host):
            self.evidence.append(Evidence(name, f"the credential of {show(request.username)}, which is bound to it"))

    def _own_group(self) -> NodeGroup | None:
        """A name that a host has is judged as that host, and a token for one node or host needs no group."""
        if self.candidates or self.policy.require_machine or self.binding.is_for_a_host or self.binding.groups:
            return None
        return group_of(self.name, self.inquiry.settings.node_groups)

    @property
    def _vouching_group(self) -> NodeGroup | None:
        return None if self.needs_host else self.own_group

    @property
    def _who(self) -> str:
        return self.host.label if self.host else f"the node that {show(self.request.username)} is bound to"

    def by_recovery(self) -> str:
        if self.is_first_join:
            return ""
        if group := self._vouching_group:
            self.evidence.append(Evidence(self.name, group.label))
            return f"Node {self.name} is silent, and is in {group.label}"
        if self.host and not self.evidence:
            self.evidence.append(Evidence(self.name, f"{self._who} (link)"))
        return f"Node {self.name} is {'silent' if self.is_silent else 'gone'}, and is {self._who}"

    def by_group(self) -> str:
        if (group := self._vouching_group) is None:
            return ""
        self.evidence.append(Evidence(self.name, group.label))
        return f"{self.name} is in {group.label}, which has room for it"

    def by_credential(self) -> str:
        return f"{self.name} is {self._who}, and asks with its own credential" if self.binding.is_bound else ""

    def by_host(self) -> str:
        return f"{self.name} is {self.host.label}, which is expected to join" if self.host else ""

    def bound_to_another(self) -> Iterator[Objection]:
        hint = hints.not_merged_with(self.host, self.binding.machines) or _WRONG_ONE
        for other in self.bound_elsewhere:
            yield f"{show(self.request.username)} asks as {self.name}, but its credential is for {other}", hint

    def may_need_binding(self) -> bool:
        if self.own_group and not self.needs_host and GROUP_TOKEN_GROUP + self.own_group.name in self.request.groups:
            return False
        return bool(
            self.binding.is_bound or self.policy.require_bound_credential or self.inquiry.sources(Family.TOKENS)
        )

    def unbound(self) -> Iterator[Objection]:
        machines = self.host.machines if self.host else ()
        causes = [why for machine in machines if (why := why_only_its_own_token(self.inquiry, machine))]
        causes += ["policy.requireBoundCredential is set"] * self.policy.require_bound_credential
        if causes and not self.binding.is_bound:
            hint = "Join with this host's own token: its Machine's, or one from `csr-approver token`."
            yield f"The credential of {show(self.request.username)} names no node or host, but {causes[0]}", hint

    def exists_message(self, detail: str = "") -> str:
        return f"A bootstrap request is for a new node, but Node {self.name} exists{detail}"

    def node_exists(self) -> Iterator[Objection]:
        rebuilt = f"If the host was reinstalled, run `kubectl delete node {self.name}`."
        if (node := self.inquiry.node(self.name)) and node.ready and not self.policy.recovery.enabled:
            yield self.exists_message(" and is Ready"), STILL_ALIVE
        elif self._exists and not self.policy.recovery.enabled:
            yield self.exists_message(), f"{rebuilt} {hints.RECOVER}"
        elif self.status and not self.is_silent:
            too_early = f"{rebuilt} Otherwise it is recovered once it has been silent for long enough."
            yield (
                self.exists_message(self._sign_of_life(self.status)),
                STILL_ALIVE if node and node.ready else too_early,
            )
        elif self.is_silent and self.own_group and not self.inquiry.settings.recovers_groups:
            detail = ", and policy.recovery.enabled does not recover a node that only a group vouches for"
            yield self.exists_message(detail), f"{rebuilt} {hints.RECOVER}"

    def _sign_of_life(self, status: NodeStatus) -> str:
        """Return a clause on why a Node does not count as silent, or nothing if it does."""
        node, last_sign, limit = status.node, status.lease_renewed, self.policy.recovery.silent_for
        if last_sign is None and node and not node.ready:
            last_sign = node.heartbeat
        if last_sign is None:
            return ", with no Lease or old heartbeat to show it silent"
        if (age := self.inquiry.server_now - last_sign) <= limit:
            return f" and was alive {format_age(age)} ago; recovery needs {format_duration(limit)} of silence"
        return ""

    def machine_unfit(self) -> Iterator[Objection]:
        for machine in (machine for machine in self.candidates[0].machines if not machine.active):
            hint = "Let the Machine be replaced. It gets no new identity."
            yield f"{machine.label} cannot take a new node, as it is {show(machine.status)}", hint

    def has_window(self) -> bool:
        if not (self.host and self.is_first_join):
            return False
        # A pool's token is shared by its hosts, so it must not reserve the name of one that comes much later.
        return not self.binding.waives_join_window or any(machine.is_in_pool for machine in self.host.machines)

    def outside_window(self) -> Iterator[Objection]:
        host, created, window = self.candidates[0], self.request.created, self.policy.join_window
        # An entry that only adds addresses to a Machine says nothing of when that may join.
        records = [r for r in host.records if not (host.machines and r.entry_name and r.join_until is None)]
        if not any(_admits(r, created, TIMELESS if self.binding.waives_join_window else window) for r in records):
            windows = listing(_describe_window(record, window) for record in records)
            message = f"The request was created at {format_time(created)}, but {windows}"
            yield message, hints.join_window(self.inquiry, host)

    def read_node(self, age: float, *, with_lease: bool) -> NodeStatus | None:
        status = self.inquiry.ask(NodeRead(self.name, with_lease), NodeStatus, max_age=age)
        if isinstance(status, NodeStatus):
            return status
        cause = status.cause if isinstance(status, Failure) else "no answer yet"
        self.inquiry.unavailable(f"Cannot read Node {self.name}{' and its Lease' * with_lease}: {cause}")
        return None


def _admits(record: Record, created: float, window: float) -> bool:
    if record.always_admits or record.family is Family.STATIC:
        return record.join_until is None or created <= record.join_until
    lead = POOL_LEAD_SECONDS if record.is_in_pool else CLOCK_SKEW
    return record.started is not None and record.started - lead <= created <= record.started + window


def _describe_window(record: Record, window: float) -> str:
    if record.join_until == FIRST_SECOND:
        return f"{record.label} has no join window"
    if record.join_until is not None:
        return f"{record.label} admits until {format_time(record.join_until)}"
    if record.started is None:
        return f"{record.label} has no start time"
    return f"{record.label} admits for {format_duration(window)} from {format_time(record.started)}"
