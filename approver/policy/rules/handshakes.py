"""Proof by handshake: with no inventory, the network itself shows whose address this is.

A SAN is proved if the kubelet's current certificate has it. With policy.verifyByHandshake, so is an IP at which the
node's kubelet answers, and the node's own name unless DNS places it elsewhere.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from ipaddress import ip_address
from typing import NamedTuple

from approver.model import keys
from approver.model.evidence import (
    Addresses,
    Certificate,
    Failure,
    Handshake,
    Inconclusive,
    Lookup,
    NoCertificateYet,
    Sans,
    ServerCertificate,
)
from approver.model.inventory import Family, KubeletCA, Node
from approver.model.names import is_ip, parse_ip
from approver.model.request import NODE_PREFIX, Request
from approver.model.text import listing, show
from approver.policy.hosts.owners import Owners
from approver.policy.inquiry import Inquiry
from approver.policy.rules.case import Objection
from approver.policy.rules.proofs import Proof

KUBELET_PORT = 10250
"""On a port of its own choice, a node could point us at a NodePort or a web server that answers as a kubelet does."""
_MOST_IPS = 4
_ANSWER_SECONDS = 30
# A cloud's metadata service over IPv6 is what link-local is refused for, but lies outside that range.
_METADATA_SERVICE = ip_address("fd00:ec2::254")
_INIT = "`csr-approver init` proposes evidence that needs no handshake."
_DNS = f"Check the cluster's DNS. {_INIT}"


class Shortfall(NamedTuple):
    """Why the kubelet gave no proof."""

    clause: str
    hint: str = ""


def kubelet_address(node: Node) -> tuple[str, int] | str:
    """Return where a kubelet says that it serves, or else why that is not to be dialled."""
    ip = parse_ip(next((address for kind, address in node.addresses if kind == "InternalIP"), ""))
    if ip is None or not node.kubelet_port:
        return "the Node has no InternalIP or kubelet port"
    return _why_not_dialled(str(ip)) or (str(ip), node.kubelet_port)


def _why_not_dialled(value: str) -> str:
    ip = ip_address(value)
    is_no_hosts = ip.is_link_local or ip.is_unspecified or ip.is_multicast or ip == _METADATA_SERVICE
    return f"{ip} is link-local or no host's address" if is_no_hosts else ""


@dataclass
class Handshakes:
    """The handshakes for one serving request. `sans` are those that need a proof."""

    inquiry: Inquiry
    request: Request
    node: Node
    owners: Owners
    sans: list[str]
    may_prove_new_sans: bool

    _left: tuple[list[str], set[str]] | None = None
    """The SANs that its current certificate does not prove, and the IP at which that was asked for."""

    def by_answers(self) -> Proof | Shortfall | None:
        return self._prove_new(*self._left) if self._left else None

    def by_current_certificate(self) -> Proof | Shortfall | None:
        inquiry = self.inquiry
        if not all(map(inquiry.working, inquiry.sources(Family.KUBELET_CA))):
            return Shortfall("its current certificate was not tried, as the kubelet CA could not be read")
        if not (inquiry.read(keys.KUBELET_CA, KubeletCA) or inquiry.verifies_by_handshake()):
            return None
        if isinstance(address := kubelet_address(self.node), str):
            if self.may_prove_new_sans and not all(map(_why_not_dialled, self.node.ips.intersection(self.sans))):
                self._left = self.sans, set()
                return None
            return Shortfall(f"its current certificate was not tried, as {address}")
        answer = self._shake(*address)
        if answer is None or isinstance(answer, Inconclusive):
            return self._no_answer(*address, answer)
        flaw = answer.cause if isinstance(answer, Failure) else self._flaw(answer)
        new = [san for san in self.sans if flaw or (isinstance(answer, Certificate) and san not in answer.sans)]
        if not (flaw or new):
            message = f"The current certificate of {self.node.name} already carries every SAN"
            return Proof(message, "the kubelet's current certificate", self.sans)
        if self.may_prove_new_sans:
            # The kubelet may only be restarting, so its request must not be denied for having waited.
            inquiry.unsure |= type(answer) is Failure
            self._left = new, {address[0]}
            return None
        return Shortfall(f"its current certificate proves nothing: {flaw or f'it lacks {listing(new)}'}")

    def _shake(self, ip: str, port: int) -> Certificate | Failure | None:
        ca = next((bundle.pem for bundle in self.inquiry.read(keys.KUBELET_CA, KubeletCA)), "")
        waited = self.inquiry.server_now - self.request.created
        retry = 4 if waited < 20 else 20 if waited < 300 else 60
        return self.inquiry.ask(Handshake(ip, port, ca), Certificate, max_age=_ANSWER_SECONDS, retry=retry)

    def _flaw(self, certificate: Certificate) -> str:
        if not certificate.not_before <= self.inquiry.server_now <= certificate.not_after:
            return "it is expired or not yet valid"
        is_own = certificate.common_name == NODE_PREFIX + self.node.name
        return "" if is_own else f"it is for {show(certificate.common_name)}"

    def _no_answer(self, ip: str, port: int, failure: Failure | None) -> Shortfall:
        where = f"{ip} port {port}"
        self.inquiry.unsure |= self.may_prove_new_sans
        if failure is None:
            hint = "Nothing to do: it is judged again in a moment."
            self.inquiry.unavailable(f"The kubelet at {where} has not answered yet", hint)
            return Shortfall("its kubelet has not answered yet")
        if isinstance(failure, Inconclusive):
            hint = f"The daemon will try a handshake with {where}, and posts an Event if that fails. {_INIT}"
            return Shortfall(f"no handshake shows more, as {failure.cause}", hint)
        hint = (
            f"The handshake failed: {failure.cause}. It is tried again. Check that the kubelet listens at {where}, and "
            f"that no firewall or NAT keeps csr-approver's pods from it. {_INIT}"
        )
        return Shortfall(f"a handshake with its kubelet proves nothing: {failure.cause}", hint)

    def _prove_new(self, new: list[str], dialled: set[str]) -> Proof | Shortfall:
        """Each step starts only once those before it have passed, so that a bad request causes few calls."""
        name, ips = self.node.name, list(filter(is_ip, new))
        message = f"The kubelet of {name} answers at its IPs, and has its own name"
        proof = Proof(message, "a handshake with its kubelet", self.sans)
        if gaps := list(self._beyond_a_handshake(new, dialled)):
            return proof._replace(gaps=gaps)
        answers = {ip: self._shake(ip, KUBELET_PORT) for ip in ips}
        for ip, answer in answers.items():
            if not isinstance(answer, Certificate | NoCertificateYet):
                return self._no_answer(ip, KUBELET_PORT, answer)
            if isinstance(answer, Certificate) and (flaw := self._flaw(answer)):
                hint = f"Find out which computer has {ip}, and correct the other's --node-ip."
                gaps.append((f"The certificate at {ip} port {KUBELET_PORT} is not this node's: {flaw}", hint))
        if gaps:
            return proof._replace(gaps=gaps)
        if isinstance(conflicts := self._in_the_api_servers_certificate(new), Shortfall):
            return conflicts
        if conflicts or name not in new or is_ip(name) or "." not in name:
            return proof._replace(conflicts=conflicts)
        return proof._replace(gaps=list(self._elsewhere_in_dns()))

    def _beyond_a_handshake(self, new: list[str], dialled: set[str]) -> Iterator[Objection]:
        name, ips = self.node.name, list(filter(is_ip, new))
        for san in (san for san in new if san != name and not is_ip(san)):
            yield f"{show(san)} is not the node's own name, which is the only name that a handshake proves", _INIT
        for ip in ips:
            if ip not in self.node.ips:
                yield f"Node {name} does not list {ip}", "Wait for the kubelet to update its Node, or to ask again."
            elif why := _why_not_dialled(ip):
                yield f"No handshake is made, as {why}", "Set the kubelet's --node-ip."
        if len(dialled.union(ips)) > _MOST_IPS:
            hint = f"Set the kubelet's --node-ip. {_INIT}"
            yield f"Handshakes prove up to {_MOST_IPS} IPs, but there are {len(dialled.union(ips))}", hint
        if not any(map(is_ip, self.sans)):
            yield "A handshake proves a name only together with an IP", f"Set the kubelet's --node-ip. {_INIT}"

    def _in_the_api_servers_certificate(self, new: list[str]) -> list[Objection] | Shortfall:
        """That certificate has the virtual IPs and names of the API server that nobody has told us about."""
        if self.owners.is_control_plane(self.node.name):
            return []
        shown = self.inquiry.ask(ServerCertificate(), Sans, max_age=60)
        if not isinstance(shown, Sans):
            message = f"Cannot read the API server's certificate: {shown.cause if shown else 'no answer yet'}"
            self.inquiry.unavailable(message)
            return Shortfall("the API server's certificate is not known")
        hint = (
            "If it is a virtual IP or name of the API server, set the kubelet's --node-ip or hostname. If your "
            "installer lists every worker there, as KubeKey does, let `csr-approver init` propose a node group."
        )
        taken = (san for san in new if san in shown.values)
        return [
            (f"{show(san)} is in the API server's certificate, and this is no control-plane node", hint)
            for san in taken
        ]

    def _elsewhere_in_dns(self) -> Iterator[Objection]:
        """Whoever holds a bootstrap token chooses the node's name, and could choose a server's."""
        name, proved = self.node.name, set(filter(is_ip, self.sans))
        families = {":" in ip for ip in proved}
        # To a pod, a name of two labels such as vault.vault is a Service.
        for lookup in (Lookup(name), *[Lookup(name, is_searched=True)] * (name.count(".") == 1)):
            answer = self.inquiry.ask(lookup, Addresses, max_age=15)
            if not isinstance(answer, Addresses):
                self.inquiry.unavailable(f"Cannot resolve {name}: {answer.cause if answer else 'no answer yet'}", _DNS)
            elif answer.failure and not families <= {":" in ip for ip in answer.ips}:
                self.inquiry.unavailable(f"Cannot resolve {name} in both address families: {answer.failure}", _DNS)
            elif others := [ip for ip in answer.ips if (":" in ip) in families and ip not in proved]:
                hint = f"Correct that DNS record, or give the node a name of its own. {_INIT}"
                yield f"{name} resolves to {listing(others)}, which is no proved IP of this node", hint
