"""Where a node's kubelet may be dialled, and what each answer shows."""

from collections.abc import Callable
from ipaddress import ip_address

from approver.model import keys
from approver.model.evidence import Certificate, Failure, Handshake, NoCertificateYet
from approver.model.inventory import KubeletCA, Node
from approver.model.names import parse_ip
from approver.model.request import NODE_PREFIX, Request
from approver.model.text import show
from approver.policy.inquiry import Inquiry

KUBELET_PORT = 10250
"""On a port of its own choice, a node could point us at a NodePort or a web server that answers as a kubelet does."""
_ANSWER_SECONDS = 30
_METADATA_SERVICES = frozenset(
    map(
        ip_address,
        (
            "100.100.100.200",  # Alibaba Cloud
            "168.63.129.16",  # Azure
            "192.0.0.192",  # Oracle Cloud
            "fd00:c1::a9fe:a9fe",  # Oracle Cloud
            "fd00:ec2::254",  # AWS
            "fd00:ec2::23",  # AWS, for the identities of pods
            "fd20:ce::254",  # Google Cloud
            "fd00:42::42",  # Scaleway
            "fd00:a9fe:a9fe::1",  # Akamai
        ),
    )
)
"""Those that we know of outside the link-local ranges, where most clouds have theirs."""


def why_no_hosts(value: str) -> str:
    """Say why an IP is neither dialled nor given to a node, or nothing."""
    ip = ip_address(value)
    is_no_hosts = ip.is_link_local or ip.is_unspecified or ip.is_multicast or ip in _METADATA_SERVICES
    return f"{ip} is link-local or no host's address" if is_no_hosts else ""


def kubelet_address(node: Node, is_last_resort: Callable[[str], bool] = lambda _: False) -> tuple[str, int] | str:
    """Return where a kubelet says that it serves, or else why that is not to be dialled."""
    listed = (parse_ip(value) for kind in ("InternalIP", "ExternalIP") for of, value in node.addresses if of == kind)
    ips = [str(ip) for ip in listed if ip is not None]
    if not (ips and node.kubelet_port):
        return "the Node has no IP or no kubelet port"
    ip = next((ip for ip in ips if not is_last_resort(ip)), ips[0])
    return why_no_hosts(ip) or (ip, node.kubelet_port)


class Kubelet:
    """The handshakes that one decision has asked for."""

    def __init__(self, inquiry: Inquiry, request: Request, node: Node) -> None:
        self._inquiry = inquiry
        self._node = node
        self._ca = next((bundle.pem for bundle in inquiry.read(keys.KUBELET_CA, KubeletCA)), "")
        waited = inquiry.server_now - request.created
        self._retry = 4 if waited < 20 else 20 if waited < 300 else 60
        self._answers: dict[tuple[str, int], Certificate | Failure | None] = {}
        self._has_a_certificate = False

    def shake(self, ip: str, port: int = KUBELET_PORT) -> Certificate | Failure | None:
        """Return None while the answer is on its way."""
        if (ip, port) not in self._answers:
            question = Handshake(ip, port, self._ca)
            answer = self._inquiry.ask(question, Certificate, max_age=_ANSWER_SECONDS, retry=self._retry)
            self._answers[ip, port] = answer
            self._has_a_certificate |= isinstance(answer, Certificate) and not self.flaw(answer)
        return self._answers[ip, port]

    def flaw(self, certificate: Certificate) -> str:
        if not certificate.not_before <= self._inquiry.server_now <= certificate.not_after:
            return "it is expired or not yet valid"
        is_own = certificate.common_name == NODE_PREFIX + self._node.name
        return "" if is_own else f"it is for {show(certificate.common_name)}"

    def shows_its_certificate_at(self, ip: str) -> bool:
        answer = self._answers.get((ip, KUBELET_PORT))
        return isinstance(answer, Certificate) and not self.flaw(answer)

    def has_answered_at(self, ip: str) -> bool:
        """A kubelet has one certificate for all its IPs. So once it has shown that, an alert is another kubelet's."""
        is_alert = isinstance(self._answers.get((ip, KUBELET_PORT)), NoCertificateYet)
        return self.shows_its_certificate_at(ip) or (is_alert and not self._has_a_certificate)

    def who_else_is_at(self, ip: str) -> str:
        """Say what shows that another computer has an IP, or nothing."""
        answer, where = self._answers.get((ip, KUBELET_PORT)), f"{ip} port {KUBELET_PORT}"
        if isinstance(answer, Certificate) and (flaw := self.flaw(answer)):
            return f"The certificate at {where} is not this node's: {flaw}"
        if isinstance(answer, NoCertificateYet) and self._has_a_certificate:
            return (
                f"The kubelet at {where} is another one: it has no certificate, and that of {self._node.name} has one"
            )
        return ""
