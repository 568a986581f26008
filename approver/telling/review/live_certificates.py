"""Judge a serving certificate. Nothing can take one back, so all that we can do is say what is wrong."""

from collections.abc import Iterator

from approver.model.certificates import Assessment, NotServed, Served, Status, Trust
from approver.model.inventory import Node
from approver.model.request import NODE_PREFIX
from approver.model.text import listing, show
from approver.model.times import format_time
from approver.policy.inquiry import Inquiry
from approver.telling.forecast import next_sans
from approver.telling.review.settled import describe, sans_of_others

RENEWED_BY = 0.9
"""A kubelet renews between 70% and 90% of a certificate's life."""


def is_named_for(node: Node, common_name: str) -> bool:
    """k3s and RKE2 sign a kubelet's certificate themselves, under the bare name."""
    return common_name in (NODE_PREFIX + node.name, node.name)


def renewal_due(served: Served) -> float:
    return served.not_before + RENEWED_BY * (served.not_after - served.not_before)


def assess(inquiry: Inquiry, node: Node, served: Served | NotServed) -> Assessment:
    if isinstance(served, NotServed):
        # The address of a Node that is not Ready may be a new kubelet's by now.
        status = Status.NO_CERTIFICATE if served.has_none and node.ready else Status.UNREACHABLE
        return Assessment(node.name, status, served.cause, served)
    # A self-signed certificate's common name is NAME@TIME.
    if not node.ready and served.common_name.removeprefix(NODE_PREFIX).partition("@")[0] != node.name:
        cause = f"The Node is not Ready, and its address answers as {show(served.common_name)}"
        return Assessment(node.name, Status.UNREACHABLE, cause, NotServed(cause, could_connect=True))
    fine = Status.VALID, f"It is signed by the CA, and valid until {format_time(served.not_after)}"
    return Assessment(node.name, *next(_faults(inquiry, node, served), fine), served)


def _faults(inquiry: Inquiry, node: Node, served: Served) -> Iterator[tuple[Status, str]]:
    now, end = inquiry.server_now, format_time(served.not_after)
    if served.trust is Trust.OWN_ROOT:
        yield Status.SELF_SIGNED, "It is signed by a root that the kubelet itself presents"
    if served.trust is Trust.UNTRUSTED:
        yield Status.UNTRUSTED, f"It does not verify against the CA ({served.why_untrusted})"
    if not is_named_for(node, served.common_name):
        yield Status.WRONG_NODE, f"It is for {show(served.common_name)}, not for {show(NODE_PREFIX + node.name)}"
    if taken := sans_of_others(inquiry, node.name, served.sans):
        yield Status.FOREIGN_ADDRESS, f"It is valid until {end} for {describe(taken)}"
    if now > served.not_after:
        yield Status.EXPIRED, f"It expired at {end}"
    if now < served.not_before:
        yield Status.EXPIRED, f"It is not valid before {format_time(served.not_before)}"
    if missing := [san for san in next_sans(node) if san not in served.sans]:
        yield Status.MISSING_ADDRESS, f"It lacks {listing(map(show, missing))}, which the Node has"
    if now > renewal_due(served):
        yield Status.EXPIRING, f"It expires at {end}, and the kubelet should have renewed it by now"
