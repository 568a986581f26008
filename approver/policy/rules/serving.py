"""A serving certificate: every SAN needs an owner, and that owner must be this node's host."""

from approver.model import keys
from approver.model.decision import Evidence, Finding, Reason
from approver.model.inventory import Egress, Family
from approver.model.names import is_ip, matches, within
from approver.model.request import Content
from approver.model.text import listing, show
from approver.policy.advice import hints
from approver.policy.hosts.assembly import Host, Hosts, networks_setting
from approver.policy.inquiry import Inquiry
from approver.policy.rules.group_serving import GroupCheck, serving_group
from approver.policy.rules.identity import check_not_taken, find_host, vouch
from approver.policy.rules.proofs import try_weaker_proofs, try_weaker_proofs_too
from approver.sections.groups import NodeGroup


def judge_serving(inquiry: Inquiry, content: Content, name: str) -> Finding | None:
    """Record every objection in the inquiry.

    Return the reason to approve, which counts only if there was no objection.
    """
    if content.ips:
        inquiry.require(inquiry.sources(Family.SERVICE))
    hosts = Hosts(inquiry)
    host, candidates = find_host(inquiry, hosts, name)
    floating = _floating(inquiry, content, name)
    inquiry.evidence += [Evidence(ip, source) for ip, source in floating.items()]
    owned = [san for san in content.sans if san not in floating]
    unknown = [san for san in owned if not (host and (san in host.listed or hosts.has_name(host, san)))]
    group = serving_group(inquiry, hosts, name, host, candidates) if unknown or not host else None
    objections = GroupCheck(inquiry, hosts, group, name, candidates).objections(unknown) if group else []
    group_vouches = group is not None and not objections

    inquiry.ran(Reason.ADDRESS_CONFLICT)
    for san in content.sans:
        # The group has looked for other owners of its own SANs, and knows which of them have let go.
        if not (group_vouches and san in unknown):
            _check_conflict(inquiry, hosts, candidates, name, san, floating=san in floating)
    inquiry.findings += [finding for finding in objections if finding.reason is Reason.ADDRESS_CONFLICT]
    if host:
        check_not_taken(inquiry, hosts, host, name, first_join=False)
    if not group_vouches and (grounds := _by_weaker_proof(inquiry, host, content, name, owned, unknown)):
        return grounds

    if host:
        inquiry.evidence += [e for san in owned if san not in unknown for e in vouch(host, san, inquiry.policy.domains)]
    if group:
        return _by_group(inquiry, group, host, unknown, objections)
    if host is None:
        return None
    inquiry.ran(Reason.UNKNOWN_ADDRESS)
    for san in unknown:
        _report_unknown(inquiry, host, san)
    return Finding(Reason.HOST_VERIFIED, f"Every SAN is an address of {host.label}{' or floating' if floating else ''}")


def _by_weaker_proof(
    inquiry: Inquiry, host: Host | None, content: Content, name: str, owned: list[str], unknown: list[str]
) -> Finding | None:
    if host is None:
        return try_weaker_proofs(inquiry, content, name, owned)
    # Vouching for a node's name must not cost it the proofs that it would have with no host at all.
    return try_weaker_proofs_too(inquiry, content, name, owned) if unknown and host.is_names_only else None


def _by_group(
    inquiry: Inquiry, group: NodeGroup, host: Host | None, sans: list[str], objections: list[Finding]
) -> Finding:
    inquiry.withdraw(Reason.NO_HOST)
    inquiry.ran(Reason.UNKNOWN_ADDRESS)
    inquiry.findings += objections
    if not objections:
        inquiry.evidence += [Evidence(san, f"the node group {group.name}") for san in sans]
    besides = f"an address of {host.label}, " if host else ""
    message = f"Every SAN is {besides}the node's own name or a free IP of the node group {group.name}"
    return Finding(Reason.GROUP_VERIFIED, message)


def owned_sans(inquiry: Inquiry, content: Content, name: str) -> list[str]:
    """Return the SANs that need an owner."""
    floating = _floating(inquiry, content, name)
    return [san for san in content.sans if san not in floating]


def _floating(inquiry: Inquiry, content: Content, name: str) -> dict[str, str]:
    """Map each IP SAN that needs no owner to what says so."""
    entries = inquiry.policy.floating_networks
    grants = [(entry.network, "policy.floatingNetworks") for entry in entries if matches(name, entry.nodes)]
    for egress in sorted(inquiry.read(keys.egress(name), Egress), key=lambda egress: egress.label):
        grants += [(network, egress.label) for node, network in egress.grants if node == name]
    floating = {ip: source for network, source in reversed(grants) for ip in content.ips if within(ip, [network])}
    if set(floating.values()) - {"policy.floatingNetworks"}:
        inquiry.require(inquiry.sources(Family.EGRESS))
    return floating


def _check_conflict(inquiry: Inquiry, hosts: Hosts, own: list[Host], name: str, san: str, *, floating: bool) -> None:
    guests_yield = floating or any(host.has_firmly(san) for host in own)
    found, crowded = hosts.rivals(san, own, guests_yield=guests_yield and is_ip(san))
    rivals = [other.label for other in found]
    if san != name and inquiry.node(san):
        rivals.append(f"Node {san}")
    if rivals:
        owners = listing(rivals) + " and others" * crowded
        inquiry.find(
            Reason.ADDRESS_CONFLICT,
            f"{show(san)} should belong to {show(name)} alone, but belongs to {owners}",
            hints.conflict(inquiry, hosts, found, name, san, is_floating=floating and bool(found)),
        )


def _report_unknown(inquiry: Inquiry, host: Host, san: str) -> None:
    if is_ip(san):
        # It may be an egress address that we cannot see.
        inquiry.require(inquiry.sources(Family.EGRESS))
    accounts = dict.fromkeys(
        f"{record.label} (it has {listing(record.ips if is_ip(san) else record.names + record.aliases)})"
        for record in host.records
    )
    message = f"{show(san)} is not an address of {' or '.join(accounts)}"
    if guest := host.uncounted(san):
        message = f"{san} is reported by the guest of {host.label}, but is outside {networks_setting(inquiry, guest)}"
    inquiry.find(Reason.UNKNOWN_ADDRESS, message, hints.unknown_address(inquiry, host, san))
