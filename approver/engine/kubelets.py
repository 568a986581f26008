"""Look at one kubelet's certificate, in the same way for the command and the daemon."""

from contextlib import suppress
from dataclasses import replace
from typing import TYPE_CHECKING, NamedTuple

from cryptography import x509

from approver.errors import ApiError, SourceError
from approver.kube.fields import text
from approver.kube.network import inline_or_file
from approver.kube.resources import CONFIG_MAPS
from approver.model import keys
from approver.model.certificates import NotServed, Served
from approver.model.inventory import Family, KubeletCA, Node
from approver.policy.facts import Facts
from approver.policy.rules.kubelet import kubelet_address
from approver.settings.schema import Settings
from approver.sources.probes import handshake

if TYPE_CHECKING:
    from approver.kube.client import Client


_ROOT_CA = replace(CONFIG_MAPS, namespace="kube-public", name="kube-root-ca.crt")


class Authority(NamedTuple):
    pem: str
    origin: str

    @property
    def expires(self) -> float:
        """During a rotation the bundle has the old CA too, so the last one counts. Raises SourceError."""
        try:
            return max(ca.not_valid_after_utc for ca in x509.load_pem_x509_certificates(self.pem.encode())).timestamp()
        except ValueError:
            raise SourceError("the CA bundle holds no usable certificate") from None


def configured_authority(settings: Settings, facts: Facts) -> Authority | None:
    """Raises SourceError if kubeletCA.file is set and cannot be read: another CA would give wrong answers."""
    if found := [item.pem for item in facts.items(keys.KUBELET_CA) if isinstance(item, KubeletCA)]:
        where = settings.kubelet_ca.file or "the ConfigMap openshift-config-managed/csr-controller-ca"
        return Authority(found[0], f"kubeletCA, from {where}")
    if settings.kubelet_ca.file:
        raise SourceError(f"kubeletCA.file cannot be read: {facts.health(Family.KUBELET_CA).error}")
    return None


def connection_authority(client: "Client") -> Authority:
    """Raises SourceError."""
    cluster = client.login.target.cluster
    try:
        pem = inline_or_file(cluster.certificate_authority_data, cluster.certificate_authority)
    except (OSError, ValueError):
        pem = b""
    if not pem:
        raise SourceError("the kubeconfig names no CA that can be read. Set kubeletCA.file")
    return Authority(pem.decode("ascii", "ignore"), "the cluster's own CA, as the connection to the API server has it")


async def published_authority(client: "Client") -> Authority:
    """Prefer the CA that the cluster publishes, as an operator's kubeconfig may be for a proxy. Raises SourceError."""
    with suppress(ApiError):
        if pem := text(await client.find(_ROOT_CA.path(_ROOT_CA.name)), "data", "ca.crt"):
            return Authority(pem, f"the cluster's own CA, from the ConfigMap {_ROOT_CA.namespace}/{_ROOT_CA.name}")
    return connection_authority(client)


async def look_at(node: Node, authority: Authority) -> Served | NotServed:
    """Raises SourceError if the CA is unusable."""
    address = kubelet_address(node)
    return NotServed(address) if isinstance(address, str) else await handshake.look_at(*address, authority.pem)
