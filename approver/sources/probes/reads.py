"""Read a Node and its Lease past the watch, which may lag."""

from approver.kube.client import Client
from approver.kube.fields import moment
from approver.kube.resources import NODE_LEASES, NODES
from approver.model.evidence import NodeRead, NodeStatus
from approver.sources.cluster.nodes import read_node

TIMEOUT = 10


async def fetch_node(client: Client, question: NodeRead) -> NodeStatus:
    node = await client.find(NODES.path(question.node), TIMEOUT)
    lease = await client.find(NODE_LEASES.path(question.node), TIMEOUT) if question.with_lease else None
    return NodeStatus(read_node(node) if node else None, moment(lease, "spec", "renewTime"))
