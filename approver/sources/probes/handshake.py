"""The certificate that a kubelet presents now."""

import asyncio
import os
import ssl
from functools import lru_cache

from cryptography import x509

from approver.errors import SourceError
from approver.kube.handshakes import BoundedContext
from approver.kube.issued import UNREADABLE, sans_of
from approver.model.certificates import NotServed, Served, Trust
from approver.model.evidence import Certificate, Failure, NoAnswer, NoCertificateYet, NoRoute, Refused, Untrusted

TIMEOUT = 3
AT_ONCE = 16
# OpenSSL's numbers, for which Python has no names.
_NO_CHECK_TIME = 0x200000
_SELF_SIGNED_CODES = (18, 19)


class HandshakeError(SourceError):
    def __init__(self, failure: Failure, *, could_connect: bool, refusal: ssl.SSLCertVerificationError | None = None):
        super().__init__(failure.cause)
        self.failure = failure
        self.could_connect = could_connect
        self.refusal = refusal


@lru_cache(maxsize=4)
def _context(ca: str | None, *, at_any_time: bool = False) -> ssl.SSLContext:
    """Return a TLS context that trusts the CA, or with none verifies nothing. Raises SourceError."""
    context = BoundedContext(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname = False  # The rules compare the CN and SANs.
    context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN  # OpenShift's bundle holds intermediate signers.
    context.verify_flags |= _NO_CHECK_TIME if at_any_time else 0
    try:
        if ca is None:
            context.verify_mode = ssl.CERT_NONE
        else:
            context.load_verify_locations(cadata=ca)
    except (ssl.SSLError, TypeError, ValueError):
        raise SourceError("the kubelet CA bundle holds no usable certificate") from None
    return context


async def shake_hands(ip: str, port: int, ca: str) -> Certificate:
    """Raises SourceError."""
    return (await _presented(ip, port, _context(ca)))[0]


async def look_at(ip: str, port: int, ca: str) -> Served | NotServed:
    """Describe the certificate even if it is not trusted, which takes a second handshake. Raises SourceError."""
    trust, why = Trust.TRUSTED, ""
    try:
        try:
            seen, serial, issuer = await _presented(ip, port, _context(ca, at_any_time=True))
        except HandshakeError as error:
            if error.refusal is None:
                raise
            trust = Trust.OWN_ROOT if error.refusal.verify_code in _SELF_SIGNED_CODES else Trust.UNTRUSTED
            why = error.refusal.verify_message
            seen, serial, issuer = await _presented(ip, port, _context(None))
    except HandshakeError as error:
        return NotServed(str(error), error.could_connect, has_none=isinstance(error.failure, NoCertificateYet))
    return Served(seen.common_name, seen.sans, seen.not_before, seen.not_after, serial, trust, why, issuer)


async def _presented(ip: str, port: int, context: ssl.SSLContext) -> tuple[Certificate, str, str]:
    """Return the certificate, its serial and issuer. Send nothing but the handshake: the address may be anyone's."""
    where, loop, plain = f"{ip} port {port}", asyncio.get_running_loop(), None
    try:
        async with asyncio.timeout(TIMEOUT):
            plain, protocol = await loop.create_connection(asyncio.Protocol, ip, port)
            secure = await loop.start_tls(plain, protocol, context)
        if secure is None:
            raise ConnectionResetError
        certificate = x509.load_der_x509_certificate(secure.get_extra_info("ssl_object").getpeercert(binary_form=True))
        return _describe(certificate), f"{certificate.serial_number:x}", _issuer(certificate)
    except ssl.SSLCertVerificationError as error:
        failure = Untrusted(f"the certificate at {where} does not verify against the CA ({error.verify_message})")
        raise HandshakeError(failure, could_connect=True, refusal=error) from error
    except (OSError, OverflowError, *UNREADABLE) as error:
        raise HandshakeError(_failure_of(error, where), could_connect=bool(plain)) from error
    finally:
        if plain:
            plain.abort()


def _failure_of(error: Exception, where: str) -> Failure:
    if isinstance(error, TimeoutError):
        return NoAnswer(f"{where} did not answer within {TIMEOUT}s")
    if isinstance(error, ConnectionRefusedError):
        return Refused(f"{where} refused the connection")
    if isinstance(error, ssl.SSLError) and error.reason == "TLSV1_ALERT_INTERNAL_ERROR":
        return NoCertificateYet(f"the kubelet at {where} has no certificate to show")
    if isinstance(error, ssl.SSLError):
        return Failure(f"{where} does not speak TLS as a kubelet does ({error.reason or 'it hung up'})")
    if isinstance(error, ConnectionError):
        return Failure(f"{where} closed the connection before it showed a certificate")
    if isinstance(error, OSError):
        return NoRoute(
            f"there is no route to {where} ({os.strerror(error.errno) if error.errno else 'no reason given'})"
        )
    return Failure(f"{where} is no port, or showed a certificate that cannot be read")


def _describe(certificate: x509.Certificate) -> Certificate:
    common_names = certificate.subject.get_attributes_for_oid(x509.NameOID.COMMON_NAME)
    return Certificate(
        common_name=",".join(str(name.value) for name in common_names),
        sans=sans_of(certificate),
        not_before=certificate.not_valid_before_utc.timestamp(),
        not_after=certificate.not_valid_after_utc.timestamp(),
    )


def _issuer(certificate: x509.Certificate) -> str:
    """An old and a new CA often have one name, so add the start of the key's identifier."""
    keys = (
        one.value.key_identifier for one in certificate.extensions if isinstance(one.value, x509.AuthorityKeyIdentifier)
    )
    return "/".join([certificate.issuer.rfc4514_string()[:200], *(key.hex()[:8] for key in keys if key)])
