"""The certificate that the signer has put on a request."""

from base64 import b64decode
from hashlib import sha256
from typing import NamedTuple

from cryptography import x509
from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives.serialization import Encoding, PublicFormat

from approver.kube.fields import Json, text
from approver.model.names import normalise

UNREADABLE = (
    ValueError,
    TypeError,
    UnsupportedAlgorithm,
    x509.DuplicateExtension,
    x509.InvalidVersion,
    x509.UnsupportedGeneralNameType,
)


class Issued(NamedTuple):
    subject: tuple[tuple[str, str], ...]
    serial: str
    """In hex."""
    not_after: float
    certificate: x509.Certificate

    @property
    def key_sha256(self) -> str | None:
        try:
            key = self.certificate.public_key().public_bytes(Encoding.DER, PublicFormat.SubjectPublicKeyInfo)
        except UNREADABLE:
            return None
        return sha256(key).hexdigest()

    @property
    def sans(self) -> tuple[str, ...]:
        try:
            return sans_of(self.certificate)
        except UNREADABLE:
            return ()


def read_issued(obj: Json) -> Issued | None:
    """Return None if there is none yet, or none that can be read."""
    try:
        certificate = x509.load_pem_x509_certificate(b64decode(text(obj, "status", "certificate")))
        subject = tuple((field.rfc4514_attribute_name, str(field.value)) for field in certificate.subject)
        not_after = certificate.not_valid_after_utc.timestamp()
        return Issued(subject, f"{certificate.serial_number:x}", not_after, certificate)
    except UNREADABLE:
        return None


def sans_of(certificate: x509.Certificate) -> tuple[str, ...]:
    """Raises one of UNREADABLE."""
    return tuple(
        normalise(str(san.value))
        for extension in certificate.extensions
        if isinstance(extension.value, x509.SubjectAlternativeName)
        for san in extension.value
        if isinstance(san, x509.DNSName | x509.IPAddress)
    )
