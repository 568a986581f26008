"""Addresses that OpenShift's network plugins move between nodes."""

from collections.abc import Iterable
from contextlib import suppress

from approver.kube.fields import Json, entries, text, texts
from approver.kube.resources import Resource
from approver.model.inventory import Egress, Family
from approver.model.names import normalise, parse_network
from approver.model.sources import Source
from approver.model.text import show
from approver.sources.interface import Feed, paths


def _egress(kind: str, obj: Json, pairs: Iterable[tuple[str, str]]) -> Egress:
    grants = []
    for node, value in pairs:
        with suppress(ValueError):
            grants.append((normalise(node), parse_network(value)))
    return Egress(f"{kind} {show(text(obj, 'metadata', 'name'))}", tuple(grants))


def _read_egress_ip(obj: Json) -> Egress:
    assigned = ((text(item, "node"), text(item, "egressIP")) for item in entries(obj, "status", "items"))
    return _egress("EgressIP", obj, assigned)


def _read_host_subnet(obj: Json) -> Egress:
    node = text(obj, "metadata", "name")
    return _egress("HostSubnet", obj, ((node, value) for value in texts(obj, "egressIPs") + texts(obj, "egressCIDRs")))


FEEDS = (
    Feed(
        Source("egressips", Family.EGRESS, "EgressIPs"),
        Resource("k8s.ovn.org", "", "egressips", "EgressIP", custom=True),
        _read_egress_ip,
        fields=paths("status.items"),
    ),
    Feed(
        Source("hostsubnets", Family.EGRESS, "HostSubnets"),
        Resource("network.openshift.io", "", "hostsubnets", "HostSubnet", custom=True),
        _read_host_subnet,
        fields=paths("egressIPs", "egressCIDRs"),
    ),
)
