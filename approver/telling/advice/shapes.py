"""Where a handshake proves only part of a request: the setting that covers this node, and the next of its shape."""

import json
from collections.abc import Iterator
from ipaddress import ip_network

from approver.model import keys
from approver.model.decision import Fix
from approver.model.evidence import (
    Certificate,
    Failure,
    Handshake,
    NoCertificateYet,
    Sans,
    ServerCertificate,
    Untrusted,
)
from approver.model.inventory import ApiServerAddresses, ApiService, Node
from approver.model.names import Network, is_ip, within
from approver.model.request import Request
from approver.model.text import listing
from approver.model.times import TIMELESS
from approver.policy.hosts.assembly import Hosts
from approver.policy.hosts.owners import Owners
from approver.policy.inquiry import Inquiry
from approver.policy.rules.kubelet import Kubelet
from approver.policy.rules.names_in_dns import look_up, may_be_a_further_name, own_name_is_elsewhere
from approver.policy.rules.unreachable import is_public, is_unreachable, taken_on_its_word
from approver.sections.values import PUBLIC
from approver.telling.trial import Trial, would_approve

_MOST_IPS = 8


def shape_fix(trial: Trial, request: Request, sans: list[str]) -> Fix | None:
    """Offer policy.unreachableNetworks, policy.domains or both, once one of the node's IPs has answered."""
    trial, ips = trial.with_names_at(), list(filter(is_ip, sans))
    inquiry, policy = trial.inquiry, trial.settings.policy
    if (node := inquiry.node(request.node or "")) is None or len(ips) > _MOST_IPS:
        return None
    kubelet = Kubelet(inquiry, request, node)
    answers = {ip: kubelet.shake(ip) for ip in ips}
    if not (answered := list(filter(kubelet.has_answered_at, ips))):
        return None
    silent = [
        ip
        for ip, answer in answers.items()
        if isinstance(answer, Failure) and not isinstance(answer, NoCertificateYet | Untrusted)
    ]
    taken = taken_on_its_word(policy, node, ips, ())
    networks = list(dict.fromkeys(_network_for(trial, node, ip, ips, answered) for ip in silent if ip not in taken))
    domains = list(dict.fromkeys(_shared_domains(inquiry, node, sans, ips)))
    if None in networks or not (networks or domains):
        return None
    changed = trial.with_names_at(answered[0])
    changed = changed.with_policy(unreachable_networks=(*policy.unreachable_networks, *networks))
    for domain in domains:
        changed = changed.with_domain(domain)
    return _as_fix(list(map(str, networks)), domains) if would_approve(changed.judge(request)) else None


def _network_for(trial: Trial, node: Node, ip: str, ips: list[str], answered: list[str]) -> Network | str | None:
    """A liar chooses the IP, and so steers this advice. It gets no network that is known to hold anything else."""
    with_public = trial.with_policy(unreachable_networks=(PUBLIC,)).settings.policy
    is_the_one = is_public(node, ip) and ip in taken_on_its_word(with_public, node, ips, ())
    if is_the_one and not any(is_unreachable(with_public, node, other) for other in answered):
        return PUBLIC
    network = ip_network((ip, 64 if ":" in ip else 24), strict=False)
    return None if any(within(known, [network]) for known in _reachable_or_the_servers(trial.inquiry)) else network


def _reachable_or_the_servers(inquiry: Inquiry) -> Iterator[str]:
    for question, answer in inquiry.facts.answered().items():
        if isinstance(question, Handshake) and isinstance(answer.result, Certificate | NoCertificateYet | Untrusted):
            yield question.ip
        elif isinstance(question, ServerCertificate) and isinstance(answer.result, Sans):
            yield from answer.result.values
    yield from inquiry.policy.api_server_addresses
    yield from (value for found in inquiry.read(keys.API_SERVER, ApiServerAddresses) for value in found.values)
    yield from (ip for service in inquiry.read(keys.API_SERVICE, ApiService) for ip in service.ips)


def _shared_domains(inquiry: Inquiry, node: Node, sans: list[str], ips: list[str]) -> Iterator[str]:
    """The requester chose its names, so another Node must have a name in that domain too."""
    for name in (san for san in sans if "." in san and not is_ip(san)):
        domain = name.partition(".")[2]
        is_shared = any(other.name != node.name for other in inquiry.read(keys.domain(domain), Node))
        if is_shared and not may_be_a_further_name(name, node.name, ips, inquiry.policy.domains):
            yield domain


def _as_fix(networks: list[str], domains: list[str]) -> Fix:
    conditions = [f"{network} holds only your nodes" for network in networks if network != PUBLIC]
    conditions += ["you accept a node's word for its public IP, which may be a stranger's"] * (PUBLIC in networks)
    conditions += [f"only your nodes have names under {listing(domains)}"] * bool(domains)
    condition = f"Check first that {', and that '.join(conditions)}. If so"
    policy = {key: values for key, values in (("unreachableNetworks", networks), ("domains", domains)) if values}
    lines = (f"to policy.{key} in the settings: {', '.join(map(json.dumps, new))}" for key, new in policy.items())
    return Fix({"policy": policy}, "", condition, f"{condition}, add {', and '.join(lines)}.")


def is_shown_to_be_anothers(trial: Trial, request: Request, sans: list[str]) -> bool:
    """Say whether a handshake, DNS or the API server's certificate has placed one of the SANs elsewhere.

    A host entry would get such a request approved, and must not be offered.
    """
    inquiry = trial.with_names_at().inquiry
    if (node := inquiry.node(request.node or "")) is None or Hosts(inquiry).candidates(node.name):
        return False
    kubelet, ips = Kubelet(inquiry, request, node), list(filter(is_ip, sans))
    for ip in ips:
        kubelet.shake(ip)
    names = (name for name in sans if "." in name and not is_ip(name))
    if any(map(kubelet.who_else_is_at, ips)) or any(
        any(own_name_is_elsewhere(name, look_up(inquiry, name, ips), ips)) for name in names
    ):
        return True
    servers = inquiry.ask(ServerCertificate(), Sans, max_age=TIMELESS)
    is_a_worker = not Owners(Hosts(inquiry), node.name).is_control_plane(node.name)
    return is_a_worker and isinstance(servers, Sans) and not set(sans).isdisjoint(servers.values)
