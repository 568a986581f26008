"""DER put together byte by byte, for requests that no library would build."""

import textwrap
from base64 import b64encode

from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec

_ECDSA_WITH_SHA256 = "2a8648ce3d040302"


def der(tag: int, *parts: bytes) -> bytes:
    body = b"".join(parts)
    size = len(body).to_bytes((len(body).bit_length() + 7) // 8 or 1)
    return bytes([tag]) + (size if len(body) < 128 else bytes([0x80 | len(size)]) + size) + body


def sequence(*parts: bytes) -> bytes:
    return der(0x30, *parts)


def oid(hexadecimal: str) -> bytes:
    return der(0x06, bytes.fromhex(hexadecimal))


def signed(info: bytes, key: ec.EllipticCurvePrivateKey) -> bytes:
    """Make a request of a CertificationRequestInfo, whatever that holds."""
    signature = der(0x03, b"\0", key.sign(info, ec.ECDSA(hashes.SHA256())))
    return sequence(info, sequence(oid(_ECDSA_WITH_SHA256)), signature)


def as_pem(data: bytes, label: str = "CERTIFICATE REQUEST") -> bytes:
    return f"-----BEGIN {label}-----\n{textwrap.fill(b64encode(data).decode(), 64)}\n-----END {label}-----\n".encode()
