"""Throwaway keys, requests and certificates."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from ipaddress import ip_address
from pathlib import Path
from typing import Any

from cryptography import x509
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat
from cryptography.x509.oid import NameOID


def new_key() -> ec.EllipticCurvePrivateKey:
    return ec.generate_private_key(ec.SECP256R1())


def node_subject(node: str) -> x509.Name:
    # Unvalidated, as a kubelet's CN may be longer than 64 characters.
    common_name = x509.NameAttribute(NameOID.COMMON_NAME, f"system:node:{node}", _validate=False)
    return x509.Name([x509.NameAttribute(NameOID.ORGANIZATION_NAME, "system:nodes"), common_name])


def alternative_names(values: Iterable[str | x509.GeneralName]) -> x509.SubjectAlternativeName:
    def general(value: str | x509.GeneralName) -> x509.GeneralName:
        if not isinstance(value, str):
            return value
        try:
            return x509.IPAddress(ip_address(value))
        except ValueError:
            return x509.DNSName(value)

    return x509.SubjectAlternativeName(map(general, values))


def request_pem(
    subject: x509.Name,
    sans: Iterable[str | x509.GeneralName] = (),
    key: Any = None,
    extensions: Iterable[x509.ExtensionType] = (),
) -> bytes:
    builder = x509.CertificateSigningRequestBuilder().subject_name(subject)
    for extension in (*([alternative_names(sans)] if sans else []), *extensions):
        builder = builder.add_extension(extension, critical=False)
    has_own_digest = type(key).__name__.startswith(("Ed25519", "MLDSA"))
    digest = None if has_own_digest else hashes.SHA256()
    return builder.sign(key or new_key(), digest).public_bytes(Encoding.PEM)


@dataclass(frozen=True)
class Pair:
    certificate: x509.Certificate
    key: ec.EllipticCurvePrivateKey

    @property
    def pem(self) -> str:
        return self.certificate.public_bytes(Encoding.PEM).decode()

    def save(self, stem: Path) -> tuple[Path, Path]:
        certificate, key = stem.with_suffix(".crt"), stem.with_suffix(".key")
        certificate.write_text(self.pem)
        key.write_bytes(self.key.private_bytes(Encoding.PEM, PrivateFormat.TraditionalOpenSSL, NoEncryption()))
        return certificate, key


def authority(name: str = "lab-ca", *, key_usage: bool = True, days: float = 3650) -> Pair:
    usage = x509.KeyUsage(True, False, False, False, False, True, True, False, False)
    subject = x509.Name([x509.NameAttribute(NameOID.COMMON_NAME, name)])
    return _sign(None, subject, [x509.BasicConstraints(ca=True, path_length=None), *[usage] * key_usage], days=days)


def self_signed(name: str) -> Pair:
    return _sign(
        None, x509.Name([x509.NameAttribute(NameOID.COMMON_NAME, name)]), [alternative_names([name])], days=365
    )


def issue(ca: Pair, node: str, sans: Iterable[str], days: float = 30, *, key_identifier: bool = True) -> Pair:
    """Issue a serving certificate that is a week old, with `days` to go. Below 0, it has expired."""
    issuer = [x509.AuthorityKeyIdentifier.from_issuer_public_key(ca.key.public_key())] if key_identifier else []
    return _sign(ca, node_subject(node), [alternative_names(sans), *issuer], days)


def _sign(ca: Pair | None, subject: x509.Name, extensions: list[x509.ExtensionType], days: float) -> Pair:
    key, now = new_key(), datetime.now(UTC)
    builder = x509.CertificateBuilder(
        issuer_name=ca.certificate.subject if ca else subject,
        subject_name=subject,
        public_key=key.public_key(),
        serial_number=x509.random_serial_number(),
    )
    builder = builder.not_valid_before(now - timedelta(days=7)).not_valid_after(now + timedelta(days=days))
    for extension in (*extensions, x509.SubjectKeyIdentifier.from_public_key(key.public_key())):
        builder = builder.add_extension(extension, critical=isinstance(extension, x509.BasicConstraints))
    return Pair(builder.sign(ca.key if ca else key, hashes.SHA256()), key)
