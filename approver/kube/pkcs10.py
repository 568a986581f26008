"""Decode a request's PEM block, refusing whatever Go's signer could read differently from us."""

import binascii
import hashlib
import re
import warnings
from ipaddress import IPv4Address, IPv6Address
from typing import Any

from cryptography import x509
from cryptography.exceptions import InternalError, UnsupportedAlgorithm
from cryptography.hazmat.primitives.asymmetric import ec, ed25519, rsa
from cryptography.hazmat.primitives.serialization import Encoding, PublicFormat

from approver.model.names import normalise
from approver.model.request import Content

MAX_BYTES = 128 * 1024
MAX_SANS = 1024

_PEM = re.compile(
    rb"-----BEGIN CERTIFICATE REQUEST-----[ \t]*\r?\n([A-Za-z0-9+/= \t\r\n]*\n)-----END CERTIFICATE REQUEST-----"
)
_EXTENSION_REQUEST = "1.2.840.113549.1.9.14"
# Go drops a subject field of a string type that it does not know, and decodes some others its own way.
_PLAIN_STRING_TAGS = (0x0C, 0x13, 0x16)
_OTHER_STRINGS = {0x12: "NumericString", 0x14: "T61String", 0x1C: "UniversalString", 0x1E: "BMPString"}
# By their OIDs, as older releases of the library have no classes for them.
_ML_DSA = {f"2.16.840.1.101.3.4.3.{last}": f"ML-DSA-{size}" for last, size in ((17, 44), (18, 65), (19, 87))}
_CLASSIC = {oid for name, oid in vars(x509.SignatureAlgorithmOID).items() if name.isupper() and "ML_" not in name}
_LIBRARY_ERRORS = (ValueError, TypeError, KeyError, InternalError, UnsupportedAlgorithm, x509.InvalidVersion)

# Node names often make a CN longer than X.520's 64 characters. Kubernetes does not mind.
warnings.filterwarnings("ignore", module=__name__)


class MalformedError(Exception):
    """The text completes the sentence "Expected one plain PKCS#10 request, but"."""


class UnverifiableError(Exception):
    """The text names an algorithm that the installed library cannot verify, and that the signer may well accept."""


def decode(encoded: str) -> Content:
    """Verify and read spec.request."""
    try:
        request = _load(encoded)
        _require_support(request)
        if not request.is_signature_valid:
            raise MalformedError("its signature does not verify")
        attributes = [attribute.oid.dotted_string for attribute in request.attributes]
        if attributes not in ([], [_EXTENSION_REQUEST]):
            raise MalformedError("it has attributes other than one PKCS#9 extension request")
        return _content(request)
    except x509.DuplicateExtension as error:
        raise MalformedError(f"it repeats the extension {error.oid.dotted_string}") from None
    except _LIBRARY_ERRORS:
        raise MalformedError("its block is not well-formed DER with a supported key and signature") from None


def _require_support(request: x509.CertificateSigningRequest) -> None:
    if (algorithm := request.signature_algorithm_oid) in _CLASSIC:
        return
    try:
        request.public_key()
    except _LIBRARY_ERRORS:
        raise UnverifiableError(_ML_DSA.get(algorithm.dotted_string, algorithm.dotted_string[:100])) from None


def peek_subject(encoded: str) -> tuple[tuple[str, str], ...]:
    """Read only the subject, unverified, of a request that is already settled."""
    try:
        return _subject(_load(encoded))
    except (MalformedError, *_LIBRARY_ERRORS):
        return ()


def _load(encoded: str) -> x509.CertificateSigningRequest:
    pem = _base64(encoded.encode(errors="replace"), "spec.request")
    if len(pem) > MAX_BYTES:
        raise MalformedError(f"it has {len(pem)} bytes, over the limit of {MAX_BYTES}")
    block = _PEM.fullmatch(pem.strip())
    if block is None:
        raise MalformedError("it is not one PEM block with only white space around it")
    return x509.load_der_x509_csr(_base64(block[1], "its PEM block"))


def _base64(data: bytes, what: str) -> bytes:
    try:
        return binascii.a2b_base64(data.translate(None, b" \t\r\n"), strict_mode=True)
    except binascii.Error:
        raise MalformedError(f"{what} is not base64") from None


def _subject(request: x509.CertificateSigningRequest) -> tuple[tuple[str, str], ...]:
    fields = []
    for attribute in request.subject:
        name, tag = attribute.rfc4514_attribute_name, _string_tag(attribute)
        if tag not in _PLAIN_STRING_TAGS:
            name += f" as {_OTHER_STRINGS.get(tag, f'ASN.1 type {tag}')}"
        fields.append((name, str(attribute.value)))
    return tuple(fields)


def _string_tag(attribute: "x509.NameAttribute[Any]") -> int:
    """The library tells a field's string type only by writing it back, as SEQUENCE { SET { SEQUENCE { OID, value."""
    der, position = x509.Name([attribute]).public_bytes(), 0
    for _ in range(3):
        length = der[position + 1]
        position += 2 + (length - 0x80 if length > 0x80 else 0)
    return der[position + 2 + der[position + 1]]


def _content(request: x509.CertificateSigningRequest) -> Content:
    subject, (written, ips, others) = _subject(request), _sans(request)
    names, key = {name: normalise(name) for name in written}, request.public_key()
    return Content(
        subject,
        tuple(dict.fromkeys(names.values())),
        tuple(dict.fromkeys(ips)),
        tuple(others),
        *_strength(key, request.signature_algorithm_oid),
        key_sha256=hashlib.sha256(key.public_bytes(Encoding.DER, PublicFormat.SubjectPublicKeyInfo)).hexdigest(),
        spellings=tuple((normal, name) for name, normal in names.items() if name != normal),
    )


def _sans(request: x509.CertificateSigningRequest) -> tuple[list[str], list[str], list[str]]:
    try:
        extensions = [extension.value for extension in request.extensions]
    except x509.UnsupportedGeneralNameType:
        return [], [], ["X400Address or EDIPartyName"]
    if any(isinstance(extension, x509.BasicConstraints) and extension.ca for extension in extensions):
        raise MalformedError("it asks for CA:TRUE")
    sans = [san for extension in extensions if isinstance(extension, x509.SubjectAlternativeName) for san in extension]
    if len(sans) > MAX_SANS:
        raise MalformedError(f"it has {len(sans)} SANs, over the limit of {MAX_SANS}")
    names, ips, others = [], [], []
    for san in sans:
        if isinstance(san, x509.DNSName):
            names.append(san.value)
        elif isinstance(san.value, IPv4Address | IPv6Address):
            ips.append(normalise(str(san.value)))
        else:
            others.append(f"{type(san).__name__}:{san.value!s:.200}")
    return names, ips, others


def _strength(key: object, algorithm: x509.ObjectIdentifier) -> tuple[str, int]:
    if algorithm.dotted_string in _ML_DSA:
        return "ML-DSA", 0
    if isinstance(key, ec.EllipticCurvePublicKey):
        return "ECDSA", key.key_size
    if isinstance(key, rsa.RSAPublicKey):
        return "RSA", key.key_size
    # By name, as the library is retiring its DSA classes.
    if type(key).__name__ == "DSAPublicKey":
        return "DSA", getattr(key, "key_size", 0)
    if isinstance(key, ed25519.Ed25519PublicKey):
        return "Ed25519", 256
    raise MalformedError("its key is of a kind that Kubernetes does not sign")
