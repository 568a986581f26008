"""Which new nodes a node group admits."""

from collections.abc import Iterator

from approver.model import keys
from approver.model.names import derived_names, first_label, is_ip, matches, within
from approver.model.request import GROUP_TOKEN_GROUP
from approver.model.text import listing, show
from approver.policy.hosts.owners import Owners
from approver.policy.rules.case import Objection
from approver.policy.rules.joining import Join
from approver.sections.groups import NodeGroup, group_of, members_of


def groups_of_token(case: Join) -> list[str]:
    return [
        group.removeprefix(GROUP_TOKEN_GROUP) for group in case.request.groups if group.startswith(GROUP_TOKEN_GROUP)
    ]


def other_groups_token(case: Join) -> Iterator[Objection]:
    """A group's token admits no name outside its group, whatever else vouches for that name."""
    named, group = groups_of_token(case), group_of(case.name, case.inquiry.settings.node_groups)
    if not (group and group.name in named):
        token = f"{show(case.request.username)} has the token of the node group {listing(map(show, named))}"
        hint = "Check the node's hostname, and the group's name and `nodes`. If those are right, the token has leaked."
        yield f"{token}, but {case.name} is in {f'the group {group.name}' if group else 'no group'}", hint


def lacks_token(case: Join, group: NodeGroup) -> Iterator[Objection]:
    if group.join == "token" and group.name not in groups_of_token(case):
        user, hint = show(case.request.username), f"Join with a token from `csr-approver token --group {group.name}`."
        yield f"The node group {group.name} admits only its own token, which {user} does not have", hint


def unfit_name(case: Join, group: NodeGroup) -> Iterator[Objection]:
    name = case.name
    refusal, hint = f"No host is named {name}, and {group.label} admits", "Check the node's hostname."
    if matches(name, case.policy.control_plane_nodes):
        yield f"{refusal} no name in policy.controlPlaneNodes", f"Join with a token from `csr-approver token {name}`."
    if is_ip(name):
        if not within(name, group.networks):
            yield f"{refusal} only the IPs in its `networks` ({listing(map(str, group.networks))})", hint
        return
    own, owners = derived_names([name], case.policy.domains), Owners(case.hosts, name, [])
    if name not in own:
        yield f"{refusal} only one label, bare or under policy.domains", hint
    for value in sorted(own):
        listers = [f"the control-plane Node {node.name}" for node in owners.control_plane_listers(value)]
        if source := owners.api_server(value) or min(listers, default=""):
            yield f"{refusal} no name of the API server, as {source} says {value} is", hint


def label_taken(case: Join) -> Iterator[Objection]:
    """A node gets its first label as a SAN too, so that must be nobody else's."""
    inquiry, name, label = case.inquiry, case.name, first_label(case.name)
    claimed = sorted(inquiry.facts.claimed_names.with_first_label(label) - {name})
    inquiry.keys.update(map(keys.claim, (*claimed, *derived_names([name], case.policy.domains))))
    others = Owners(case.hosts, name, []).namesakes(label)
    others += [f"{other}, which was just admitted" for other in claimed if inquiry.just_admitted(other)]
    if others:
        message = f"{name} should have a first label of its own, but shares it with {listing(others)}"
        yield message, "Rename the new node, or delete the other if it is left over."


def group_full(case: Join, group: NodeGroup) -> Iterator[Objection]:
    inquiry, name = case.inquiry, case.name
    members, limit = members_of(group, inquiry.settings.node_groups), group.max_nodes or 0
    nodes, claims = inquiry.facts.node_names.accepted_by(members), inquiry.facts.claimed_names.accepted_by(members)
    if len(nodes) + len(claims) < limit:
        return
    joining = sum(bool(inquiry.just_admitted(other)) for other in claims - nodes if other != name)
    if len(nodes) - (name in nodes) + joining >= limit:
        inquiry.keys.add(keys.VACANCY)
        counts = f"{len(nodes)} Nodes and {joining} more that were just admitted"
        hint = "Delete the Nodes that are gone. If all of them are yours, raise maxNodes."
        yield f"The node group {group.name} allows {limit} nodes (maxNodes), and has {counts}", hint
