"""policy.unreachableNetworks: the IPs for which we take the Node's word, as no handshake can reach them."""

from collections.abc import Collection, Sequence
from ipaddress import ip_network

from approver.model.inventory import Node
from approver.model.names import within
from approver.sections.rules import Policy
from approver.sections.values import PUBLIC

_MOST_IPS = 4
_PRIVATE = tuple(map(ip_network, ("10.0.0.0/8", "172.16.0.0/12", "192.168.0.0/16", "100.64.0.0/10", "fc00::/7")))


def is_public(node: Node, ip: str) -> bool:
    return node.lists(ip, "ExternalIP") and not within(ip, _PRIVATE)


def is_unreachable(policy: Policy, node: Node, ip: str) -> bool:
    entries = policy.unreachable_networks
    return within(ip, (one for one in entries if not isinstance(one, str))) or (
        PUBLIC in entries and is_public(node, ip)
    )


def taken_on_its_word(policy: Policy, node: Node, ips: Sequence[str], carried: Collection[str]) -> list[str]:
    """Return those of a request's IPs that need no handshake.

    The IPs that its certificate has already count first. Otherwise a node could gain more with every renewal.
    """
    networks = [entry for entry in policy.unreachable_networks if not isinstance(entry, str)]
    taken, public_families = [], set()
    for ip in sorted(ips, key=lambda ip: ip not in carried) if policy.unreachable_networks else ():
        if within(ip, networks):
            taken.append(ip)
        elif is_unreachable(policy, node, ip) and (":" in ip) not in public_families:
            taken.append(ip)
            public_families.add(":" in ip)
    return taken[:_MOST_IPS]
