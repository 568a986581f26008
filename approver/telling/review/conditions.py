"""How a node can be doing."""

from enum import StrEnum
from typing import NamedTuple


class Condition(StrEnum):
    """How a node is doing, from worst to best."""

    STUCK = "stuck"
    UNSIGNED = "unsigned"
    SILENT = "silent"
    NOT_REGISTERED = "notRegistered"
    AT_RISK = "atRisk"
    NOT_ASKING = "notAsking"
    UNKNOWN = "unknown"
    REVOKED = "revoked"
    FINE = "fine"


class Diagnosis(NamedTuple):
    node: str
    condition: Condition
    summary: str
    cause: str
    next_step: str
    is_flagged: bool = False
    """It has a certificate that we would have refused."""
    is_unchecked: bool = False
    """It has a pending request that only a handshake can judge, and none can be made from here."""
