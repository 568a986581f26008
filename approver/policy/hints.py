"""Hints that depend on what else is known. They explain, and never change a verdict."""

from approver.model import keys
from approver.model.inventory import PRODUCTS, Instance, Record, Role
from approver.model.names import first_label, is_ip
from approver.model.text import listing
from approver.policy.hosts import Host, networks_setting
from approver.policy.inquiry import Inquiry

RECOVER = "If its certificate expired while it was down, preview with `csr-approver audit --recover`."
_SUSPECTS = 5


def localhost(inquiry: Inquiry, name: str) -> str:
    inquiry.polls.update(source.name for source in inquiry.in_role(Role.INSTANCE) if source.reports_hostnames)
    return f"Give the host a real hostname and address, then restart its kubelet.{_suspects(inquiry, name)}"


def no_host(inquiry: Inquiry, name: str) -> str:
    node = inquiry.node(name)
    cloud = _missing_cloud(inquiry, node.instance if node else None, "confirm a node that has no Machine")
    return f"If the node is yours, add it to `hosts` or configure its source.{cloud}{_suspects(inquiry, name)}"


def _suspects(inquiry: Inquiry, name: str) -> str:
    guests = sorted(record.label for record in inquiry.read(keys.guest(first_label(name)), Record))
    machines = inquiry.facts.unjoined()
    text = f" The guest of {listing(guests, _SUSPECTS)} reports this hostname." if guests else ""
    if machines:
        more = f" and {len(machines) - _SUSPECTS} more" if len(machines) > _SUSPECTS else ""
        text += f" Without a Node yet: {listing(machine.label for machine in machines[:_SUSPECTS])}{more}."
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
    return f"If the host is just slow to boot, raise policy.joinWindow, or its joinUntil.{cloud}"


def unknown_address(inquiry: Inquiry, host: Host, san: str) -> str:
    if not is_ip(san):
        if any(first_label(name) == first_label(san) for name in host.names) and "." in san:
            return f"If {san.partition('.')[2][:100]!a} is your domain, add it to policy.domains."
        return "If the name is this host's, add a `hosts` entry with the host's known name and this address."
    if guest := host.uncounted(san):
        return f"If the range is your nodes', add it to {networks_setting(inquiry, guest)}."
    return (
        "If this is an egress or virtual IP, add its range to policy.floatingNetworks. Never let an API server's "
        "virtual IP float for all nodes: whoever gets it can pose as the API server."
    ) + _missing_cloud(inquiry, host.instance, "vouch for addresses that the Machine leaves out")
