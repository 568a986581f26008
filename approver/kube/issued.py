"""The certificate that the signer has put on a request."""

from base64 import b64decode
from typing import NamedTuple

from cryptography import x509

from approver.kube.fields import Json, text


class Issued(NamedTuple):
    subject: tuple[tuple[str, str], ...]
    serial: int
    not_after: float


def read_issued(obj: Json) -> Issued | None:
    """Return None if there is none yet, or none that can be read."""
    try:
        certificate = x509.load_pem_x509_certificate(b64decode(text(obj, "status", "certificate")))
        subject = tuple((field.rfc4514_attribute_name, str(field.value)) for field in certificate.subject)
        return Issued(subject, certificate.serial_number, certificate.not_valid_after_utc.timestamp())
    except (ValueError, TypeError, x509.InvalidVersion):
        return None
