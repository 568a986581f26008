"""Which host is this node, and may the node have it?"""

from approver.model import keys
from approver.model.decision import Evidence, Reason
from approver.model.inventory import HOST_ROLES, Family, Role
from approver.model.text import listing, show
from approver.model.times import format_time
from approver.policy.advice import hints
from approver.policy.hosts.assembly import Host, Hosts
from approver.policy.inquiry import Inquiry

CLAIM_SECONDS = 15 * 60


def find_host(inquiry: Inquiry, hosts: Hosts, name: str, *, optional: bool = False) -> tuple[Host | None, list[Host]]:
    """Return the node's one host, if there is such, and all candidates."""
    inquiry.require(inquiry.in_role(Role.MACHINE, Role.LIST))
    found = hosts.candidates(name)
    inquiry.hosts = tuple(host.label for host in found)
    if not found:
        inquiry.require(inquiry.sources(Family.INFRASTRUCTURE))
    if optional and not found:
        inquiry.require_whole(inquiry.in_role(Role.INSTANCE))
        return None, found
    inquiry.ran(Reason.NO_HOST)
    if not found or (inquiry.policy.require_machine and not any(host.machines for host in found)):
        inquiry.require_whole(inquiry.in_role(Role.INSTANCE))
        report_no_host(inquiry, name, found)
        return None, found
    for host in found:
        inquiry.require([inquiry.facts.source(record.source) for record in host.records])
        inquiry.require([inquiry.facts.source(m.infrastructure_at[0]) for m in host.machines if m.infrastructure_at])
        for instance in host.instances:
            (inquiry.require if host.shown(instance) else inquiry.require_whole)(hosts.clouds(host, instance))
    inquiry.ran(Reason.AMBIGUOUS)
    if len(found) > 1 or found[0].is_ambiguous:
        inquiry.find(
            Reason.AMBIGUOUS,
            f"Expected one host for {show(name)}, but found {listing(r.label for h in found for r in h.records)}",
            hints.ambiguous(found),
        )
        return None, found
    (host,) = found
    if all(record.fault for record in host.records):
        inquiry.unavailable(host.records[0].fault, f"Correct the entry, or run `csr-approver admit --remove {name}`.")
        return None, found
    inquiry.unsure |= any(record.fault for record in host.records)
    if hosts.has_name(host, name):
        inquiry.evidence += vouch(host, name, inquiry.policy.domains)
    _check_provider_id(inquiry, host, name)
    _check_running(inquiry, hosts, host)
    return host, found


def report_no_host(inquiry: Inquiry, name: str, found: list[Host]) -> None:
    if found:
        message = f"policy.requireMachine is set, but {show(name)} is known only as {found[0].label}"
        inquiry.find(Reason.NO_HOST, message, "Create a Machine for it.")
        return
    searched = listing(source.scope for source in inquiry.in_role(*HOST_ROLES))
    message = (
        f"No host is named {show(name)} or linked to it (searched: {searched}){hints.out_of_service(inquiry, name)}"
    )
    inquiry.find(Reason.NO_HOST, message, hints.no_host(inquiry, name))


def vouch(host: Host, value: str, domains: tuple[str, ...]) -> list[Evidence]:
    """Name the records that stand behind one of a host's values."""
    if value in host.listed:
        return [Evidence(value, record.label) for record in host.listed[value]]
    derived = [Evidence(value, f"{r.label} (derived name)") for r in host.records if value in r.derivable(domains)]
    return derived or [Evidence(value, f"{machine.label} (provisional name)") for machine in host.machines]


def _check_provider_id(inquiry: Inquiry, host: Host, name: str) -> None:
    instance, node = host.instance, inquiry.node(name)
    if not (instance and instance.cloud and node and node.instance and node.instance.cloud == instance.cloud):
        return
    inquiry.ran(Reason.PROVIDER_ID_MISMATCH)
    if not host.may_be(node.instance):
        inquiry.find(
            Reason.PROVIDER_ID_MISMATCH,
            f"Node {name} has the provider ID {show(node.provider_id)}, but {host.label} has {show(host.provider_id)}",
            "If the Node is left over from an earlier instance with this name, delete the Node.",
        )


def _check_running(inquiry: Inquiry, hosts: Hosts, host: Host) -> None:
    instance = host.instance
    shown = [record for record in host.records if record.role is Role.INSTANCE]
    running = hosts.running(host, instance)
    if shown or running is not None:
        inquiry.ran(Reason.INSTANCE_NOT_RUNNING)
    if running is False or any(map(hosts.is_stopped, shown)):
        said = [f"{r.label} is {show(r.status or 'listed')}" for r in host.records if r.role is not Role.INSTANCE]
        said += [f"{r.label} is {show(r.status)}" for r in shown] or ["the cloud does not show it"]
        sources = [inquiry.facts.source(r.source) for r in shown] or (hosts.clouds(host, instance) if instance else [])
        scope = listing(dict.fromkeys(source.scope for source in sources))
        inquiry.find(
            Reason.INSTANCE_NOT_RUNNING,
            f"{show(host.provider_id) if instance else host.label} should be running among {scope}: "
            + ", but ".join(said),
            "Start the instance. If it does run, bring it into the source's scope (region, tag, VPC or folder).",
        )


def check_not_taken(inquiry: Inquiry, hosts: Hosts, host: Host, name: str, *, first_join: bool) -> None:
    """One host gets one identity."""
    inquiry.ran(Reason.HOST_TAKEN)
    links = hosts.links(host, name)
    for link in sorted(links if first_join else links - {name}):
        message = f"{host.label} should be free for {show(name)}, but is already linked to Node {show(link)}"
        inquiry.find(Reason.HOST_TAKEN, message, hints.linked(inquiry, host, link, name))
    if name in links and hosts.has_name(host, name):
        return
    hint = "A host gets one node name. If it was renamed, delete the old Node and allow 15 minutes from its approval."
    for other in sorted(hosts.names_that_take(host) - {name}):
        inquiry.keys.add(keys.claim(other))
        claimed = inquiry.facts.claimed_at(other)
        if inquiry.node(other):
            inquiry.find(Reason.HOST_TAKEN, f"{host.label} has joined as {other}, so cannot be {show(name)}", hint)
        elif claimed is not None and not inquiry.has_passed(claimed + CLAIM_SECONDS):
            message = f"{host.label} was admitted as {other} at {format_time(claimed)}, so cannot be {show(name)}"
            inquiry.find(Reason.HOST_TAKEN, message, hint)
