"""The certificate that a kubelet presents now."""

import asyncio
import ssl
from functools import lru_cache

from cryptography import x509

from approver.errors import SourceError
from approver.model.evidence import Certificate, Handshake
from approver.model.names import normalise

TIMEOUT = 3
_ODD_CERTIFICATE = (x509.DuplicateExtension, x509.InvalidVersion, x509.UnsupportedGeneralNameType)


@lru_cache(maxsize=2)
def _context(ca: str) -> ssl.SSLContext:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname = False  # The rules compare the CN and SANs.
    context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN  # OpenShift's bundle holds intermediate signers.
    context.load_verify_locations(cadata=ca)
    return context


async def shake_hands(question: Handshake) -> Certificate:
    try:
        context = _context(question.ca)
    except (ssl.SSLError, TypeError):
        raise SourceError("the kubelet CA bundle holds no usable certificate") from None
    return await _presented(question.ip, question.port, context)


async def presented_name(ip: str, port: int) -> str:
    """Return the common name that a kubelet presents, unverified. For advice only."""
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    return (await _presented(ip, port, context)).common_name


async def _presented(ip: str, port: int, context: ssl.SSLContext) -> Certificate:
    """Do a TLS handshake and nothing more: the kubelet chose this address, so it may be anyone's."""
    where = f"{ip} port {port}"
    try:
        async with asyncio.timeout(TIMEOUT):
            loop = asyncio.get_running_loop()
            transport, _ = await loop.create_connection(asyncio.Protocol, ip, port, ssl=context)
        presented = transport.get_extra_info("ssl_object").getpeercert(binary_form=True)
        transport.abort()
        return _describe(x509.load_der_x509_certificate(presented))
    except ssl.SSLCertVerificationError as error:
        raise SourceError(f"the one at {where} does not verify against the CA ({error.verify_message})") from error
    except TimeoutError as error:
        raise SourceError(f"{where} did not answer within {TIMEOUT}s") from error
    except (OSError, OverflowError, ValueError, *_ODD_CERTIFICATE) as error:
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
