"""The CA to which a kubelet's current certificate must chain."""

from dataclasses import replace
from functools import partial
from pathlib import Path

from cryptography import x509
from cryptography.hazmat.primitives.serialization import Encoding

from approver.errors import InputError
from approver.kube.fields import Json, text
from approver.kube.resources import CONFIG_MAPS
from approver.model.inventory import Family, KubeletCA
from approver.model.sources import Listed, Source
from approver.sources.interface import Feed, File, Inventory

SOURCE = Source(Family.KUBELET_CA.value, Family.KUBELET_CA, "the kubelet CA")


def inventory(file: Path | None) -> Inventory:
    if file:
        return File(SOURCE, file, partial(_parse_file, file))
    config_map = replace(CONFIG_MAPS, namespace="openshift-config-managed", name="csr-controller-ca")
    return Feed(SOURCE, config_map, _read_config_map, optional=True)


def _read_config_map(obj: Json) -> KubeletCA | None:
    pem = text(obj, "data", "ca-bundle.crt")
    return KubeletCA(pem) if pem else None


def _parse_file(path: Path, content: str) -> Listed:
    """Keep the certificates alone, as the file may hold a key too."""
    try:
        certificates = x509.load_pem_x509_certificates(content.encode())
    except ValueError:
        raise InputError(f"{path}: kubeletCA.file should hold PEM certificates, but does not.") from None
    pem = "".join(certificate.public_bytes(Encoding.PEM).decode() for certificate in certificates)
    return Listed(SOURCE.name, {"file": KubeletCA(pem)})
