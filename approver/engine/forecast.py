"""The serving request that a Node's kubelet will file next."""

from approver.model.inventory import Node
from approver.model.names import is_ip, normalise
from approver.model.request import NODE_GROUP, NODE_PREFIX, SERVING_SIGNER, Content, Request


def next_request(node: Node, now: float) -> Request:
    names, ips = [], []
    for kind, address in node.addresses:
        value = normalise(address)
        if is_ip(value) and kind in ("InternalIP", "ExternalIP", "Hostname"):
            ips.append(value)
        elif value and kind in ("InternalDNS", "ExternalDNS", "Hostname"):
            names.append(value)
    user = NODE_PREFIX + node.name
    return Request(
        name=node.name,
        uid="",
        created=node.created or now,
        signer=SERVING_SIGNER,
        username=user,
        groups=(NODE_GROUP,),
        usages=("digital signature", "server auth"),
        node=node.name,
        content=Content((("O", NODE_GROUP), ("CN", user)), tuple(dict.fromkeys(names)), tuple(dict.fromkeys(ips))),
        hypothetical=True,
    )
