"""The proofs for SANs that the node's host does not have: its group, and the DNS rules."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from approver.model.evidence import Addresses, Lookup
from approver.model.inventory import Family, Role
from approver.model.names import is_ip, within
from approver.model.request import Content
from approver.model.text import listing, show
from approver.policy.hosts.assembly import Host
from approver.policy.hosts.owners import Owners
from approver.policy.inquiry import Inquiry
from approver.policy.rules import hints
from approver.policy.rules.case import Objection
from approver.policy.rules.names_in_dns import look_up, own_name_is_elsewhere
from approver.sections.groups import NodeGroup
from approver.sections.rules import Dns
from approver.sections.values import matcher

_RESOLVER_HINT = "Check the resolver, or set dns.nameservers."
_NAME_HINT = (
    "A group derives only the node's first label, bare or under policy.domains. With policy.verifyByHandshake: true, "
    "any name under those domains is proved if DNS has it at the node's IP."
)
NOT_LISTED_HINT = "Wait for the kubelet to update its Node, or to ask again."
_DNS_HINT = "Correct the node's addresses or their DNS records."


class Proof(NamedTuple):
    message: str
    source: str
    covers: Sequence[str]
    """The SANs that it speaks for. The vetoes look at these even if it has gaps."""
    gaps: Sequence[Objection] = ()
    """Why it does not prove the whole request."""
    answered_by_dns: Sequence[str] = ()
    """The node's own name and its IPs in DNS, which are firmer than the rest."""
    conflicts: Sequence[Objection] = ()
    """Vetoes that stop this proof alone."""
    proves: Sequence[str] = ()
    """The SANs that it proves despite its gaps. A handshake may prove the others."""
    sources: Mapping[str, str] = {}
    """For the SANs that rest on something other than `source`."""


def by_group(
    inquiry: Inquiry,
    owners: Owners,
    group: NodeGroup,
    name: str,
    sans: list[str],
    host: Host | None,
    *,
    may_look_up: bool,
) -> Proof:
    # A group gives only addresses that no host has. To know that, we need every source.
    inquiry.require_whole(inquiry.in_role(Role.INSTANCE))
    inquiry.require(inquiry.sources(Family.INFRASTRUCTURE))
    ips, names, source = list(filter(is_ip, sans)), group.derived_names(name, inquiry.policy.domains), group.label
    inside, node = [ip for ip in ips if within(ip, group.networks)], inquiry.node(name)
    foreign_names = [san for san in sans if not is_ip(san) and san not in names]
    hint = "Check the kubelet's --node-ip against the node group."
    cloud = hints.missing_cloud(inquiry, node.instance if node else None, "vouch for the names that it gives a node")
    gaps = [
        (f"{show(san)} is not a name that {source} derives for {name}", cloud.strip() or _NAME_HINT)
        for san in foreign_names
    ]
    networks = listing(map(str, group.networks))
    gaps += [(f"{ip} is outside the networks of {source} ({networks})", hint) for ip in ips if ip not in inside]
    if len(ips) > group.max_addresses:
        gaps.append((f"There are {len(ips)} IPs, but {source} vouches for {group.max_addresses} (maxAddresses)", hint))
    # If two nodes ask for one IP, the veto finds that through their Nodes. So each Node must list what it asks for.
    unlisted = sorted(ip for ip in inside if not node.lists(ip)) if node else []
    gaps += [(f"Node {name} does not list {ip}, as {source} requires", NOT_LISTED_HINT) for ip in unlisted]
    proves = [*names.intersection(sans), *[ip for ip in inside if ip not in unlisted][: group.max_addresses]]
    if may_look_up and name in sans and not group.spells_out_the_domain(name, inquiry.policy.domains):
        own_ips = {*filter(is_ip, proves), *(host.ips if host else ())}
        if elsewhere := list(own_name_is_elsewhere(name, look_up(inquiry, name, own_ips), own_ips)):
            gaps += elsewhere
            proves.remove(name)
    besides = f"an address of {host.label}, " if host else ""
    message = f"Every SAN is {besides}the node's own name or a free IP of {source}"
    # Report a control-plane name as taken: that tells the operator more than "not this node's name".
    taken = [san for san in foreign_names if owners.api_server(san) or owners.control_plane_listers(san)]
    return Proof(message, source, [*inside, *names.intersection(sans), *taken], gaps, proves=proves)


def by_dns(inquiry: Inquiry, dns: Dns, content: Content, name: str, sans: list[str]) -> Proof:
    ips, names, broken = list(filter(is_ip, sans)), content.dns_names or (name,), _broken_name_rules(dns, content, name)
    answers: dict[str, tuple[str, ...]] = {}
    # Names that break a rule are not looked up: a requester must not choose what we ask DNS.
    if dns.resolve and not broken:
        answers = _look_up(inquiry, names, ips)
        broken += _broken_answers(dns, answers, ips if len(answers) == len(names) else [])
    networks = listing(map(str, dns.networks))
    broken += [f"{ip} is outside dns.networks ({networks})" for ip in ips if not within(ip, dns.networks)]
    message = f"Every SAN of {name} meets the DNS rules"
    if broken:
        return Proof(message, "DNS rules", (), [(rule, _DNS_HINT) for rule in broken])
    own = {value for asked, found in answers.items() if _is_own_name(asked, name) for value in (asked, *found)}
    return Proof(message, "DNS rules", sans, answered_by_dns=[san for san in sans if san in own])


def _is_own_name(name: str, node: str) -> bool:
    return name == node or name.startswith(f"{node}.")


def _unmatched(dns: Dns, content: Content) -> list[str]:
    matches, spelled = matcher(dns.name_pattern), dict(content.spellings)
    if dns.match_as_written:
        written = [name for name in content.dns_names if name not in spelled] + [w for _, w in content.spellings]
        return [name for name in written if not matches(name)]
    return [name for name in content.dns_names if not (matches(name) or matches(spelled.get(name, name)))]


def _broken_name_rules(dns: Dns, content: Content, node: str) -> list[str]:
    names, broken = content.dns_names, []
    if len(names) > dns.max_names:
        broken.append(f"dns.maxNames allows {dns.max_names}, but there are {len(names)} DNS SANs: {listing(names)}")
    broken += [f"{name} does not match dns.namePattern, {dns.name_pattern}" for name in _unmatched(dns, content)]
    for name in names:
        if dns.hostname_check and not _is_own_name(name, node):
            broken.append(f"{name} is not the node's name, {node}, or that name plus a domain")
    return broken


def _look_up(inquiry: Inquiry, names: tuple[str, ...], ips: list[str]) -> dict[str, tuple[str, ...]]:
    answers = {}
    for name in names:
        answer = inquiry.ask(Lookup(name), Addresses, max_age=15)
        if not isinstance(answer, Addresses):
            cause = answer.cause if answer else "no answer yet"
            inquiry.unavailable(f"Cannot resolve {name}: {cause}", _RESOLVER_HINT)
            continue
        answers[name] = answer.ips
        if answer.failure and not set(ips) <= set(answer.ips):
            inquiry.unavailable(f"Cannot resolve {name} in both address families: {answer.failure}", _RESOLVER_HINT)
    return answers


def _broken_answers(dns: Dns, answers: dict[str, tuple[str, ...]], ips: list[str]) -> list[str]:
    broken = [f"{name} should resolve, but has no address in DNS" for name, found in answers.items() if not found]
    for name, found in answers.items():
        if outside := [ip for ip in found if not within(ip, dns.networks)]:
            broken.append(f"{name} resolves to {listing(outside)}, outside dns.networks")
    resolved = sorted({ip for found in answers.values() for ip in found})
    where = f"the addresses of {listing(answers)} in DNS ({listing(resolved)})"
    return broken + [f"{ip} is not among {where}" for ip in ips if ip not in resolved]
