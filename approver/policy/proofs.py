"""The two weaker proofs, for serving requests of nodes that have no host."""

from dataclasses import replace
from ipaddress import ip_address

from approver.model import keys
from approver.model.decision import Evidence, Finding, Reason
from approver.model.evidence import Addresses, Certificate, Failure, Handshake, Lookup
from approver.model.inventory import Family, KubeletCA
from approver.model.names import is_ip, parse_ip, within
from approver.model.request import NODE_PREFIX, Content
from approver.model.text import listing, show
from approver.policy.inquiry import Inquiry
from approver.settings.schema import Dns
from approver.settings.values import matcher

# EC2's metadata service over IPv6 is what link-local is refused for, but lies outside that range.
_METADATA_SERVICE = ip_address("fd00:ec2::254")
_DNS_HINT = "Correct the node's addresses or their DNS records, or widen the `dns` settings."


def try_weaker_proofs(inquiry: Inquiry, content: Content, name: str, owned: list[str]) -> Finding | None:
    """Replace the NoHost finding if a proof applies. `owned` are the SANs that are not floating."""
    reasons = {finding.reason for finding in inquiry.findings}
    if inquiry.policy.require_machine or reasons - {Reason.ADDRESS_CONFLICT} != {Reason.NO_HOST}:
        return None
    (no_host,) = (finding for finding in inquiry.findings if finding.reason is Reason.NO_HOST)
    inquiry.findings.remove(no_host)
    shortfall = _certificate_shortfall(inquiry, name, owned)
    if shortfall is None:
        inquiry.evidence += [Evidence(san, "the kubelet's current certificate") for san in owned]
        return Finding(Reason.CERTIFICATE_RENEWED, f"The current certificate of {name} already carries every SAN")
    if any(map(is_ip, owned)):
        for source in inquiry.sources(Family.EGRESS):
            inquiry.working(source)
    if inquiry.settings.dns:
        _check_dns_rules(inquiry, inquiry.settings.dns, content, name, owned)
        return Finding(Reason.DNS_VERIFIED, f"Every SAN of {name} meets the DNS rules")
    inquiry.findings.append(replace(no_host, message=no_host.message + shortfall))
    return None


def _certificate_shortfall(inquiry: Inquiry, name: str, owned: list[str]) -> str | None:
    """Return None if the current certificate proves the request, else a clause for the message."""
    if not all(map(inquiry.working, inquiry.sources(Family.KUBELET_CA))):
        return "; its current certificate was not tried, as the kubelet CA could not be read"
    bundles, node = inquiry.read(keys.KUBELET_CA, KubeletCA), inquiry.node(name)
    if not bundles or node is None:
        return ""
    ip = parse_ip(next((address for kind, address in node.addresses if kind == "InternalIP"), ""))
    if ip is None or not node.kubelet_port:
        return "; its current certificate was not tried, as the Node has no InternalIP or kubelet port"
    if ip.is_link_local or ip.is_unspecified or ip.is_multicast or ip == _METADATA_SERVICE:
        return f"; its current certificate was not tried, as {ip} is link-local or no host's address"
    presented = inquiry.ask(Handshake(str(ip), node.kubelet_port, bundles[0].pem), Certificate, max_age=60, retry=20)
    if presented is None:
        return "; its current certificate was not tried yet"
    flaw = presented.cause if isinstance(presented, Failure) else _flaw(presented, name, owned, inquiry.now)
    return None if flaw is None else f"; its current certificate proves nothing: {flaw}"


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
    broken = _broken_name_rules(dns, content.dns_names, name)
    # Names that break a rule are not looked up: a requester must not choose what we ask DNS.
    if dns.resolve and not broken:
        broken += _broken_lookups(inquiry, dns, content.dns_names or (name,), ips)
    networks = listing(map(str, dns.networks))
    broken += [f"{ip} is outside dns.networks ({networks})" for ip in ips if not within(ip, dns.networks)]
    for message in broken:
        inquiry.find(Reason.UNKNOWN_ADDRESS, message, _DNS_HINT)
    if not inquiry.findings:
        inquiry.evidence += [Evidence(san, "DNS rules") for san in owned]


def _broken_name_rules(dns: Dns, names: tuple[str, ...], node: str) -> list[str]:
    broken = []
    if len(names) > dns.max_names:
        broken.append(f"dns.maxNames allows {dns.max_names}, but there are {len(names)} DNS SANs: {listing(names)}")
    for name in names:
        if not matcher(dns.name_pattern)(name):
            broken.append(f"{name} does not match dns.namePattern, {dns.name_pattern}")
        if dns.hostname_check and name != node and not name.startswith(f"{node}."):
            broken.append(f"{name} is not the node's name, {node}, or that name plus a domain")
    return broken


def _broken_lookups(inquiry: Inquiry, dns: Dns, names: tuple[str, ...], ips: list[str]) -> list[str]:
    broken, answers = [], {}
    for name in names:
        answer = inquiry.ask(Lookup(name), Addresses, max_age=15)
        if not isinstance(answer, Addresses):
            cause = answer.cause if answer else "no answer yet"
            inquiry.unavailable(f"Cannot resolve {name}: {cause}", "Check the resolver, or set dns.nameservers.")
            continue
        answers[name] = answer.ips
        if not answer.ips:
            broken.append(f"{name} should resolve, but has no address in DNS")
        if outside := [ip for ip in answer.ips if not within(ip, dns.networks)]:
            broken.append(f"{name} resolves to {listing(outside)}, outside dns.networks")
    if len(answers) == len(names):
        resolved = sorted({ip for found in answers.values() for ip in found})
        where = f"the addresses of {listing(names)} in DNS ({listing(resolved)})"
        broken += [f"{ip} is not among {where}" for ip in ips if ip not in resolved]
    return broken
