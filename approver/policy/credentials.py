"""Who asked? A bootstrap credential is bound when the identity that the API server gave it names a node or a host."""

from dataclasses import dataclass

from approver.model import keys
from approver.model.decision import Evidence, Reason
from approver.model.inventory import BootstrapTokens, Family, Instance, Record
from approver.model.request import NODE_TOKEN_GROUP, TOKEN_USER_PREFIX, Request, node_token_group
from approver.model.text import listing, show
from approver.policy.hosts import Host
from approver.policy.inquiry import Inquiry
from approver.sections.values import named_groups

_WRONG_ONE = "Give the host the credential that was made for it. If it has that, someone else holds this one."
_NONE = "Join with this host's own token: its Machine's, or one from `csr-approver token`."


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
    def needs_no_host(self) -> bool:
        return bool(self.groups) and not self.machines and not any("instance" in user for user in self.users)


def binding_of(inquiry: Inquiry, request: Request) -> Binding:
    inquiry.require(inquiry.sources(Family.TOKENS))
    is_token = request.username.startswith(TOKEN_USER_PREFIX)
    token = keys.token(request.username.removeprefix(TOKEN_USER_PREFIX))
    configs = inquiry.read(token, BootstrapTokens) if is_token else []
    matches = (named_groups(pattern, request.username) for pattern in inquiry.policy.credentials)
    return Binding(
        tuple(group for group in request.groups if group.startswith(NODE_TOKEN_GROUP)),
        tuple(machine for one in configs for machine in inquiry.read(keys.bootstrap_config(one.config), Record)),
        tuple(match for match in matches if match is not None),
    )


def own_tokens(inquiry: Inquiry, machine: Record) -> BootstrapTokens | None:
    found = (
        inquiry.read(keys.bootstrap_config(machine.bootstrap_config), BootstrapTokens)
        if machine.bootstrap_config
        else []
    )
    return next(iter(found), None)


def check_credential(inquiry: Inquiry, binding: Binding, request: Request, name: str, host: Host | None) -> None:
    who = show(request.username)
    if binding.is_bound:
        inquiry.ran(Reason.CREDENTIAL_MISMATCH, Reason.UNBOUND_CREDENTIAL)
        others = [*_other_nodes(binding, name), *_other_hosts(inquiry, binding, host)]
        for other in others:
            inquiry.find(
                Reason.CREDENTIAL_MISMATCH, f"{who} asks as {name}, but its credential is for {other}", _WRONG_ONE
            )
        if not others and (host or binding.needs_no_host):
            inquiry.evidence.append(Evidence(name, f"the credential of {who}, which is bound to it"))
        return
    required = inquiry.policy.require_bound_credential
    with_token = [m.label for m in (host.machines if host else ()) if (own := own_tokens(inquiry, m)) and own.ids]
    if required or inquiry.sources(Family.TOKENS):
        inquiry.ran(Reason.UNBOUND_CREDENTIAL)
    if required or with_token:
        why = f"{with_token[0]} has a token of its own" if with_token else "policy.requireBoundCredential is set"
        inquiry.find(Reason.UNBOUND_CREDENTIAL, f"The credential of {who} names no node or host, but {why}", _NONE)


def _other_nodes(binding: Binding, name: str) -> list[str]:
    others = [f"node {show(user['node'])}" for user in binding.users if user.get("node", name) != name]
    if binding.groups and node_token_group(name) not in binding.groups:
        names = (group.removeprefix(NODE_TOKEN_GROUP).replace(":", ".") for group in binding.groups)
        others.append(f"node {listing(map(show, names))}")
    return others


def _other_hosts(inquiry: Inquiry, binding: Binding, host: Host | None) -> list[str]:
    """With no host to compare, a Machine or instance that has no name yet may still turn out to be this node."""
    records, others = host.records if host else (), []
    are_named = not inquiry.hosts and all(machine.names for machine in binding.machines)
    if binding.machines and set(binding.machines).isdisjoint(records) and (host or are_named):
        others.append(listing(machine.label for machine in binding.machines))
    own = {record.provider_id.strip(" /").rpartition("/")[2].lower() for record in records} - {""}
    for instance in (user["instance"].lower() for user in binding.users if "instance" in user):
        known = inquiry.read(keys.instance(Instance(None, instance)), Record)
        if instance not in own and (host or (not inquiry.hosts and any(record.names for record in known))):
            others.append(f"the instance {show(instance)}")
    return others
