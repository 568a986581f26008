"""Hints that depend on the state of the cluster. They only say what to check; advice to trust a host is in `fixes`."""

import json
from collections.abc import Iterable

from approver.model import keys
from approver.model.inventory import HOST_ROLES, PRODUCTS, Family, Instance, Node, Record, Revocation, Role
from approver.model.names import first_label, is_ip
from approver.model.sources import Source
from approver.model.text import cluster_flag, listing, printable, shell_word, show
from approver.model.times import format_duration
from approver.policy.hosts.assembly import Host, Hosts
from approver.policy.hosts.owners import SILENT_SECONDS, Claim, Owner, Owners
from approver.policy.inquiry import Inquiry
from approver.sections.groups import group_of

RECOVER = (
    "If its certificate expired while it was down, preview with `csr-approver audit --recover`, and then run "
    "`csr-approver run --once --recover`."
)
_SUSPECTS = 5


def localhost(inquiry: Inquiry, name: str) -> str:
    inquiry.polls.update(source.name for source in inquiry.in_role(Role.INSTANCE) if source.reports_hostnames)
    return f"Give the host a real hostname and address, then restart its kubelet.{_suspects(inquiry, name)}"


def no_host(inquiry: Inquiry, name: str) -> tuple[str, str]:
    """Return the message too."""
    node, scopes = (
        inquiry.node(name),
        [source.scope for source in inquiry.in_role(*HOST_ROLES) if _is_meant(inquiry, source)],
    )
    searched = f"searched: {listing(scopes)}" if scopes else "the settings have no source of hosts"
    message = f"No host is named {name} or linked to it ({searched})"
    if (group := group_of(name, inquiry.settings.node_groups)) and group.join == "never":
        message = f"{name} is in {group.label}, whose `join` is `never`. {message}"
    elif inquiry.settings.node_groups and not group:
        message = f"{name} is in no node group. {message}"
    if records := inquiry.read(keys.out_of_service(name), Record):
        message += f"; {listing(record.label for record in records)} has that name, but is not in service"
    cloud = missing_cloud(inquiry, node.instance if node else None, "confirm a node that has no Machine")
    if not (inquiry.settings.names_evidence or inquiry.settings.workload_cluster or inquiry.facts.has_hosts()):
        others = "" if node else " Unless the guard is on, kube-controller-manager may approve this join."
        return message, f"Nothing is set up to vouch for nodes; `csr-approver init` proposes that.{others}{cloud}"
    return message, f"Check the node's name, and that its source is in the settings.{cloud}{_suspects(inquiry, name)}"


def _is_meant(inquiry: Inquiry, source: Source) -> bool:
    """OpenShift's Machines are read by default, which is no news to anyone whose cluster has none."""
    return source.role is not Role.MACHINE or inquiry.settings.names_machines or bool(inquiry.facts.table(source.name))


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


def missing_cloud(inquiry: Inquiry, instance: Instance | None, purpose: str) -> str:
    if instance is None or instance.cloud is None or inquiry.sources(instance.cloud):
        return ""
    return f" Only a cloud source can {purpose}: configure {PRODUCTS[instance.cloud]} under `{instance.cloud}`."


def linked(inquiry: Inquiry, host: Host, link: str, name: str) -> str:
    if link == name:
        return f"This node has joined before. {RECOVER}"
    cloud = missing_cloud(inquiry, host.instance, "show that the Machine has a new instance")
    return f"If the linked Node is gone for good, replace the Machine.{cloud}"


def doubtful_link(inquiry: Inquiry, host: Host, name: str) -> tuple[str, str]:
    """Return the message too."""
    window = format_duration(inquiry.policy.join_window)
    hint = (
        f"Check whether {name} has copied that Machine's provider ID. If the Machine was only made again, as by "
        f"`clusterctl move`, there is nothing to do: the link counts once the Machine is {window} old."
    )
    return f"{host.label} is linked to Node {name}, but is much newer than that Node and does not have its name", hint


def join_window(inquiry: Inquiry, host: Host) -> str:
    cloud = missing_cloud(inquiry, host.instance, "show that the instance started later")
    return f"Check that this host is really being installed now.{cloud}"


def unknown_address(inquiry: Inquiry, host: Host, name: str, san: str) -> str:
    cloud = missing_cloud(inquiry, host.instance, "vouch for addresses that the Machine leaves out") * is_ip(san)
    if host.machines and not any(record.ips if is_ip(san) else record.ips or record.names for record in host.records):
        what = "IP" if is_ip(san) else "addresses"
        return f"{host.machines[0].label} has no {what} yet. Wait for that, or look at the log of its provider.{cloud}"
    if san == name:
        return f"Its host's record lacks the node's own name. Correct that record, or the kubelet's hostname.{cloud}"
    return f"Find out why the kubelet lists {show(san)} among its Node's addresses.{cloud}"


def _how_to_remove(records: Iterable[Record]) -> str:
    names = _admitted_names(records)
    return names and f" To take the admitted entry out: `csr-approver admit --remove {names}`."


def _admitted_names(records: Iterable[Record]) -> str:
    return " ".join(map(shell_word, sorted({r.entry_name for r in records if r.family is Family.ADMITTED})))


def ambiguous(found: list[Host]) -> str:
    return (
        "Delete the leftover Machine, instance or host entry, or give each host its own name and provider ID."
        + _how_to_remove(record for host in found for record in host.records)
    )


def not_merged_with(host: Host | None, machines: tuple[Record, ...]) -> str:
    """Return a hint if a token's Machine expects this host's name, and nothing yet shows them to be one computer."""
    for machine in machines:
        if host and not (host.machines or machine.has_own_names) and host.names.intersection(machine.provisional):
            entry = any(record.entry_name for record in host.records)
            way = f'add "sameAs: {machine.label}" to the entry' if entry else "set `infrastructure` under `machines`"
            return f"Nothing ties {host.label} to {machine.label} yet. If they are one computer, {way}."
    return ""


def conflict(hosts: Hosts, owner: Owner, name: str, san: str, *, is_floating: bool) -> str:
    """Say what to change about an address that someone else has."""
    if owner.claim is Claim.API_SERVER:
        return f"{not_a_servers(san)} If {name} is a control-plane node, name all of those in policy.controlPlaneNodes."
    if owner.claim is Claim.FLOATS_FOR_OTHERS:
        return f"Keep {san} out of this Node's addresses, with the kubelet's --node-ip."
    if owner.claim is Claim.LISTED_BY_NODE:
        return _listed_by(hosts, owner.nodes[0], name, san)
    inquiry, records = hosts.inquiry, [record for host in owner.hosts for record in host.listed.get(san, host.records)]
    labels = listing(dict.fromkeys(record.label for record in records)) if records else f"Node {san}"
    if is_floating and records:
        return f"{san} floats, so no host may keep it. Take it out of {labels}.{_how_to_admit_again(records)}"
    entries = [record for record in records if record.entry_name]
    if is_ip(san) and entries and len(entries) == len(records) and _has_moved_from(inquiry, entries, san):
        nodes = json.dumps(sorted({name, *(entry.entry_name for entry in entries)}))
        return (
            f"The Node of {labels} no longer lists {san}. If that is so, take it out of that entry."
            f"{_how_to_admit_again(entries)} If it moves between these nodes, also add to policy.floatingNetworks: "
            f'{{"network": "{san}", "nodes": {nodes}}}.'
        )
    if not records or any(map(hosts.has_node, owner.hosts)):
        return f"If {labels} is out of date, correct or delete it. If it is right, this node is posing as another."
    return f"If {labels} is out of date, correct or delete it.{_how_to_remove(records)}"


def not_a_servers(san: str) -> str:
    return "Set the kubelet's --node-ip to the node's own IP." if is_ip(san) else "Give the node a name of its own."


def listed_by_a_neighbour(other: Node, name: str, ip: str) -> str:
    return (
        f"The kubelet at {ip} shows the certificate of {name}, so {other.name} is the one to correct. Set that node's "
        f"--node-ip or, if it is gone for good: `kubectl delete node {shell_word(other.name)}`."
    )


def _listed_by(hosts: Hosts, other: Node, name: str, san: str) -> str:
    delete = f"If it is gone for good: `kubectl delete node {shell_word(other.name)}`."
    if other.silent_since is None:
        return f"Find out which of the two has {san}, and correct the other's --node-ip or hostname."
    if Owners(hosts, name).is_control_plane(other.name):
        return f"Node {other.name} is silent, but as a control-plane node it keeps its addresses. {delete}"
    return f"Node {other.name} is silent, and lets go of {san} after {format_duration(SILENT_SECONDS)}. {delete}"


def _has_moved_from(inquiry: Inquiry, entries: list[Record], ip: str) -> bool:
    nodes = [inquiry.node(entry.entry_name) for entry in entries]
    return all(node and node.ips and ip not in node.ips for node in nodes)


def _how_to_admit_again(records: list[Record]) -> str:
    names = _admitted_names(records)
    return names and f" `csr-approver admit {names}` rewrites the entry from its Node's addresses."


def revoked(revocation: Revocation, cluster: str | None) -> tuple[str, str]:
    """Return who revoked a name, and what an operator can do."""
    details = ((" by ", revocation.by), (" at ", revocation.at), (": ", revocation.reason))
    story = "".join(lead + printable(value, 200) for lead, value in details if value)
    undo = f"csr-approver revoke --undo {cluster_flag(cluster)}{shell_word(revocation.node)}"
    return (
        f"{show(revocation.node)} was revoked{story}",
        f"If this is a new computer, give it another name. To trust the name and its old certificates again: `{undo}`.",
    )
