"""The cluster's own Nodes."""

from approver.kube.fields import Json, entries, is_true, moment, number, text
from approver.kube.resources import NODES
from approver.model.inventory import Family, Node
from approver.model.sources import Source
from approver.sources.interface import Feed, paths


def read_node(obj: Json) -> Node:
    status = obj.get("status")
    ready = next((condition for condition in entries(status, "conditions") if text(condition, "type") == "Ready"), None)
    return Node(
        name=text(obj, "metadata", "name"),
        provider_id=text(obj, "spec", "providerID"),
        ready=is_true(ready, "status"),
        addresses=tuple((text(entry, "type"), text(entry, "address")) for entry in entries(status, "addresses")),
        kubelet_port=number(status, "daemonEndpoints", "kubeletEndpoint", "Port") or 0,
        created=moment(obj, "metadata", "creationTimestamp") or 0,
        heartbeat=moment(ready, "lastHeartbeatTime"),
    )


FEED = Feed(
    Source(Family.NODES.value, Family.NODES, "Nodes"),
    NODES,
    read_node,
    fields=paths(
        "spec.providerID",
        "status.addresses",
        "status.daemonEndpoints",
        *(f"status.conditions.{key}" for key in ("type", "status", "lastHeartbeatTime")),
    ),
    # Whatever its kubelet wrote into it, a Node holds its name against bootstrap requests.
    set_aside=lambda obj: Node(text(obj, "metadata", "name"), ready=True),
)
