"""Find the networks in which the next node's IPs will lie."""

from collections import Counter
from collections.abc import Iterable, Sequence
from ipaddress import ip_network

from approver.model.inventory import Node
from approver.model.names import IP, Network, parse_ip, usable

TAILNET = (ip_network("100.64.0.0/10"), ip_network("fd7a:115c:a1e0::/48"))


def least_support(nodes: Sequence[Node]) -> int:
    """Return how many Nodes must agree on something. A kubelet writes its own Node, so where it can be, that is two."""
    return 2 if len(nodes) >= 3 else 1


def ips_of(node: Node) -> list[IP]:
    return list(filter(None, map(parse_ip, usable(node.ips)[1])))


def spelled(networks: Iterable[Network]) -> list[str]:
    return list(map(str, sorted(set(networks), key=lambda network: (network.version, int(network.network_address)))))


def _around(ip: IP) -> Network:
    """Return the network to propose for an IP.

    A public IPv4 address gets none wider, as its neighbours are strangers.
    """
    length = 64 if ip.version == 6 else 32 if ip.is_global else 24
    return next((network for network in TAILNET if ip in network), ip_network((ip, length), strict=False))


class Networks:
    def __init__(self, nodes: Sequence[Node]) -> None:
        counts = Counter(network for node in nodes for network in set(map(_around, ips_of(node))))
        # A provider may put strangers in one global /64, and a node may have one to itself.
        most = max(2, len(nodes) // 2 + 1)
        self._shared = {n for n, count in counts.items() if count >= (most if n.is_global else least_support(nodes))}

    def shared_by(self, nodes: Iterable[Node]) -> list[Network]:
        """Return those of these nodes' networks that enough of the cluster's Nodes are in."""
        return [network for node in nodes for network in map(_around, ips_of(node)) if network in self._shared]

    def lone_ips(self, node: Node) -> list[IP]:
        return [ip for ip in ips_of(node) if _around(ip) not in self._shared]
