"""Propose node groups for the Nodes whose addresses no inventory knows, and for the nodes that will follow them."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping, Set
from ipaddress import ip_network

from approver.commands.init.draft import Draft
from approver.commands.init.names import sort_by_pattern
from approver.commands.init.networks import TAILNET, Networks, ips_of, least_support, spelled
from approver.commands.reading.survey import Survey
from approver.kube.fields import Json
from approver.model.entries import HostEntry
from approver.model.inventory import HOST_ROLES, Node
from approver.model.names import Network, first_label, is_ip, is_localhost, is_node_name, usable
from approver.model.text import listing
from approver.policy.hosts.assembly import Hosts
from approver.policy.hosts.owners import Owners, Strength
from approver.sections.groups import NodeGroup, group_of

_USUAL_ADDRESSES: int = NodeGroup.model_fields["max_addresses"].default
_ROOM = 10


class GroupFinder:
    """Proposes node groups for the Nodes that no source knows. With `join`, the groups also admit new nodes."""

    def __init__(self, draft: Draft, survey: Survey, join: str, by_handshake: Mapping[str, Set[str]]) -> None:
        """`by_handshake` has each node's IPs that the handshake covers."""
        self._draft, self._join, self._by_handshake = draft, join, by_handshake
        self._hosts = Hosts(survey.inquiry())
        everyone = survey.index.nodes()
        self._least, self._networks = least_support(everyone), Networks(everyone)
        named = (node for node in everyone if is_node_name(node.name) and not is_localhost(node.name))
        self._installed: list[Json] = draft.settings.get("nodeGroups", [])
        self._sizes = Counter(
            getattr(group_of(node.name, survey.settings.node_groups), "name", "") for node in everyone
        )
        # While a source cannot be read, its nodes would look as if they needed a group.
        has_outage = any(survey.index.health(source.name).error for source in survey.inquiry().in_role(*HOST_ROLES))
        is_unsure = has_outage and bool(draft.how_to_apply)
        named = (node for node in named if not (is_unsure or group_of(node.name, survey.settings.node_groups)))
        self._nodes = [node for node in named if not any(host.ips for host in self._hosts.candidates(node.name))]
        self._domain_support = Counter(domain for node in everyone for domain in set(_domains(node)))
        self._groups: list[Json] = []

    def propose(self) -> None:
        # Tokens name their group, so a group that is installed is never split or renamed.
        for group in self._installed:
            if self._join and group.get("join", "never") == "never":
                group.update(self._way_in(group["nodes"], self._sizes[group["name"]]))
        if not self._nodes:
            return
        patterns, unmatched = sort_by_pattern(self._nodes, self._least)
        # A node is in the first group that matches, so the narrowest go first.
        for members in (*patterns.values(), unmatched):
            usual = self._most_addresses(members)
            for node in (node for node in members if self._stands_apart(node, usual)):
                self._add(first_label(node.name), [node.name], [node], is_for_one=True)
        apart = [group["nodes"][0] for group in self._groups]
        if others := [node for node in unmatched if node.name not in apart]:
            self._add(first_label(others[0].name) if len(others) == 1 else "others", [n.name for n in others], others)
        for glob in sorted(patterns, key=lambda glob: (-len(glob), glob)):
            self._add(glob, [glob], patterns[glob])
        self._draft.add("nodeGroups", self._groups, *self._comments(unmatched, apart))
        self._propose_domains()

    def _most_addresses(self, members: list[Node]) -> int:
        counts = sorted(len(ips_of(node)) for node in members)
        return max(counts[-self._least] if len(counts) >= self._least else 0, _USUAL_ADDRESSES)

    def _stands_apart(self, node: Node, usual_addresses: int) -> bool:
        """Say whether a node needs what its siblings do not, and should not get on its word alone."""
        needs_more = self._lone_networks(node) or len(ips_of(node)) > usual_addresses
        return self._least > 1 and bool(needs_more)

    def _lone_networks(self, node: Node) -> list[Network]:
        owners = Owners(self._hosts, node.name)
        lone = (ip for ip in self._networks.lone_ips(node) if str(ip) not in self._by_handshake.get(node.name, ()))
        return [ip_network(ip) for ip in lone if not any(owners.of(str(ip), Strength.WEAK))]

    def _add(self, stem: str, globs: list[str], members: list[Node], *, is_for_one: bool = False) -> None:
        networks, most = self._networks.shared_by(members), self._most_addresses(members)
        if is_for_one or self._least == 1:
            networks += [network for node in members for network in self._lone_networks(node)]
            most = max(most, *(len(ips_of(node)) for node in members))
        stem = "nodes" if is_ip(members[0].name) else re.split(r"[.*\[]", stem)[0][:50].strip("-")
        taken = {group["name"] for group in (*self._installed, *self._groups)}
        name = next(name for name in (stem, *(f"{stem}-{n}" for n in range(2, len(taken) + 3))) if name not in taken)
        group: Json = {"name": name, "nodes": globs, "networks": spelled(networks)}
        group |= {"maxAddresses": most} if most > _USUAL_ADDRESSES else {}
        self._groups.append(group | self._way_in(globs, len(members)))

    def _way_in(self, globs: list[str], size: int) -> Json:
        room = max(size, _ROOM) if "*" in globs[0] else 0
        return {"join": self._join, "maxNodes": size + room} if self._join else {}

    def _comments(self, unmatched: list[Node], apart: list[str]) -> Iterator[str]:
        yield (
            "No inventory knows these nodes' addresses. Their kubelets wrote the names and IPs from which the groups "
            "are made, so check them."
        )
        if not self._draft.settings.get("policy", {}).get("verifyByHandshake"):
            yield "A new node waits unless it matches a group's `nodes` and `networks`."
        if unmatched:
            yield f"No other name is like {listing(n.name for n in unmatched)}. A new one must be added to `nodes`."
        if apart:
            yield (
                f"No other Node is like {listing(apart)} in its IPs, so each has a group to itself. "
                "If siblings will share their network, add it to the siblings' `networks`."
            )
        networks = {ip_network(network) for group in self._groups for network in group["networks"]}
        if not networks.isdisjoint(TAILNET):
            yield "100.64.0.0/10 and fd7a:115c:a1e0::/48 are a whole tailnet, with the devices that are no nodes."
        if public := spelled(network for network in networks if network.is_global and network.num_addresses > 1):
            yield f"Most Nodes share {listing(public)}. Check that the whole of it is yours."
        if any(network.is_global and network.num_addresses == 1 for network in networks):
            yield "A public IP stands alone, as its neighbours are strangers. A new node waits until you add its own."

    def _propose_domains(self) -> None:
        domains = {domain for node in self._nodes for domain in _domains(node)}
        if shared := sorted(domain for domain in domains if self._domain_support[domain] >= self._least):
            self._draft.add(
                "policy", {"domains": shared}, "The Nodes have their names under these domains. Check them."
            )
        if lone := sorted(domains.difference(shared)):
            comment = "Only one Node has a name under each of these domains. If new nodes will too, add:"
            self._draft.suggest(comment, {"policy": {"domains": lone[:10]}})
        for node in self._nodes:
            owners = Owners(self._hosts, node.name)
            names = (name for name in _names(node) if name != node.name and name.partition(".")[2] in lone)
            if free := tuple(name for name in names if not any(owners.of(name, Strength.WEAK))):
                entry = HostEntry(node.name, free, join_until=node.created).as_setting()
                comment = "Only these nodes claim such names: check them. Remove an entry before a reinstall."
                self._draft.add("hosts", [entry], comment)


def _names(node: Node) -> list[str]:
    """Return the names of a Node that start with its first label."""
    names = usable([node.name, *(address for _, address in node.addresses)])[0]
    return [name for name in names if first_label(name) == first_label(node.name) and is_node_name(name)]


def _domains(node: Node) -> list[str]:
    return [name.partition(".")[2] for name in _names(node) if "." in name]
