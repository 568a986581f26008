"""The cluster's own Nodes, and the address of its API Service."""

from approver.kube.connection import Connection
from approver.kube.fields import Json, entries, is_true, moment, number, text, texts
from approver.kube.resources import NODE_LEASES, NODES, Resource
from approver.model.evidence import NodeRead, NodeStatus
from approver.model.inventory import ApiService, Family, Node
from approver.model.names import usable
from approver.model.sources import Source
from approver.sources.feed import Feed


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


def fetch_node(connection: Connection, question: NodeRead) -> NodeStatus:
    """Read past the watch, which may lag."""
    node = connection.find(NODES.path(question.node))
    lease = connection.find(NODE_LEASES.path(question.node)) if question.with_lease else None
    return NodeStatus(read_node(node) if node else None, moment(lease, "spec", "renewTime"))


def _read_service(obj: Json) -> ApiService:
    _, ips = usable([text(obj, "spec", "clusterIP"), *texts(obj, "spec", "clusterIPs")])
    return ApiService(ips)


NODE_FEED = Feed(Source(Family.NODES.value, Family.NODES, "Nodes"), NODES, read_node)
SERVICE_FEED = Feed(
    Source(Family.SERVICE.value, Family.SERVICE, "the Service default/kubernetes"),
    Resource("", "v1", "services", "Service", namespace="default", name="kubernetes"),
    _read_service,
)
