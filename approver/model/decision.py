"""The one record from which conditions, log lines, Events, metrics and reports are made."""

from dataclasses import dataclass, field, replace
from enum import StrEnum
from typing import Any, NamedTuple

from approver.model.evidence import Need
from approver.model.request import Kind, Request

Key = str | Need


class Verdict(StrEnum):
    APPROVE = "approve"
    WAIT = "wait"
    DENY = "deny"
    IGNORE = "ignore"

    @property
    def is_final(self) -> bool:
        """Say whether it is written to the request, and so settles it."""
        return self in (Verdict.APPROVE, Verdict.DENY)


class Reason(StrEnum):
    """Public reason codes. Of several findings, the first in this order is the reason."""

    OTHER_SIGNER = "OtherSigner"
    UNKNOWN_REQUESTER = "UnknownRequester"
    DISABLED = "Disabled"

    MALFORMED = "Malformed"
    LOCALHOST = "Localhost"
    BAD_SUBJECT = "BadSubject"
    REQUESTER_MISMATCH = "RequesterMismatch"
    BAD_USAGES = "BadUsages"
    BAD_SAN = "BadSAN"
    RESERVED_NAME = "ReservedName"
    OUTSIDE_NETWORKS = "OutsideNetworks"
    WEAK_KEY = "WeakKey"
    LIFETIME_TOO_LONG = "LifetimeTooLong"

    REVOKED = "Revoked"
    SOURCE_UNAVAILABLE = "SourceUnavailable"
    CREDENTIAL_MISMATCH = "CredentialMismatch"
    UNBOUND_CREDENTIAL = "UnboundCredential"
    NODE_NOT_FOUND = "NodeNotFound"
    NODE_EXISTS = "NodeExists"
    NO_HOST = "NoHost"
    AMBIGUOUS = "Ambiguous"
    PROVIDER_ID_MISMATCH = "ProviderIDMismatch"
    INSTANCE_NOT_RUNNING = "InstanceNotRunning"
    MACHINE_UNFIT = "MachineUnfit"
    HOST_TAKEN = "HostTaken"
    OUTSIDE_JOIN_WINDOW = "OutsideJoinWindow"
    GROUP_FULL = "GroupFull"
    ADDRESS_CONFLICT = "AddressConflict"
    UNKNOWN_ADDRESS = "UnknownAddress"

    HOST_VERIFIED = "HostVerified"
    NODE_RENEWED = "NodeRenewed"
    RECOVERED = "Recovered"
    CERTIFICATE_RENEWED = "CertificateRenewed"
    DNS_VERIFIED = "DNSVerified"
    CREDENTIAL_VERIFIED = "CredentialVerified"
    GROUP_VERIFIED = "GroupVerified"
    HANDSHAKE_VERIFIED = "HandshakeVerified"


RANK = {reason: rank for rank, reason in enumerate(Reason)}
DENY_REASONS = (
    Reason.MALFORMED,
    Reason.LOCALHOST,
    Reason.BAD_SUBJECT,
    Reason.REQUESTER_MISMATCH,
    Reason.BAD_USAGES,
    Reason.BAD_SAN,
    Reason.RESERVED_NAME,
    Reason.OUTSIDE_NETWORKS,
    Reason.WEAK_KEY,
    Reason.LIFETIME_TOO_LONG,
)
WAIT_REASONS = (
    Reason.REVOKED,
    Reason.SOURCE_UNAVAILABLE,
    Reason.CREDENTIAL_MISMATCH,
    Reason.UNBOUND_CREDENTIAL,
    Reason.NODE_NOT_FOUND,
    Reason.NODE_EXISTS,
    Reason.NO_HOST,
    Reason.AMBIGUOUS,
    Reason.PROVIDER_ID_MISMATCH,
    Reason.INSTANCE_NOT_RUNNING,
    Reason.MACHINE_UNFIT,
    Reason.HOST_TAKEN,
    Reason.OUTSIDE_JOIN_WINDOW,
    Reason.GROUP_FULL,
    Reason.ADDRESS_CONFLICT,
    Reason.UNKNOWN_ADDRESS,
)
APPROVE_REASONS = tuple(reason for reason in Reason if RANK[reason] >= RANK[Reason.HOST_VERIFIED])


@dataclass(frozen=True, slots=True)
class Finding:
    reason: Reason
    message: str
    hint: str = ""


@dataclass(frozen=True, slots=True)
class Evidence:
    value: str
    source: str


@dataclass(frozen=True, slots=True)
class Fix:
    """What would end a wait: an addition to the settings, or else a command."""

    settings: dict[str, Any] = field(hash=False)
    command: str
    condition: str
    """What the operator must know to be true."""
    advice: str
    """All of it in words."""
    first_choice: str = ""
    """A change to a node group, which is better where it applies. `advice` starts with it."""


class JoinState(StrEnum):
    """What the head start lets kube-controller-manager do with a join that we leave pending."""

    HELD = "held"
    """There is evidence against it, so it may not be approved."""
    CLEARED = "cleared"
    """Every check that could hold it has run and found nothing, so it may be approved at once."""
    UNKNOWN = "unknown"
    """One of those checks cannot run. It goes ahead when the head start is over, unless an earlier hold stays."""


class HeadStart(NamedTuple):
    state: JoinState
    hold: Reason | None = None
    """Why it is held. In the state UNKNOWN, this is an earlier hold whose own check cannot run."""

    def is_shown_by(self, request: Request) -> bool:
        """Say whether a request's annotations already say this. UNKNOWN neither gives a pass nor takes one back."""
        has_the_right_pass = self.state is JoinState.UNKNOWN or request.is_cleared == (self.state is JoinState.CLEARED)
        return has_the_right_pass and request.held_for == self.hold


@dataclass(frozen=True, slots=True)
class Decision:
    verdict: Verdict
    kind: Kind | None
    reason: Reason
    message: str
    hint: str = ""
    findings: tuple[Finding, ...] = ()
    evidence: tuple[Evidence, ...] = ()
    hosts: tuple[str, ...] = ()
    """The candidates for the node's host."""
    needs: tuple[Need, ...] = ()
    """The evidence that is still to be fetched. Until it has come, the verdict is to wait."""
    polls: tuple[str, ...] = ()
    """Cloud sources whose next sweep could change the verdict or the hint."""
    keys: tuple[Key, ...] = ()
    recheck_at: float | None = None
    admission: Finding | None = None
    """The reason to approve a join.

    It is set once every check has passed, even if the final fresh reads are still to come.
    """
    fix: Fix | None = None
    checked: tuple[Reason, ...] = ()
    """The checks that ran, each named by the reason that it can find."""
    head_start: HeadStart | None = None
    """Set for a join that stays pending, unless nodeClientCert.disabled leaves joins to others."""

    @property
    def hold(self) -> Reason | None:
        return self.head_start.hold if self.head_start else None

    def led_by(self, finding: Finding) -> "Decision":
        return replace(self, reason=finding.reason, message=finding.message, hint=finding.hint)

    def without_fix(self, hint: str) -> str:
        """Return what one of its hints says besides the fix, for reports that show the fix apart."""
        return " ".join((hint.replace(self.fix.advice, "") if self.fix else hint).split())


class Judgement(NamedTuple):
    request: Request
    decision: Decision
