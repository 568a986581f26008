"""The cluster's own Nodes."""

from sys import intern

from approver.kube.fields import Json, dig, entries, is_true, moment, number, text
from approver.kube.resources import NODES
from approver.model.inventory import MAX_ADDRESSES, Family, Node
from approver.model.sources import Source
from approver.sources.interface import Feed, paths

ROLE_LABELS = tuple(f"node-role.kubernetes.io/{role}" for role in ("control-plane", "master", "controlplane"))


def _is_control_plane(obj: Json) -> bool:
    labels = dig(obj, "metadata", "labels")
    return isinstance(labels, dict) and not labels.keys().isdisjoint(ROLE_LABELS)


def read_node(obj: Json) -> Node:
    status = obj.get("status")
    ready = next((condition for condition in entries(status, "conditions") if text(condition, "type") == "Ready"), None)
    return Node(
        name=text(obj, "metadata", "name"),
        provider_id=text(obj, "spec", "providerID")[:1000],
        ready=is_true(ready, "status"),
        addresses=tuple(
            (intern(text(entry, "type")[:20]), text(entry, "address")[:300])
            for entry in entries(status, "addresses")[:MAX_ADDRESSES]
        ),
        kubelet_port=number(status, "daemonEndpoints", "kubeletEndpoint", "Port") or 0,
        created=moment(obj, "metadata", "creationTimestamp") or 0,
        heartbeat=moment(ready, "lastHeartbeatTime"),
        is_control_plane=_is_control_plane(obj),
        says_not_ready=ready is not None and not is_true(ready, "status") and text(ready, "status") != "Unknown",
        silent_since=moment(ready, "lastTransitionTime") if text(ready, "status") == "Unknown" else None,
    )


def _warning(obj: Json) -> str:
    too_many = len(entries(obj, "status", "addresses")) > MAX_ADDRESSES
    return f"lists over {MAX_ADDRESSES:,} addresses, and the rest are left out" if too_many else ""


FEED = Feed(
    Source(Family.NODES.value, Family.NODES, "Nodes"),
    NODES,
    read_node,
    fields=paths(
        "spec.providerID",
        "status.addresses",
        "status.daemonEndpoints",
        *(f"status.conditions.{key}" for key in ("type", "status", "lastHeartbeatTime", "lastTransitionTime")),
    )
    + tuple(("metadata", "labels", label) for label in ROLE_LABELS),
    # Whatever its kubelet wrote into it, a Node holds its name against bootstrap requests.
    set_aside=lambda obj: Node(text(obj, "metadata", "name"), ready=True),
    warning=_warning,
)
