"""The serving certificate that a kubelet presents now, and what we make of it."""

from dataclasses import dataclass
from enum import Enum, StrEnum, auto


class Status(StrEnum):
    """Worst first. The first that applies is a certificate's status."""

    SELF_SIGNED = "SelfSigned"
    UNTRUSTED = "Untrusted"
    WRONG_NODE = "WrongNode"
    FOREIGN_ADDRESS = "ForeignAddress"
    EXPIRED = "Expired"
    NO_CERTIFICATE = "NoCertificate"
    MISSING_ADDRESS = "MissingAddress"
    EXPIRING = "Expiring"
    UNREACHABLE = "Unreachable"
    VALID = "Valid"


class Trust(Enum):
    TRUSTED = auto()
    OWN_ROOT = auto()
    UNTRUSTED = auto()


@dataclass(frozen=True, slots=True)
class Served:
    """All its text is the kubelet's choice."""

    common_name: str
    sans: tuple[str, ...]
    not_before: float
    not_after: float
    serial: str
    """In hex."""
    trust: Trust
    why_untrusted: str = ""
    issuer: str = ""


@dataclass(frozen=True, slots=True)
class NotServed:
    cause: str
    could_connect: bool | None = None
    """None if the address was not one to dial."""
    has_none: bool = False
    """A kubelet answered, and has no certificate: it waits for its first, or its last has expired."""


@dataclass(frozen=True, slots=True)
class Assessment:
    node: str
    status: Status
    message: str
    served: Served | NotServed
