"""The requests that a kubelet will file next."""

from collections.abc import Iterable
from dataclasses import replace

from approver.model.inventory import Node
from approver.model.names import is_ip, normalise
from approver.model.request import (
    BOOTSTRAP_GROUP,
    CLEAN_UP_SECONDS,
    CLIENT_SIGNER,
    NODE_GROUP,
    NODE_PREFIX,
    SERVING_SIGNER,
    Content,
    Request,
)
from approver.policy.inquiry import Inquiry

_TYPES = {True: ("InternalIP", "ExternalIP", "Hostname"), False: ("InternalDNS", "ExternalDNS", "Hostname")}
"""The address types that give a SAN, for IPs and for names."""


def next_sans(node: Node) -> list[str]:
    values = ((kind, normalise(address)) for kind, address in node.addresses)
    return list(dict.fromkeys(value for kind, value in values if value and kind in _TYPES[is_ip(value)]))


def is_given_up(inquiry: Inquiry, request: Request) -> bool:
    """Say whether a kubelet no longer needs a serving request, as its Node has gone back to other addresses.

    It leaves such a request pending only if it has a certificate for those. Otherwise it files a new one at once.
    """
    node = inquiry.node(request.node or "")
    if not (node and request.content and request.signer == SERVING_SIGNER):
        return False
    may_have_one = inquiry.facts.was_served(node.name) or node.created < inquiry.server_now - CLEAN_UP_SECONDS
    return may_have_one and bool(node.ips) and not set(request.content.sans) <= set(next_sans(node))


def is_left_over(inquiry: Inquiry, request: Request) -> bool:
    """Say whether a join is from before its node got in by another request."""
    node = inquiry.node(request.node or "")
    return bool(request.is_join and node and node.ready and request.created < node.created)


def next_request(node: Node, now: float) -> Request:
    return request_for(node.name, next_sans(node), node.created or now)


def request_for(node: str, sans: Iterable[str], created: float) -> Request:
    sans, user = list(dict.fromkeys(sans)), NODE_PREFIX + node
    names, ips = tuple(san for san in sans if not is_ip(san)), tuple(filter(is_ip, sans))
    return Request(
        name=node,
        uid="",
        created=created,
        signer=SERVING_SIGNER,
        username=user,
        groups=(NODE_GROUP,),
        usages=("digital signature", "server auth"),
        node=node,
        content=Content((("O", NODE_GROUP), ("CN", user)), names, ips),
        hypothetical=True,
    )


def first_request(node: str, created: float) -> Request:
    """Return the first request of a node whose credential names no node or host."""
    return replace(
        request_for(node, (), created),
        signer=CLIENT_SIGNER,
        username="a shared token",
        groups=(BOOTSTRAP_GROUP,),
        usages=("digital signature", "client auth"),
    )
