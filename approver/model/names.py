"""Normalise and check host names and IPs. Both are kept as strings, and are only ever compared in normal form."""

import re
from collections.abc import Iterable
from fnmatch import fnmatchcase
from functools import lru_cache
from ipaddress import IPv4Address, IPv4Network, IPv6Address, IPv6Network, ip_address, ip_network
from string import ascii_lowercase, ascii_uppercase
from typing import NamedTuple

IP = IPv4Address | IPv6Address
Network = IPv4Network | IPv6Network

_MAX_NAME = 253
_DNS_NAME = re.compile(r"[a-z0-9_-]+(?:\.[a-z0-9_-]+)*")
_NODE_LABEL = re.compile(r"[a-z0-9](?:[a-z0-9-]*[a-z0-9])?")
_LOCALHOST_LABELS = frozenset({"localhost", "localhost4", "localhost6", "ip6-localhost", "ip6-loopback"})
# str.lower() would turn the Kelvin sign into a plain "k".
_LOWER = str.maketrans(ascii_uppercase, ascii_lowercase)


def normalise(value: str) -> str:
    """Return a name in lower case without one final dot, or an IP in its shortest spelling."""
    name = (value.lower() if value.isascii() else value.translate(_LOWER)).removesuffix(".")
    ip = parse_ip(name)
    return name if ip is None or ":" not in name else str(ip)


def parse_ip(value: str) -> IP | None:
    """Parse an IP, dropping its zone and unwrapping an IPv4-mapped one."""
    if len(value) > _MAX_NAME or not (":" in value or value[:1].isdigit()):
        return None
    return _parse_ip(value)


@lru_cache(maxsize=1024)
def _parse_ip(value: str) -> IP | None:
    try:
        ip = ip_address(value.partition("%")[0] if ":" in value else value)
    except ValueError:
        return None
    return (ip.ipv4_mapped or ip) if isinstance(ip, IPv6Address) else ip


def parse_network(value: str) -> Network:
    """Parse a CIDR or a single IP, unwrapping an IPv4-mapped range. Raises ValueError."""
    network = ip_network(value.strip(), strict=False)
    if isinstance(network, IPv6Network) and (mapped := network.network_address.ipv4_mapped):
        return IPv4Network((mapped, network.prefixlen - 96))
    return network


def is_ip(value: str) -> bool:
    return parse_ip(value) is not None


def within(value: str, networks: Iterable[Network]) -> bool:
    ip = parse_ip(value)
    return ip is not None and any(ip in network for network in networks)


def is_dns_name(name: str) -> bool:
    return len(name) <= _MAX_NAME and _DNS_NAME.fullmatch(name) is not None and not is_ip(name)


def is_node_name(name: str) -> bool:
    """Say whether the API server would take this, as written, as a Node's name."""
    return len(name) <= _MAX_NAME and all(_NODE_LABEL.fullmatch(label) for label in name.split("."))


def first_label(name: str) -> str:
    return name.partition(".")[0]


def derived_names(names: Iterable[str], domains: tuple[str, ...]) -> set[str]:
    """Return the first label of each name, bare and under each domain."""
    labels = {first_label(name) for name in names}
    return labels.union(f"{label}.{domain}" for label in labels for domain in domains)


def is_localhost(value: str) -> bool:
    ip = parse_ip(value)
    if ip is not None:
        return ip.is_loopback or ip.is_unspecified
    return first_label(value) in _LOCALHOST_LABELS or value.endswith(".localhost")


def is_service_name(name: str) -> bool:
    """Say whether a name is the API Service's, or that of any Service in the cluster's DNS."""
    return (
        name in ("kubernetes", "kubernetes.default")
        or name.startswith("kubernetes.default.svc")
        or name.endswith((".svc", ".svc.cluster.local"))
    )


def without_prefix_length(value: str) -> str:
    """Read 198.51.100.20/26, as inventories write an interface's address, as that one IP."""
    address, _, length = value.partition("/")
    if length.isascii() and length.isdecimal() and len(length) <= 3 and is_ip(address):
        return address if int(length) <= (128 if ":" in address else 32) else value
    return value


def usable(values: Iterable[str]) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """Sort a source's values into names and IPs, without empty, unparsable, localhost and link-local ones."""
    names, ips = set(), set()
    for raw in values:
        value = normalise(without_prefix_length(raw))
        if is_localhost(value):
            continue
        if (ip := parse_ip(value)) is not None:
            if not ip.is_link_local:
                ips.add(value)
        elif is_dns_name(value):
            names.add(value)
    return tuple(sorted(names)), tuple(sorted(ips))


def matches(name: str, globs: Iterable[str]) -> bool:
    return any(fnmatchcase(name, glob) for glob in globs)


class NameFilter(NamedTuple):
    globs: tuple[str, ...]
    except_globs: tuple[str, ...] = ()

    def accepts(self, name: str) -> bool:
        return matches(name, self.globs) and not matches(name, self.except_globs)
