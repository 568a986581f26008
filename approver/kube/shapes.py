"""Tell what an object is that has lost its kind or API group, as in some support archives."""

from approver.kube.fields import Json, dig, text
from approver.kube.resources import CSRS, NODE_LEASES
from approver.model.inventory import Family

_GROUPS = {CSRS.kind: CSRS.group, NODE_LEASES.kind: NODE_LEASES.group, "EndpointSlice": "discovery.k8s.io"}


def kind_by_shape(item: Json) -> str:
    """Return nothing if it is none that we read."""
    if dig(item, "spec", "request"):
        return CSRS.kind
    if dig(item, "spec", "holderIdentity"):
        return NODE_LEASES.kind
    if dig(item, "spec", "clusterIP"):
        return "Service"
    if isinstance(dig(item, "status"), dict) and item["status"].keys() & {"addresses", "nodeInfo", "phase", "nodeRef"}:
        if not text(item, "metadata", "namespace"):
            return "Node"
        if not dig(item, "spec", "containers"):
            return "Machine"
    return ""


def group_of(obj: Json) -> str:
    kind, group = text(obj, "kind"), text(obj, "apiVersion").rpartition("/")[0]
    if group or kind != "Machine":
        return group or _GROUPS.get(kind, "")
    return Family.CLUSTER_API if text(obj, "spec", "clusterName") else Family.OPENSHIFT
