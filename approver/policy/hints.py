"""Hints that depend on what else is known. They say what to check: only a fix ever advises trusting more."""

from approver.model import keys
from approver.model.inventory import PRODUCTS, Instance, Record, Role
from approver.model.names import first_label, is_ip
from approver.model.text import listing, show
from approver.policy.hosts import Host
from approver.policy.inquiry import Inquiry

RECOVER = "If its certificate expired while it was down, preview with `csr-approver audit --recover`."
_SUSPECTS = 5


def localhost(inquiry: Inquiry, name: str) -> str:
    inquiry.polls.update(source.name for source in inquiry.in_role(Role.INSTANCE) if source.reports_hostnames)
    return f"Give the host a real hostname and address, then restart its kubelet.{_suspects(inquiry, name)}"


def no_host(inquiry: Inquiry, name: str) -> str:
    node = inquiry.node(name)
    cloud = _missing_cloud(inquiry, node.instance if node else None, "confirm a node that has no Machine")
    return f"Check the node's name, and that its source is in the settings.{cloud}{_suspects(inquiry, name)}"


def out_of_service(inquiry: Inquiry, name: str) -> str:
    """Return a clause for a message, on the records that would vouch for a name if they were in service."""
    records = inquiry.read(keys.out_of_service(name), Record)
    return f"; {listing(record.label for record in records)} has that name, but is not in service" if records else ""


def _suspects(inquiry: Inquiry, name: str) -> str:
    guests = sorted(record.label for record in inquiry.read(keys.guest(first_label(name)), Record))
    machines = inquiry.facts.unjoined()
    text = f" The guest of {listing(guests, _SUSPECTS)} reports this hostname." if guests else ""
    if machines:
        more = f" and {len(machines) - _SUSPECTS} more" if len(machines) > _SUSPECTS else ""
        text += (
            f" It may be one of the Machines that have no Node: {listing(m.label for m in machines[:_SUSPECTS])}{more}."
        )
    return text


def _missing_cloud(inquiry: Inquiry, instance: Instance | None, purpose: str) -> str:
    if instance is None or instance.cloud is None or inquiry.sources(instance.cloud):
        return ""
    return f" Only a cloud source can {purpose}: configure {PRODUCTS[instance.cloud]} under `{instance.cloud}`."


def linked(inquiry: Inquiry, host: Host, link: str, name: str) -> str:
    if link == name:
        return f"This node has joined before. {RECOVER}"
    cloud = _missing_cloud(inquiry, host.instance, "show that the Machine has a new instance")
    return f"If the linked Node is gone for good, replace the Machine.{cloud}"


def join_window(inquiry: Inquiry, host: Host) -> str:
    cloud = _missing_cloud(inquiry, host.instance, "show that the instance started later")
    return f"Check that this host is really being installed now.{cloud}"


def unknown_address(inquiry: Inquiry, host: Host, san: str) -> str:
    cloud = _missing_cloud(inquiry, host.instance, "vouch for addresses that the Machine leaves out") * is_ip(san)
    return f"Find out why the kubelet lists {show(san)} among its Node's addresses.{cloud}"
