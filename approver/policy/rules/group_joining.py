"""Which new nodes a node group admits."""

from approver.model import keys
from approver.model.decision import Evidence, Finding, Reason
from approver.model.names import derived_names, first_label
from approver.model.request import GROUP_TOKEN_GROUP, Request
from approver.model.text import listing, show
from approver.policy.hosts import api_server
from approver.policy.hosts.assembly import Hosts
from approver.policy.inquiry import Inquiry
from approver.policy.rules.credentials import Binding
from approver.policy.rules.identity import CLAIM_SECONDS
from approver.sections.groups import NodeGroup, group_of, members_of


def has_token_of(request: Request, group: NodeGroup | None) -> bool:
    return group is not None and GROUP_TOKEN_GROUP + group.name in request.groups


def check_group_token(inquiry: Inquiry, request: Request, name: str) -> None:
    """A group's token admits no name outside its group, whatever else vouches for that name."""
    named = [
        membership.removeprefix(GROUP_TOKEN_GROUP)
        for membership in request.groups
        if membership.startswith(GROUP_TOKEN_GROUP)
    ]
    if not named:
        return
    inquiry.ran(Reason.CREDENTIAL_MISMATCH)
    group = group_of(name, inquiry.settings.node_groups)
    if not has_token_of(request, group):
        inquiry.find(
            Reason.CREDENTIAL_MISMATCH,
            f"{show(request.username)} has the token of the node group {listing(map(show, named))}, "
            f"but {name} is in {f'the group {group.name}' if group else 'no group'}",
            "Check the node's hostname, and the group's name and `nodes`. If those are right, the token has leaked.",
        )


def admitting_group(inquiry: Inquiry, binding: Binding, name: str) -> NodeGroup | None:
    """Return the group that decides on a name that no host has. A token for that one node needs no group."""
    group = group_of(name, inquiry.settings.node_groups)
    is_for_a_host = binding.machines or any("instance" in user for user in binding.users)
    is_off = group is None or group.join == "never" or inquiry.policy.require_machine
    return None if is_off or is_for_a_host or binding.groups else group


def judge_group_join(inquiry: Inquiry, hosts: Hosts, group: NodeGroup, request: Request, name: str) -> Finding:
    """Record every objection in the inquiry.

    Return the reason to approve, which counts only if there was no objection.
    """
    inquiry.withdraw(Reason.NO_HOST)
    inquiry.ran(Reason.UNBOUND_CREDENTIAL, Reason.NO_HOST, Reason.HOST_TAKEN, Reason.GROUP_FULL)
    if group.join == "token" and not has_token_of(request, group):
        inquiry.find(
            Reason.UNBOUND_CREDENTIAL,
            f"The node group {group.name} admits only its own token, which {show(request.username)} does not have",
            f"Join with a token from `csr-approver token --group {group.name}`.",
        )
    _check_name(inquiry, group, name)
    _check_label_is_free(inquiry, hosts, name)
    _check_room(inquiry, group, name)
    inquiry.evidence.append(Evidence(name, f"the node group {group.name}"))
    return Finding(Reason.GROUP_VERIFIED, f"{name} is in the node group {group.name}, which has room for it")


def _check_name(inquiry: Inquiry, group: NodeGroup, name: str) -> None:
    api_server.require_addresses(inquiry)
    own = derived_names([name], inquiry.policy.domains)
    refusal, hint = f"No host is named {name}, and the node group {group.name} admits", "Check the node's hostname."
    if name not in own:
        inquiry.find(Reason.NO_HOST, f"{refusal} only one label, bare or under policy.domains", hint)
    for value in sorted(own):
        if source := api_server.said_by(inquiry, value, name):
            inquiry.find(Reason.NO_HOST, f"{refusal} no name of the API server, as {source} says {value} is", hint)


def _is_claimed(inquiry: Inquiry, name: str) -> bool:
    claimed = inquiry.facts.claimed_at(name)
    return claimed is not None and not inquiry.has_passed(claimed + CLAIM_SECONDS)


def _check_label_is_free(inquiry: Inquiry, hosts: Hosts, name: str) -> None:
    """A node gets its first label as a SAN too, so that must be nobody else's."""
    label, facts = first_label(name), inquiry.facts
    claimed = sorted(facts.claimed_names.with_first_label(label) - {name})
    inquiry.keys.update(map(keys.claim, (*claimed, *derived_names([name], inquiry.policy.domains))))
    nodes = sorted(facts.node_names.with_first_label(label) - {name})
    others = [f"Node {other}" for other in nodes if inquiry.node(other)]
    others += [f"{other}, which was just admitted" for other in claimed if _is_claimed(inquiry, other)]
    others += [host.label for key in (keys.address(label), keys.provisional(label)) for host in hosts.under(key)]
    if others:
        message = f"{name} should have a first label of its own, but shares it with {listing(dict.fromkeys(others))}"
        inquiry.find(Reason.HOST_TAKEN, message, "Rename the new node, or delete the other if it is left over.")


def _check_room(inquiry: Inquiry, group: NodeGroup, name: str) -> None:
    members, limit = members_of(group, inquiry.settings.node_groups), group.max_nodes or 0
    nodes = inquiry.facts.node_names.accepted_by(members)
    claims = inquiry.facts.claimed_names.accepted_by(members)
    if len(nodes) + len(claims) < limit:
        return
    joining = sum(_is_claimed(inquiry, other) for other in claims - nodes if other != name)
    if len(nodes) - (name in nodes) + joining >= limit:
        inquiry.keys.add(keys.VACANCY)
        inquiry.find(
            Reason.GROUP_FULL,
            f"The node group {group.name} allows {limit} nodes (maxNodes), and has {len(nodes)} Nodes "
            f"and {joining} more that were just admitted",
            "Delete the Nodes that are gone. If all of them are yours, raise maxNodes.",
        )
