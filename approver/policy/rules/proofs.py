"""The two weaker proofs, for serving requests of nodes that have no host."""

from dataclasses import replace
from ipaddress import ip_address

from approver.model import keys
from approver.model.decision import Evidence, Finding, Reason
from approver.model.evidence import Addresses, Certificate, Failure, Handshake, Lookup
from approver.model.inventory import Family, KubeletCA, Node
from approver.model.names import is_ip, parse_ip, within
from approver.model.request import NODE_PREFIX, Content
from approver.model.text import listing, show
from approver.policy.inquiry import Inquiry
from approver.sections.rules import Dns
from approver.sections.values import matcher

# A cloud's metadata service over IPv6 is what link-local is refused for, but lies outside that range.
_METADATA_SERVICE = ip_address("fd00:ec2::254")
_RESOLVER_HINT = "Check the resolver, or set dns.nameservers."
_DNS_HINT = "Correct the node's addresses or their DNS records."


class _NotProvedError(Exception):
    """The text, if there is any, completes "Its current certificate"."""


def try_weaker_proofs(inquiry: Inquiry, content: Content, name: str, owned: list[str]) -> Finding | None:
    """Replace the NoHost finding if a proof applies. `owned` are the SANs that are not floating."""
    reasons = {finding.reason for finding in inquiry.findings}
    if inquiry.policy.require_machine or reasons - {Reason.ADDRESS_CONFLICT} != {Reason.NO_HOST}:
        return None
    (no_host,) = (finding for finding in inquiry.findings if finding.reason is Reason.NO_HOST)
    inquiry.withdraw(Reason.NO_HOST)
    proof = _weaker_proof(inquiry, content, name, owned)
    if isinstance(proof, Finding):
        return proof
    inquiry.findings.append(replace(no_host, message=no_host.message + proof))
    return None


def try_weaker_proofs_too(inquiry: Inquiry, content: Content, name: str, owned: list[str]) -> Finding | None:
    """Try them for a node whose host does not suffice. Return the grounds if one of them applies in full."""
    if inquiry.findings:
        return None
    proof = _weaker_proof(inquiry, content, name, owned)
    return proof if isinstance(proof, Finding) and not inquiry.findings else None


def _weaker_proof(inquiry: Inquiry, content: Content, name: str, owned: list[str]) -> Finding | str:
    """Return the grounds of the proof that applies, or else a clause on what the current certificate lacks."""
    try:
        _check_current_certificate(inquiry, name, owned)
    except _NotProvedError as error:
        shortfall = f"; its current certificate {error}" if error.args else ""
    else:
        inquiry.evidence += [Evidence(san, "the kubelet's current certificate") for san in owned]
        return Finding(Reason.CERTIFICATE_RENEWED, f"The current certificate of {name} already carries every SAN")
    if any(map(is_ip, owned)):
        for source in inquiry.sources(Family.EGRESS):
            inquiry.working(source)
    if inquiry.settings.dns:
        inquiry.ran(Reason.UNKNOWN_ADDRESS)
        _check_dns_rules(inquiry, inquiry.settings.dns, content, name, owned)
        return Finding(Reason.DNS_VERIFIED, f"Every SAN of {name} meets the DNS rules")
    return shortfall


def _check_current_certificate(inquiry: Inquiry, name: str, owned: list[str]) -> None:
    if not all(map(inquiry.working, inquiry.sources(Family.KUBELET_CA))):
        raise _NotProvedError("was not tried, as the kubelet CA could not be read")
    bundles, node = inquiry.read(keys.KUBELET_CA, KubeletCA), inquiry.node(name)
    if not bundles or node is None:
        raise _NotProvedError
    if isinstance(address := kubelet_address(node), str):
        raise _NotProvedError(f"was not tried, as {address}")
    presented = inquiry.ask(Handshake(*address, bundles[0].pem), Certificate, max_age=60, retry=20)
    if presented is None:
        raise _NotProvedError("was not tried yet")
    if flaw := presented.cause if isinstance(presented, Failure) else _flaw(presented, name, owned, inquiry.server_now):
        raise _NotProvedError(f"proves nothing: {flaw}")


def kubelet_address(node: Node) -> tuple[str, int] | str:
    """Return where a kubelet says that it serves, or else why that is not to be dialled."""
    ip = parse_ip(next((address for kind, address in node.addresses if kind == "InternalIP"), ""))
    if ip is None or not node.kubelet_port:
        return "the Node has no InternalIP or kubelet port"
    if ip.is_link_local or ip.is_unspecified or ip.is_multicast or ip == _METADATA_SERVICE:
        return f"{ip} is link-local or no host's address"
    return str(ip), node.kubelet_port


def _flaw(certificate: Certificate, name: str, owned: list[str], now: float) -> str | None:
    if not certificate.not_before <= now <= certificate.not_after:
        return "it is expired or not yet valid"
    if certificate.common_name != NODE_PREFIX + name:
        return f"it is for {show(certificate.common_name)}"
    if added := [san for san in owned if san not in certificate.sans]:
        return f"it lacks {listing(added)}"
    return None


def _check_dns_rules(inquiry: Inquiry, dns: Dns, content: Content, name: str, owned: list[str]) -> None:
    ips = [san for san in owned if is_ip(san)]
    broken = _broken_name_rules(dns, content, name)
    # Names that break a rule are not looked up: a requester must not choose what we ask DNS.
    if dns.resolve and not broken:
        broken += _broken_lookups(inquiry, dns, content.dns_names or (name,), ips)
    networks = listing(map(str, dns.networks))
    broken += [f"{ip} is outside dns.networks ({networks})" for ip in ips if not within(ip, dns.networks)]
    for message in broken:
        inquiry.find(Reason.UNKNOWN_ADDRESS, message, _DNS_HINT)
    if not inquiry.findings:
        inquiry.evidence += [Evidence(san, "DNS rules") for san in owned]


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
        if dns.hostname_check and name != node and not name.startswith(f"{node}."):
            broken.append(f"{name} is not the node's name, {node}, or that name plus a domain")
    return broken


def _broken_lookups(inquiry: Inquiry, dns: Dns, names: tuple[str, ...], ips: list[str]) -> list[str]:
    broken, answers = [], {}
    for name in names:
        answer = inquiry.ask(Lookup(name), Addresses, max_age=15)
        if not isinstance(answer, Addresses):
            cause = answer.cause if answer else "no answer yet"
            inquiry.unavailable(f"Cannot resolve {name}: {cause}", _RESOLVER_HINT)
            continue
        answers[name] = answer.ips
        if answer.failure and not set(ips) <= set(answer.ips):
            inquiry.unavailable(f"Cannot resolve {name} in both address families: {answer.failure}", _RESOLVER_HINT)
        if not answer.ips:
            broken.append(f"{name} should resolve, but has no address in DNS")
        if outside := [ip for ip in answer.ips if not within(ip, dns.networks)]:
            broken.append(f"{name} resolves to {listing(outside)}, outside dns.networks")
    if len(answers) == len(names):
        resolved = sorted({ip for found in answers.values() for ip in found})
        where = f"the addresses of {listing(names)} in DNS ({listing(resolved)})"
        broken += [f"{ip} is not among {where}" for ip in ips if ip not in resolved]
    return broken
