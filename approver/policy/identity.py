"""Which host is this node, and may the node have it?"""

from approver.model import keys
from approver.model.decision import Evidence, Reason
from approver.model.inventory import CLOUDS, MACHINE_APIS, Family
from approver.model.text import listing, show
from approver.model.times import format_time
from approver.policy import hints
from approver.policy.hosts import Host, Hosts
from approver.policy.inquiry import Inquiry

CLAIM_SECONDS = 15 * 60


def find_host(inquiry: Inquiry, hosts: Hosts, name: str) -> tuple[Host | None, list[Host]]:
    """Return the node's one host, if there is such, and all candidates."""
    inquiry.require(inquiry.sources(*MACHINE_APIS, Family.STATIC))
    found = hosts.candidates(name)
    inquiry.hosts = tuple(host.label for host in found)
    if not found or (inquiry.policy.require_machine and not any(host.machines for host in found)):
        inquiry.require(inquiry.sources(*CLOUDS))
        report_no_host(inquiry, name, found)
        return None, found
    for host in found:
        for instance in host.instances:
            inquiry.require(hosts.clouds(host, instance))
    if len(found) > 1 or found[0].is_ambiguous:
        inquiry.find(
            Reason.AMBIGUOUS,
            f"Expected one host for {show(name)}, but found {listing(r.label for h in found for r in h.records)}",
            "Delete the leftover Machine, instance or host entry, or give each host its own name and provider ID.",
        )
        return None, found
    (host,) = found
    if hosts.bears(host, name):
        inquiry.evidence += vouch(host, name, inquiry.policy.domains)
    _check_instance(inquiry, hosts, host, name)
    return host, found


def report_no_host(inquiry: Inquiry, name: str, found: list[Host]) -> None:
    if found:
        message = f"policy.requireMachine is set, but {show(name)} is known only as {found[0].label}"
        inquiry.find(Reason.NO_HOST, message, "Create a Machine for it, or unset policy.requireMachine.")
        return
    searched = listing(source.scope for source in inquiry.sources(*MACHINE_APIS, *CLOUDS, Family.STATIC))
    message = f"No host is named {show(name)} or linked to it (searched: {searched})"
    inquiry.find(Reason.NO_HOST, message, hints.no_host(inquiry, name))


def vouch(host: Host, value: str, domains: tuple[str, ...]) -> list[Evidence]:
    """Name the records that stand behind one of a host's values."""
    if value in host.listed:
        return [Evidence(value, record.label) for record in host.listed[value]]
    return [Evidence(value, f"{r.label} (derived name)") for r in host.records if value in r.derivable(domains)]


def _check_instance(inquiry: Inquiry, hosts: Hosts, host: Host, name: str) -> None:
    instance = host.instance
    if instance is None or instance.cloud is None:
        return
    provider_id = next(record.provider_id for record in host.records if record.instance)
    node = inquiry.node(name)
    if node and node.instance and node.instance.cloud is instance.cloud and node.instance != instance:
        inquiry.find(
            Reason.PROVIDER_ID_MISMATCH,
            f"Node {name} has the provider ID {show(node.provider_id)}, but {host.label} has {show(provider_id)}",
            "If the Node is left over from an earlier instance with this name, delete the Node.",
        )
    if hosts.running(host, instance) is False:
        said = [f"{r.label} is {show(r.status or 'listed')}" for r in host.records if r.family not in CLOUDS]
        said += [f"{r.label} is {show(r.status)}" for r in host.shown(instance)] or ["the cloud does not show it"]
        scope = listing(source.scope for source in hosts.clouds(host, instance))
        inquiry.find(
            Reason.INSTANCE_NOT_RUNNING,
            f"{show(provider_id)} should be running among {scope}: {', but '.join(said)}",
            "Start the instance. If it does run, bring it into the source's scope (region, tag, VPC or folder).",
        )


def check_not_taken(inquiry: Inquiry, hosts: Hosts, host: Host, name: str, *, first_join: bool) -> None:
    """One host gets one identity."""
    links = hosts.links(host, name)
    for link in sorted(links if first_join else links - {name}):
        message = f"{host.label} should be free for {show(name)}, but is already linked to Node {show(link)}"
        inquiry.find(Reason.HOST_TAKEN, message, hints.linked(inquiry, host, link, name))
    if name in links and hosts.bears(host, name):
        return
    hint = "A host gets one node name. If it was renamed, delete the old Node and allow 15 minutes from its approval."
    for other in sorted(hosts.borne(host) - {name}):
        inquiry.keys.add(keys.claim(other))
        claimed = inquiry.facts.claimed_at(other)
        if inquiry.node(other):
            inquiry.find(Reason.HOST_TAKEN, f"{host.label} has joined as {other}, so cannot be {show(name)}", hint)
        elif claimed is not None and inquiry.now < claimed + CLAIM_SECONDS:
            inquiry.recheck(claimed + CLAIM_SECONDS)
            message = f"{host.label} was admitted as {other} at {format_time(claimed)}, so cannot be {show(name)}"
            inquiry.find(Reason.HOST_TAKEN, message, hint)
