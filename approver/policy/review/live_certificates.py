"""Judge a certificate that has been issued. It cannot be revoked, so all that we can do is say what is wrong."""

from collections.abc import Iterable, Iterator

from approver.model import keys
from approver.model.certificates import Assessment, NotServed, Served, Status, Trust
from approver.model.inventory import Node
from approver.model.names import is_ip, is_localhost
from approver.model.request import NODE_PREFIX, Content
from approver.model.text import listing, show
from approver.model.times import format_time
from approver.policy.hosts.assembly import Hosts
from approver.policy.inquiry import Inquiry
from approver.policy.review.forecast import next_sans
from approver.policy.rules.group_serving import SILENT_SECONDS
from approver.policy.rules.serving import owned_sans

RENEWED_BY = 0.9
"""A kubelet renews between 70% and 90% of a certificate's life."""


def assess(inquiry: Inquiry, node: Node, served: Served | NotServed) -> Assessment:
    if isinstance(served, NotServed):
        return Assessment(node.name, Status.UNREACHABLE, served.cause, served)
    fine = Status.VALID, f"It is signed by the CA, and valid until {format_time(served.not_after)}"
    return Assessment(node.name, *next(_faults(inquiry, node, served), fine), served)


def _faults(inquiry: Inquiry, node: Node, served: Served) -> Iterator[tuple[Status, str]]:
    now, end = inquiry.server_now, format_time(served.not_after)
    if served.trust is Trust.OWN_ROOT:
        yield Status.SELF_SIGNED, "It is signed by a root that the kubelet itself presents"
    if served.trust is Trust.UNTRUSTED:
        yield Status.UNTRUSTED, f"It does not verify against the CA ({served.why_untrusted})"
    if served.common_name != NODE_PREFIX + node.name:
        yield Status.WRONG_NODE, f"It is for {show(served.common_name)}, not for {show(NODE_PREFIX + node.name)}"
    if foreign := foreign_addresses(inquiry, node.name, served.sans):
        yield Status.FOREIGN_ADDRESS, f"It is valid until {end} for {foreign}"
    if now > served.not_after:
        yield Status.EXPIRED, f"It expired at {end}"
    if now < served.not_before:
        yield Status.EXPIRED, f"It is not valid before {format_time(served.not_before)}"
    if missing := [san for san in next_sans(node) if san not in served.sans]:
        yield Status.MISSING_ADDRESS, f"It lacks {listing(map(show, missing))}, which the Node has"
    if now > served.not_before + RENEWED_BY * (served.not_after - served.not_before):
        yield Status.EXPIRING, f"It expires at {end}, and the kubelet should have renewed it by now"


def foreign_addresses(inquiry: Inquiry, name: str, sans: Iterable[str]) -> str:
    """Name the SANs of a node's certificate that are now another host's or Node's, each with its owner."""
    hosts, values = Hosts(inquiry), [san for san in dict.fromkeys(sans) if san != name and not is_localhost(san)]
    own = hosts.candidates(name)
    content = Content((), tuple(value for value in values if not is_ip(value)), tuple(filter(is_ip, values)))
    found = []
    for san in owned_sans(inquiry, content, name):
        # Another kubelet can write anything into its Node, which must not make a good certificate look bad.
        if any(host.has_firmly(san) or hosts.derives(host, san) for host in own if not hosts.is_retired(host)):
            continue
        listers = (node for node in inquiry.read(keys.node_address(san), Node) if _is_live(inquiry, node))
        owners = [f"Node {node.name}" for node in (*inquiry.read(keys.node(san), Node), *listers) if node.name != name]
        if owners := owners or [host.label for host in hosts.rivals(san, own, guests_yield=False)[0]]:
            found.append(f"{show(san)}, which now belongs to {owners[0]}")
    return listing(found, limit=3) if found else ""


def _is_live(inquiry: Inquiry, node: Node) -> bool:
    return not (node.silent_since and inquiry.has_passed(node.silent_since + SILENT_SECONDS))
