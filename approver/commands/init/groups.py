"""Propose narrow node groups for the Nodes whose addresses no inventory knows."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from ipaddress import ip_network

from approver.commands.init.draft import Draft
from approver.commands.survey import Survey
from approver.kube.fields import Json
from approver.model.inventory import Node
from approver.model.names import first_label, is_ip, is_localhost, is_node_name, parse_ip, usable
from approver.model.text import listing, show
from approver.policy.hosts.assembly import Hosts
from approver.sections.groups import NodeGroup

_NUMBERED = re.compile(r"(?P<stem>.*[a-z-])[0-9]+")
_USUAL_ADDRESSES: int = NodeGroup.model_fields["max_addresses"].default


def nodes_without_addresses(survey: Survey) -> list[Node]:
    """Return the Nodes that have no host, or one that lists no IP."""
    hosts = Hosts(survey.inquiry())
    nodes = (node for node in survey.index.nodes() if is_node_name(node.name) and not is_localhost(node.name))
    return [node for node in nodes if not any(host.ips for host in hosts.candidates(node.name))]


def propose_groups(draft: Draft, nodes: Sequence[Node]) -> None:
    shared = Counter((glob, node.is_control_plane) for node in nodes for glob in _prefix_globs(node.name))
    members: dict[str, list[Node]] = defaultdict(list)
    for node in sorted(nodes, key=lambda node: node.name):
        siblings = (glob for glob in _prefix_globs(node.name) if shared[glob, node.is_control_plane] > 1)
        members[_numbered_glob(node.name) or next(siblings, node.name)].append(node)
    # A node is in the first group that matches, so the narrowest globs go first.
    groups: list[Json] = []
    for glob in sorted(members, key=lambda glob: ("*" in glob, -len(glob), glob)):
        groups.append(_group(glob, members[glob], taken={group["name"] for group in groups}))
    if groups:
        comment = (
            "No inventory knows these nodes' addresses. Their kubelets wrote the names and IPs from which the groups "
            "are made, so check them. The groups admit no new node until you set `join` (docs/node-groups.md)."
        )
        draft.add("nodeGroups", groups, comment)
    if domains := sorted({domain for node in nodes for domain in _domains(node)}):
        draft.add("policy", {"domains": domains}, "The Nodes also list their names under these domains. Check them.")


def networks_of(nodes: Iterable[Node]) -> list[str]:
    """Take the /24 or /64 around a private IP. A public IP's neighbours are strangers, so it stands alone."""
    ips = filter(None, (parse_ip(ip) for node in nodes for ip in usable(node.ips)[1]))
    lengths = ((ip, ip.max_prefixlen if ip.is_global else {4: 24, 6: 64}[ip.version]) for ip in ips)
    networks = {ip_network((ip, length), strict=False) for ip, length in lengths}
    return list(map(str, sorted(networks, key=lambda network: (network.version, int(network.network_address)))))


def reserve_virtual_ips(draft: Draft, servers: Iterable[str], nodes: Sequence[Node]) -> None:
    """An IP that a Node lists is left alone: reserving it would deny that Node's requests."""
    names, ips = usable(servers)
    if virtual := sorted(set(ips).difference(*(node.ips for node in nodes))):
        draft.add("policy", {"reservedNetworks": virtual}, "The API server's virtual IP, which no node may have.")
    if names and "nodeGroups" in draft.settings:
        comment = (
            f"The API server's name is {listing(map(show, names))}. `csr-approver doctor` says which IPs to reserve."
        )
        draft.suggest(comment, {})


def _numbered_glob(name: str) -> str:
    label, dot, domain = name.partition(".")
    if is_ip(name) or not (match := _NUMBERED.fullmatch(label)):
        return ""
    return match["stem"] + ("*" if match["stem"].endswith("-") else "[0-9]*") + dot + domain


def _prefix_globs(name: str) -> Iterator[str]:
    """Yield a glob for the start of the name up to each dash, narrowest first."""
    label, dot, domain = name.partition(".")
    while label := label.rpartition("-")[0]:
        yield f"{label}-*{dot}{domain}"


def _group(glob: str, nodes: list[Node], taken: set[str]) -> Json:
    stem = re.split(r"[.*\[]", glob)[0][:50].strip("-")
    name = next(name for name in (stem, *(f"{stem}-{n}" for n in range(2, len(taken) + 3))) if name not in taken)
    group: Json = {"name": name, "nodes": [glob], "networks": networks_of(nodes)}
    most = max(len(node.ips) for node in nodes)
    return group | ({"maxAddresses": most} if most > _USUAL_ADDRESSES else {})


def _domains(node: Node) -> Iterator[str]:
    for name in usable(address for _, address in node.addresses)[0]:
        if name != node.name and "." in name and first_label(name) == first_label(node.name) and is_node_name(name):
            yield name.partition(".")[2]
