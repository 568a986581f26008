"""Who asked? A bootstrap credential is bound when the identity that the API server gave it names a node or a host."""

from collections.abc import Iterator
from dataclasses import dataclass

from approver.model import keys
from approver.model.inventory import BootstrapTokens, Family, Instance, MachinePool, Record, ReplacedToken
from approver.model.request import NODE_TOKEN_GROUP, TOKEN_USER_PREFIX, Request, node_token_group
from approver.model.text import listing, show
from approver.policy.inquiry import Inquiry
from approver.policy.rules.identity import HostCase
from approver.sections.values import named_groups


@dataclass(frozen=True, slots=True)
class Binding:
    """What a credential names. Every part that is not empty must hold."""

    groups: tuple[str, ...]
    """Any one of these may name the node."""
    machines: tuple[Record, ...]
    """Any one of these may be the host."""
    users: tuple[dict[str, str], ...]
    """For each pattern that the user matches, its `node` and `instance`."""

    @property
    def is_bound(self) -> bool:
        return bool(self.groups or self.machines or self.users)

    @property
    def waives_join_window(self) -> bool:
        return bool(self.groups or self.machines)

    @property
    def is_for_a_host(self) -> bool:
        return bool(self.machines) or any("instance" in user for user in self.users)

    @property
    def needs_no_host(self) -> bool:
        return bool(self.groups) and not self.is_for_a_host


def binding_of(inquiry: Inquiry, request: Request) -> Binding:
    inquiry.require(inquiry.sources(Family.TOKENS))
    matches = (named_groups(pattern, request.username) for pattern in inquiry.policy.credentials)
    return Binding(
        tuple(group for group in request.groups if group.startswith(NODE_TOKEN_GROUP)),
        tuple(_machines_with_token(inquiry, request)),
        tuple(match for match in matches if match is not None),
    )


def _machines_with_token(inquiry: Inquiry, request: Request) -> Iterator[Record]:
    if not request.username.startswith(TOKEN_USER_PREFIX):
        return
    token = keys.token(request.username.removeprefix(TOKEN_USER_PREFIX))
    for config in inquiry.read(token, BootstrapTokens):
        if config.is_of_pool:
            inquiry.require(inquiry.sources(Family.POOLS))
        yield from inquiry.read(keys.bootstrap_config(config.config), Record)
    for replaced in inquiry.read(token, ReplacedToken):
        if inquiry.now < replaced.counts_until:
            inquiry.recheck(replaced.counts_until)
            yield from (m for m in inquiry.read(keys.bootstrap_config(replaced.config), Record) if m.is_in_pool)


def own_tokens(inquiry: Inquiry, machine: Record) -> BootstrapTokens | None:
    if machine.bootstrap_config is None:
        return None
    return next(iter(inquiry.read(keys.bootstrap_config(machine.bootstrap_config), BootstrapTokens)), None)


def why_only_its_own_token(inquiry: Inquiry, machine: Record) -> str:
    """Say why a Machine admits no token but its own, or nothing if it has none."""
    tokens = own_tokens(inquiry, machine)
    if tokens and tokens.ids:
        return f"{machine.label} has {'the token of its MachinePool' if machine.pool_at else 'a token of its own'}"
    is_coming = machine.bootstrap_config and machine.awaits_bootstrap and not (tokens and tokens.is_complete)
    return f"{machine.label} is still waiting for a token of its own" if is_coming else ""


def require_pools(inquiry: Inquiry, machines: list[Record]) -> None:
    for machine in machines:
        if (place := machine.pool_at) is None or not inquiry.require([inquiry.facts.source(place[0])]):
            continue
        if not inquiry.read(keys.part(place), MachinePool):
            inquiry.unavailable(
                f"The MachinePool {show(place[1])} of {machine.label} was not found, so its token is not known",
                "If this is a dump, add the MachinePools to it.",
            )


def named_besides(case: HostCase, binding: Binding) -> list[str]:
    """Return the other nodes and hosts that the credential is for."""
    return [*_other_nodes(binding, case.name), *_other_hosts(case, binding)]


def _other_nodes(binding: Binding, name: str) -> list[str]:
    others = [f"node {show(user['node'])}" for user in binding.users if user.get("node", name) != name]
    if binding.groups and node_token_group(name) not in binding.groups:
        names = (group.removeprefix(NODE_TOKEN_GROUP).replace(":", ".") for group in binding.groups)
        others.append(f"node {listing(map(show, names))}")
    return others


def _other_hosts(case: HostCase, binding: Binding) -> list[str]:
    """If the node has no host, a Machine or instance that has no name yet may still turn out to be it.

    So may a Machine that a pool has yet to make.
    """
    host = case.host
    records, others = host.records if host else (), []
    are_named = not case.candidates and all(m.names and not m.is_in_pool for m in binding.machines)
    if binding.machines and set(binding.machines).isdisjoint(records) and (host or are_named):
        others.append(listing(machine.label for machine in binding.machines))
    own = {record.provider_id.strip(" /").rpartition("/")[2].lower() for record in records} - {""}
    for instance in (user["instance"].lower() for user in binding.users if "instance" in user):
        known = case.inquiry.read(keys.instance(Instance(None, instance)), Record)
        if instance not in own and (host or (not case.candidates and any(record.names for record in known))):
            others.append(f"the instance {show(instance)}")
    return others
