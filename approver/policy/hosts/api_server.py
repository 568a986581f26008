"""Which names and IPs are the API server's. A certificate for one would let its holder pose as the API server."""

from approver.model import keys
from approver.model.inventory import ApiServerAddresses, Family, Node
from approver.policy.inquiry import Inquiry
from approver.policy.rules.screening import is_service_name


def require_addresses(inquiry: Inquiry) -> None:
    """Hold the request back unless every object that can give such an address has been read."""
    inquiry.require(inquiry.sources(Family.API_SERVER))
    for listed in inquiry.read(keys.API_SERVER, ApiServerAddresses):
        if listed.fault:
            message = f"Cannot tell the API server's address from {listed.label}: {listed.fault}"
            inquiry.unavailable(message, "Correct that object.")


def said_by(inquiry: Inquiry, value: str, asker: str) -> str:
    """Name what says that a value is the API server's, if anything but the asker's own Node does."""
    if is_service_name(value):
        return "the Service default/kubernetes"
    labels = [
        addresses.label for addresses in inquiry.read(keys.API_SERVER, ApiServerAddresses) if value in addresses.values
    ]
    listers = inquiry.read(keys.node_address(value), Node)
    labels += [f"the control-plane Node {n.name}" for n in listers if n.is_control_plane and n.name != asker]
    return min(labels, default="")


def is_control_plane(inquiry: Inquiry, name: str) -> bool:
    node = inquiry.node(name)
    return node is not None and node.is_control_plane
