"""Requests put together byte by byte, since no library builds the odd ones."""

from ipaddress import ip_address

from cryptography.hazmat.primitives.serialization import Encoding, PublicFormat

from lab import pki
from lab.der import as_pem, der, oid, sequence, signed

UTF8, PRINTABLE, T61, IA5, UNIVERSAL, BMP = 0x0C, 0x13, 0x14, 0x16, 0x1C, 0x1E
CN, ORG, SAN, CONSTRAINTS = "550403", "55040a", "551d11", "551d13"
PKCS9, MICROSOFT, PASSWORD = "2a864886f70d01090e", "2b06010401823702010e", "2a864886f70d010907"


def field(kind, value, tag=UTF8):
    return sequence(oid(kind), der(tag, value.encode({BMP: "utf-16-be", UNIVERSAL: "utf-32-be"}.get(tag, "utf-8"))))


def dns(name):
    return der(0x82, name.encode())


def ip(text):
    return der(0x87, ip_address(text).packed)


def extension(kind, value, critical=False):
    return sequence(oid(kind), der(0x01, b"\xff") if critical else b"", der(0x04, value))


def sans(*names, **more):
    return extension(SAN, sequence(*names), **more)


def attribute(*extension_lists, kind=PKCS9):
    return sequence(oid(kind), der(0x31, *sorted(sequence(*extensions) for extensions in extension_lists)))


NODES, W1, GOOD, EVIL = field(ORG, "system:nodes"), field(CN, "system:node:w1"), sans(dns("w1")), sans(dns("evil"))


def request(*attributes, subject=((NODES,), (W1,)), version=0, trailer=b"", label="CERTIFICATE REQUEST"):
    key = pki.new_key()
    info = sequence(
        der(0x02, bytes([version])),
        sequence(*(der(0x31, *sorted(fields)) for fields in subject)),
        key.public_key().public_bytes(Encoding.DER, PublicFormat.SubjectPublicKeyInfo),
        der(0xA0, *(attributes or [attribute([GOOD])])),
    )
    return as_pem(signed(info, key) + trailer, label)


def with_sans(*names):
    return request(attribute([sans(*names)]))


def with_name(*fields):
    return request(subject=((NODES,), *((one,) for one in fields)))


APPROVED = "HostVerified"
# For the node w1, whose host has w1, 192.0.2.1 and 2001:db8::1.
ODD = {
    "plain": (request(), APPROVED),
    "CRLF and white space": (b"\r\n\n" + request().replace(b"\n", b"\r\n") + b"\n \t\n", APPROVED),
    "no final newline": (request().rstrip(), APPROVED),
    "CN first": (request(subject=((W1,), (NODES,))), APPROVED),
    "O and CN in one RDN": (request(subject=((NODES, W1),)), APPROVED),
    "PrintableString": (with_name(field(CN, "system:node:w1", PRINTABLE)), APPROVED),
    "IA5String": (with_name(field(CN, "system:node:w1", IA5)), APPROVED),
    "capitals and a dot": (with_sans(dns("W1.")), APPROVED),
    "repeated SANs": (with_sans(dns("w1"), dns("w1"), ip("192.0.2.1"), ip("192.0.2.1")), APPROVED),
    "mapped and IPv6": (with_sans(ip("::ffff:192.0.2.1"), ip("2001:db8::1")), APPROVED),
    "critical SAN": (request(attribute([sans(dns("w1"), critical=True)])), APPROVED),
    "CA:FALSE": (request(attribute([GOOD, extension(CONSTRAINTS, sequence())])), APPROVED),
    "unknown extension": (request(attribute([GOOD, extension("2a0304", EVIL)])), APPROVED),
    "two blocks": (request() + request(attribute([EVIL])), "Malformed"),
    "hidden first block": (b"x" + request() + request(attribute([EVIL])), "Malformed"),
    "indented first block": (b" " + request() + request(attribute([EVIL])), "Malformed"),
    "text after": (request() + b"thanks", "Malformed"),
    "PEM headers": (request().replace(b"-\n", b"-\nProc-Type: x\n\n", 1), "Malformed"),
    "another label": (request(label="NEW CERTIFICATE REQUEST"), "Malformed"),
    "bytes after the DER": (request(trailer=b"\0\0"), "Malformed"),
    "version 2": (request(version=1), "Malformed"),
    "Microsoft's attribute": (request(attribute([GOOD], kind=MICROSOFT)), "Malformed"),
    "Microsoft's, then PKCS#9": (request(attribute([GOOD], kind=MICROSOFT), attribute([EVIL])), "Malformed"),
    "PKCS#9 twice": (request(attribute([GOOD]), attribute([EVIL])), "Malformed"),
    "two values in PKCS#9": (request(attribute([GOOD], [EVIL])), "Malformed"),
    "challenge password": (
        request(sequence(oid(PASSWORD), der(0x31, der(UTF8, b"x"))), attribute([GOOD])),
        "Malformed",
    ),
    "SAN extension twice": (request(attribute([GOOD, EVIL])), "Malformed"),
    "bytes after the SANs": (request(attribute([extension(SAN, sequence(dns("w1")) + dns("evil"))])), "Malformed"),
    "CA:TRUE": (request(attribute([GOOD, extension(CONSTRAINTS, sequence(der(0x01, b"\xff")))])), "Malformed"),
    "1,025 SANs": (with_sans(*[dns("w1")] * 1025), "Malformed"),
    "over 128 KiB": (request() + b"\n" * 128 * 1024, "Malformed"),
    "IP of five bytes": (with_sans(der(0x87, bytes(5))), "Malformed"),
    "DNS SAN in the universal class": (with_sans(dns("w1"), der(0x02, b"evil")), "Malformed"),
    "two CNs": (with_name(field(CN, "system:node:other"), W1), "BadSubject"),
    "NUL in the CN": (with_name(field(CN, "system:node:w1\0x")), "BadSubject"),
    "T61String": (with_name(field(CN, "system:node:w1", T61)), "BadSubject"),
    "BMPString": (with_name(field(CN, "system:node:w1", BMP)), "BadSubject"),
    "UniversalString": (with_name(field(CN, "system:node:w1", UNIVERSAL)), "BadSubject"),
    "NUL in a SAN": (with_sans(dns("w1\0.evil")), "BadSAN"),
    "empty SAN": (with_sans(dns("w1"), dns("")), "BadSAN"),
    "two final dots": (with_sans(dns("w1..")), "BadSAN"),
    "IP with a mask": (with_sans(der(0x87, bytes([192, 0, 2, 0, 255, 255, 255, 0]))), "BadSAN"),
    "registered ID": (with_sans(dns("w1"), der(0x88, bytes.fromhex("2a0304"))), "BadSAN"),
}
