"""The certificate that a kubelet presents now, and the CA that it must chain to."""

import socket
import ssl
from dataclasses import replace
from functools import lru_cache
from pathlib import Path

from cryptography import x509
from cryptography.hazmat.primitives.serialization import Encoding

from approver import documents
from approver.errors import InputError, SourceError
from approver.kube.fields import Json, text
from approver.kube.resources import CONFIG_MAPS
from approver.model.evidence import Certificate, Handshake
from approver.model.inventory import Family, KubeletCA
from approver.model.names import normalise
from approver.model.sources import Failed, Listed, Source
from approver.sources.feed import Feed

TIMEOUT = 3
SOURCE = Source(Family.KUBELET_CA.value, Family.KUBELET_CA, "the kubelet CA")


def _read_config_map(obj: Json) -> KubeletCA | None:
    pem = text(obj, "data", "ca-bundle.crt")
    return KubeletCA(pem) if pem else None


CONFIG_MAP_FEED = Feed(
    SOURCE, replace(CONFIG_MAPS, namespace="openshift-config-managed", name="csr-controller-ca"), _read_config_map
)


def read_ca_file(path: Path) -> Listed:
    """Keep the certificates alone, as the file may hold a key too and snapshots record this."""
    try:
        certificates = x509.load_pem_x509_certificates(documents.read_file(path, 16 << 20).encode())
    except ValueError:
        raise InputError(f"{path}: kubeletCA.file should hold PEM certificates, but does not.") from None
    pem = "".join(certificate.public_bytes(Encoding.PEM).decode() for certificate in certificates)
    return Listed(SOURCE.name, {"file": KubeletCA(pem)})


class CAFile:
    """Follows the rotation of a CA file."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._last: Listed | Failed = read_ca_file(path)

    def current(self) -> Listed | Failed:
        return self._last

    def poll(self) -> Listed | Failed | None:
        before = self._last
        try:
            self._last = read_ca_file(self._path)
        except InputError as error:
            self._last = Failed(SOURCE.name, str(error))
        return None if self._last == before else self._last


@lru_cache(maxsize=2)
def _context(ca: str) -> ssl.SSLContext:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname = False  # The rules compare the CN and SANs.
    context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN  # OpenShift's bundle holds intermediate signers.
    context.load_verify_locations(cadata=ca)
    return context


def shake_hands(question: Handshake) -> Certificate:
    """Do a TLS handshake and nothing more: the kubelet chose this address, so it may be anyone's."""
    where = f"{question.ip} port {question.port}"
    try:
        context = _context(question.ca)
    except (ssl.SSLError, TypeError):
        raise SourceError("the kubelet CA bundle holds no usable certificate") from None
    try:
        with (
            socket.create_connection((question.ip, question.port), TIMEOUT) as plain,
            context.wrap_socket(plain) as secure,
        ):
            return _describe(x509.load_der_x509_certificate(secure.getpeercert(binary_form=True) or b""))
    except ssl.SSLCertVerificationError as error:
        raise SourceError(f"the one at {where} does not verify against the CA ({error.verify_message})") from error
    except TimeoutError as error:
        raise SourceError(f"{where} did not answer within {TIMEOUT}s") from error
    except (OSError, OverflowError, ValueError) as error:
        raise SourceError(f"{where} presented none ({type(error).__name__})") from error


def _describe(certificate: x509.Certificate) -> Certificate:
    common_names = certificate.subject.get_attributes_for_oid(x509.NameOID.COMMON_NAME)
    sans = [
        normalise(str(san.value))
        for extension in certificate.extensions
        if isinstance(extension.value, x509.SubjectAlternativeName)
        for san in extension.value
        if isinstance(san, x509.DNSName | x509.IPAddress)
    ]
    return Certificate(
        common_name=",".join(str(name.value) for name in common_names),
        sans=tuple(sans),
        not_before=certificate.not_valid_before_utc.timestamp(),
        not_after=certificate.not_valid_after_utc.timestamp(),
    )
