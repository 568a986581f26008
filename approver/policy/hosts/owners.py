"""Whose address is this? The vetoes, group joins, the advice and the reviews all ask here."""

from collections.abc import Iterable, Iterator, Sequence
from enum import Enum, auto
from itertools import islice
from typing import NamedTuple

from approver.model import keys
from approver.model.inventory import ApiServerAddresses, Egress, Family, Node, Record
from approver.model.names import NameFilter, derived_names, first_label, is_ip, is_service_name, matches, within
from approver.model.text import listing
from approver.policy.hosts.assembly import Host, Hosts
from approver.sections.groups import group_of

SILENT_SECONDS = 15 * 60
"""A Node that has not reported for this long may have lost its DHCP lease."""
FLOATING_SETTING = "policy.floatingNetworks"
_VIRTUAL_IP = "a virtual IP of the API server, which this node runs"


class Strength(Enum):
    """How well it is proved that an address is the asking node's."""

    UNPROVED = auto()
    WEAK = auto()
    OWN_NAME_IN_DNS = auto()
    """The node cannot write DNS, but it chose the name that we looked up."""
    FIRM = auto()
    FLOATING = auto()


class Claim(Enum):
    API_SERVER = auto()
    HOST = auto()
    NODE_NAME = auto()
    LISTED_BY_NODE = auto()
    FLOATS_FOR_OTHERS = auto()


class Owner(NamedTuple):
    claim: Claim
    label: str
    hosts: Sequence[Host] = ()
    nodes: Sequence[Node] = ()


def listed_by(nodes: Sequence[Node]) -> Owner:
    return Owner(Claim.LISTED_BY_NODE, listing(f"Node {node.name}" for node in nodes), nodes=nodes)


class Owners:
    """Says who, other than one node, has a name or IP. `own` are that node's hosts."""

    def __init__(self, hosts: Hosts, name: str, own: list[Host] | None = None) -> None:
        self._hosts, self._inquiry, self._policy = hosts, hosts.inquiry, hosts.inquiry.policy
        self._name = name
        self._own = hosts.candidates(name) if own is None else own
        self._has_required_api_sources = False

    def of(self, value: str, strength: Strength) -> Iterator[Owner]:
        """Yield each owner whose claim beats a proof of this strength."""
        is_exempt = strength is Strength.UNPROVED or (strength is Strength.FIRM and self._may_be_own_endpoint(value))
        if not is_exempt and (source := self.api_server_against(value)):
            yield Owner(Claim.API_SERVER, f"the API server, according to {source}")
        guests_yield = strength is Strength.FLOATING or any(host.has_firmly(value) for host in self._own)
        # An admitted IP is free again once its Node lists another. The kubelet writes that list, and could change it
        # back at any time. So only weak proofs go by it, and a firm one always meets the entry's claim.
        has_let_go = self._has_let_go if strength is Strength.WEAK else None
        others, is_crowded = self._hosts.others_with(value, self._own, guests_yield and is_ip(value), has_let_go)
        if others:
            yield Owner(Claim.HOST, listing(host.label for host in others) + " and others" * is_crowded, others)
        if value != self._name and not is_ip(value) and self._inquiry.node(value):
            yield Owner(Claim.NODE_NAME, f"Node {value}")
        if strength is Strength.OWN_NAME_IN_DNS and is_ip(value) and (elders := self._elders(self._listers(value))):
            yield listed_by(elders)
        if strength is not Strength.WEAK:
            return
        if is_ip(value) and (source := self._floats_by(value)):
            yield Owner(Claim.FLOATS_FOR_OTHERS, f"the nodes that {source} lets it move between")
        # Any kubelet can list a neighbour's name, which must not cost that neighbour its certificate. So a listing
        # does not count against the name of a Node that exists. It does count against a join under that name.
        is_own_name = value == self._name and not is_ip(value) and self._inquiry.node(value)
        if not is_own_name and (nodes := list(islice(filter(self._still_holds, self._listers(value)), 3))):
            yield listed_by(nodes)

    def _elders(self, others: Iterable[Node | None]) -> list[Node]:
        """Return a few of these Nodes that are older than this node's, and not silent."""
        own = self._inquiry.node(self._name)
        older = (node for node in others if node and own and node.created < own.created)
        return list(islice((node for node in older if not self.is_silent(node)), 3))

    def elders_with_first_label(self, name: str) -> list[Node]:
        """Beside cp-1.corp.example, people and search lists take a bare cp-1 for that node."""
        names = self._inquiry.facts.node_names.with_first_label(name) - {self._name, name}
        return self._elders(self._inquiry.node(other) for other in sorted(names) if not is_ip(other))

    def strength_of(self, value: str) -> Strength:
        """Say how well the node's own hosts prove a value. One that they do not list firmly is at best weak."""
        return Strength.FIRM if any(self._lists_firmly(host, value) for host in self._own) else Strength.WEAK

    def _lists_firmly(self, host: Host, value: str) -> bool:
        listers = (record for record in host.listed.get(value, ()) if not record.is_guests_word(value))
        # DHCP may have handed an admitted IP on, if it lies where a group's nodes get theirs.
        networks = (network for group in self._inquiry.settings.node_groups for network in group.networks)
        families = {record.family for record in listers}
        return bool(families) and not (families == {Family.ADMITTED} and within(value, networks))

    def floating(self, ips: Sequence[str]) -> dict[str, str]:
        """Return those of the IPs that float for this node, each with the setting or object that lets it."""
        name, entries = self._name, self._policy.floating_networks
        grants = [(entry.network, FLOATING_SETTING) for entry in entries if matches(name, entry.nodes)]
        for egress in sorted(self._inquiry.read(keys.egress(name), Egress), key=lambda egress: egress.label):
            grants += [(network, egress.label) for node, network in egress.grants if node == name]
        floating = {ip: source for network, source in reversed(grants) for ip in ips if within(ip, [network])}
        if set(floating.values()) - {FLOATING_SETTING}:
            self._inquiry.require(self._inquiry.sources(Family.EGRESS))
        return dict.fromkeys(self._virtual_ips(ips), _VIRTUAL_IP) | floating

    def _virtual_ips(self, ips: Sequence[str]) -> list[str]:
        """kube-vip moves one IP among the control-plane nodes, and each lists it.

        The request must also have an endpoint of the API server. That needs a proof, and shows that this node runs one.
        """
        inquiry = self._inquiry
        if len(ips) < 2 or not (self.is_control_plane(self._name) and (node := inquiry.node(self._name))):
            return []
        known = inquiry.read(keys.API_SERVER, ApiServerAddresses)
        has_an_endpoint = any(found.are_endpoints and not set(found.values).isdisjoint(ips) for found in known)
        virtual = (
            [ip for ip in ips if is_ip(ip) and self.is_virtual_ip(ip) and node.lists(ip)] if has_an_endpoint else []
        )
        return virtual if virtual and inquiry.verifies_by_handshake() and self.api_server(virtual[0]) else []

    def needing_an_owner(self, values: Sequence[str]) -> list[str]:
        floating = self.floating(values)
        return [value for value in values if value not in floating]

    def _floats_by(self, ip: str) -> str:
        if within(ip, (entry.network for entry in self._policy.floating_networks)):
            return FLOATING_SETTING
        self._inquiry.require(self._inquiry.sources(Family.EGRESS))
        found = (e for key in (keys.egress_ip(ip), keys.EGRESS_RANGES) for e in self._inquiry.read(key, Egress))
        return min((e.label for e in found if within(ip, (network for _, network in e.grants))), default="")

    def namesakes(self, name: str) -> list[str]:
        """Name the other Nodes and hosts that could derive this name too."""
        nodes = sorted(self._inquiry.facts.node_names.with_first_label(first_label(name)) - {self._name})
        keyed = (host for key in (keys.address, keys.provisional) for host in self._hosts.under(key(name)))
        others = [host.label for host in keyed if host not in self._own and not self._hosts.is_retired(host)]
        return [*(f"Node {node}" for node in nodes if self._inquiry.node(node)), *dict.fromkeys(others)]

    def _listers(self, value: str) -> Iterator[Node]:
        return (node for node in self._inquiry.read(keys.node_address(value), Node) if node.name != self._name)

    def alive_at_its_ip(self) -> list[Node]:
        """If this node is named by an IP, return the other Nodes that list that IP and still report."""
        return [node for node in self._listers(self._name) if node.is_alive] if is_ip(self._name) else []

    def control_plane_listers(self, value: str) -> list[Node]:
        return [node for node in self._listers(value) if self.is_control_plane(node.name)]

    def is_silent(self, node: Node | None) -> bool:
        return bool(node and node.silent_since and self._inquiry.has_passed(node.silent_since + SILENT_SECONDS))

    def _still_holds(self, other: Node) -> bool:
        """A kubelet can call itself silent, so two such Nodes must still hold an IP against each other.

        A control-plane Node's API server may run on after its kubelet has stopped.
        """
        is_gone = self.is_silent(other) and not self.is_control_plane(other.name)
        return not is_gone or self.is_silent(self._inquiry.node(self._name))

    def _has_let_go(self, entry: Record, ip: str) -> bool:
        """Say whether DHCP has handed an admitted entry's IP on to the nodes of this node's group."""
        group = entry.family is Family.ADMITTED and group_of(self._name, self._inquiry.settings.node_groups)
        if not (group and within(ip, group.networks)):
            return False
        if node := self._inquiry.node(entry.entry_name):
            return node.ready and ip not in node.ips
        return entry.join_until is not None and self._inquiry.has_passed(entry.join_until)

    def is_control_plane(self, name: str) -> bool:
        if globs := self._policy.control_plane_nodes:
            return matches(name, globs)
        return (node := self._inquiry.node(name)) is not None and node.is_control_plane

    def has_control_plane(self) -> bool:
        if globs := self._policy.control_plane_nodes:
            self._inquiry.keys.add(keys.VACANCY)
            return bool(self._inquiry.facts.node_names.accepted_by(NameFilter(globs)))
        return bool(self._inquiry.read(keys.CONTROL_PLANE, Node))

    def api_server(self, value: str) -> str:
        """Return the source that lists a value as the API server's, or nothing.

        If one cannot be read, the request waits.
        """
        inquiry = self._inquiry
        if not self._has_required_api_sources:
            self._has_required_api_sources = True
            inquiry.require(inquiry.sources(Family.API_SERVER))
            for bad in (
                addresses for addresses in inquiry.read(keys.API_SERVER, ApiServerAddresses) if addresses.fault
            ):
                message = f"Cannot tell the API server's address from {bad.label}: {bad.fault}"
                inquiry.unavailable(message, "Correct that object.")
        return self.api_server_by(value)

    def api_server_by(self, value: str) -> str:
        """Like `api_server`, but it never makes the request wait. Use it for hints."""
        inquiry = self._inquiry
        if is_service_name(value):
            return "the Service default/kubernetes"
        if value in self._policy.api_server_addresses:
            return "policy.apiServerAddresses"
        saying = [found for found in inquiry.read(keys.API_SERVER, ApiServerAddresses) if value in found.values]
        return min((addresses.label for addresses in saying), default="")

    def _may_be_own_endpoint(self, ip: str) -> bool:
        """Where no Node is known to run an API server, a firm proof of an endpoint shows that this node runs it."""
        listing_it = [found for found in self._inquiry.read(keys.API_SERVER, ApiServerAddresses) if ip in found.values]
        if not listing_it or ip in self._policy.api_server_addresses or self._inquiry.settings.node_groups:
            return False
        is_only_an_endpoint = all(found.are_endpoints for found in listing_it)
        return is_only_an_endpoint and not self.has_control_plane() and bool(self.api_server(ip))

    def is_virtual_ip(self, ip: str) -> bool:
        """Say whether an IP is the API server's, and yet not that of any one server or of the node's own host."""
        servers = (found for found in self._inquiry.read(keys.API_SERVER, ApiServerAddresses) if found.are_endpoints)
        is_a_servers = any(ip in found.values for found in servers) or any(ip in host.ips for host in self._own)
        return bool(self.api_server_by(ip)) and not is_a_servers

    def api_server_against(self, value: str) -> str:
        """Like `api_server`, but it returns nothing if this node may have the value all the same."""
        hosts, name = self._hosts, self._name
        if any(self._lists_firmly(host, value) and hosts.has_name(host, name) for host in self._own):
            return ""
        return "" if self.is_control_plane(name) and (is_ip(value) or value in self.reach()) else self.api_server(value)

    def reach(self) -> set[str]:
        """Return the node's own names, and all that its hosts list or derive."""
        own = {self._name} if is_ip(self._name) else {self._name, *derived_names([self._name], self._policy.domains)}
        return own.union(*({*host.listed, *host.derivable, *host.expected} for host in self._own))
