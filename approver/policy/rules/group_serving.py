"""What a node group vouches for in a serving request: the node's own name, and IPs that nobody else has."""

from dataclasses import dataclass
from itertools import islice

from approver.model import keys
from approver.model.decision import Finding, Reason
from approver.model.inventory import Egress, Family, Node, Record, Role
from approver.model.names import derived_names, first_label, is_ip, within
from approver.model.text import listing, show
from approver.policy.advice import hints
from approver.policy.hosts import api_server
from approver.policy.hosts.assembly import Host, Hosts
from approver.policy.inquiry import Inquiry
from approver.sections.groups import NodeGroup, group_of

SILENT_SECONDS = 15 * 60
"""A Node that has not reported for this long has lost its DHCP lease, as far as a group is concerned."""

_CHECK_THE_NODE = "Check the kubelet's --node-ip and hostname against the node group."
_KEEP_IT_OUT = "Give the node a name and address of its own, outside those of the API server."


def serving_group(inquiry: Inquiry, hosts: Hosts, name: str, host: Host | None, found: list[Host]) -> NodeGroup | None:
    """Return the node's group, unless what is known of its host rules that out."""
    group = group_of(name, inquiry.settings.node_groups)
    if group is None or (found and (host is None or hosts.is_retired(host))):
        return None
    return None if inquiry.policy.require_machine and not (host and host.machines) else group


@dataclass(frozen=True)
class GroupCheck:
    inquiry: Inquiry
    hosts: Hosts
    group: NodeGroup
    name: str
    own: list[Host]
    """The node's host, if it has one."""

    def objections(self, sans: list[str]) -> list[Finding]:
        """Say why the group does not vouch for all of these."""
        inquiry, ips = self.inquiry, list(filter(is_ip, sans))
        # That nobody has an address can only be concluded from every source.
        inquiry.require_whole(inquiry.in_role(Role.INSTANCE))
        inquiry.require(inquiry.sources(Family.INFRASTRUCTURE, *([Family.EGRESS] if ips else [])))
        api_server.require_addresses(inquiry)
        if len(ips) > self.group.max_addresses:
            limit = f"The node group {self.group.name} vouches for {self.group.max_addresses} IPs (maxAddresses)"
            return [Finding(Reason.UNKNOWN_ADDRESS, f"{limit}, but there are {len(ips)}", _CHECK_THE_NODE)]
        found = (self._against_ip(san) if san in ips else self._against_name(san) for san in sans)
        return list(filter(None, found))

    def _conflict(self, san: str, owner: str, hint: str) -> Finding:
        message = f"{show(san)} should belong to {show(self.name)} alone, but belongs to {owner}"
        return Finding(Reason.ADDRESS_CONFLICT, message, hint)

    def _against_name(self, san: str) -> Finding | None:
        inquiry, name = self.inquiry, self.name
        if source := api_server.said_by(inquiry, san, name):
            return self._conflict(san, f"the API server, according to {source}", _KEEP_IT_OUT)
        if san != name and (is_ip(name) or san not in derived_names([name], inquiry.policy.domains)):
            message = f"{show(san)} is not the name of {name}, bare or under policy.domains"
            return Finding(Reason.UNKNOWN_ADDRESS, message, _CHECK_THE_NODE)
        others = [host.label for host in self.hosts.rivals(san, self.own, guests_yield=False)[0]]
        if san != name:
            alike = set(inquiry.facts.node_names.with_first_label(first_label(name)))
            alike.update(node.name for node in inquiry.read(keys.node_address(san), Node))
            others += [f"Node {other}" for other in sorted(alike - {name}) if inquiry.node(other)]
            keyed = (host for key in (keys.address, keys.provisional) for host in self.hosts.under(key(san)))
            others += [host.label for host in keyed if host not in self.own and not self.hosts.is_retired(host)]
        hint = "Give each computer a first label of its own, or delete the one that is left over."
        return self._conflict(san, listing(dict.fromkeys(others)), hint) if others else None

    def _against_ip(self, ip: str) -> Finding | None:
        inquiry, name, node = self.inquiry, self.name, self.inquiry.node(self.name)
        if not within(ip, self.group.networks):
            networks = listing(map(str, self.group.networks))
            message = f"{ip} is outside the networks of the node group {self.group.name} ({networks})"
            return Finding(Reason.UNKNOWN_ADDRESS, message, _CHECK_THE_NODE)
        if (source := api_server.said_by(inquiry, ip, name)) and not api_server.is_control_plane(inquiry, name):
            return self._conflict(ip, f"the API server, according to {source}", _KEEP_IT_OUT)
        if source := self._floats_by(ip):
            return self._conflict(ip, f"the nodes that {source} lets it move between", _CHECK_THE_NODE)
        rivals, _ = self.hosts.rivals(ip, self.own, guests_yield=False, has_let_go=self._has_let_go)
        if rivals:
            hint = hints.conflict(inquiry, self.hosts, rivals, name, ip, is_floating=False)
            return self._conflict(ip, listing(host.label for host in rivals), hint)
        if holders := list(islice(filter(self._holds, inquiry.read(keys.node_address(ip), Node)), 3)):
            hint = "If that Node is gone for good, delete it. Otherwise two nodes claim one IP: find out which has it."
            return self._conflict(ip, listing(f"Node {holder.name}" for holder in holders), hint)
        # Two nodes that ask for one IP see each other only if both must list it.
        if node and ip not in node.ips:
            message = f"The node group {self.group.name} vouches for IPs that Node {name} lists, and {ip} is not one"
            return Finding(Reason.UNKNOWN_ADDRESS, message, "Wait for the kubelet to update its Node, or to ask again.")
        return None

    def _floats_by(self, ip: str) -> str:
        """Name what makes an IP float. One that floats for this node never gets here, so it does so for others."""
        if within(ip, (entry.network for entry in self.inquiry.policy.floating_networks)):
            return "policy.floatingNetworks"
        found = (
            egress for key in (keys.egress_ip(ip), keys.EGRESS_RANGES) for egress in self.inquiry.read(key, Egress)
        )
        return min(
            (egress.label for egress in found if within(ip, (network for _, network in egress.grants))), default=""
        )

    def _is_silent(self, node: Node | None) -> bool:
        return bool(node and node.silent_since and self.inquiry.has_passed(node.silent_since + SILENT_SECONDS))

    def _holds(self, other: Node) -> bool:
        """A kubelet can call itself silent, so two such Nodes must still hold an IP against each other."""
        return other.name != self.name and (not self._is_silent(other) or self._is_silent(self.inquiry.node(self.name)))

    def _has_let_go(self, entry: Record, ip: str) -> bool:
        """Say whether an admitted entry's IP has been handed on, as DHCP does."""
        if entry.family is not Family.ADMITTED:
            return False
        if node := self.inquiry.node(entry.entry_name):
            return node.ready and ip not in node.ips
        return entry.join_until is not None and self.inquiry.has_passed(entry.join_until)
