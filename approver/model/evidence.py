"""Evidence that is fetched on demand: what a decision needs, and what comes back."""

from dataclasses import dataclass

from approver.model.inventory import Item, Node
from approver.model.times import TIMELESS


@dataclass(frozen=True, slots=True)
class Sync:
    """Current data from a source that is loading or stale."""

    source: str


@dataclass(frozen=True, slots=True)
class Silence:
    """Recovery needs to watch a node's Lease for longer, to be sure that it is not renewed."""

    node: str


@dataclass(frozen=True, slots=True)
class NodeRead:
    node: str
    with_lease: bool = False


@dataclass(frozen=True, slots=True)
class ObjectRead:
    """One object of a watched source, read past the watch."""

    source: str
    key: str


@dataclass(frozen=True, slots=True)
class Handshake:
    ip: str
    port: int
    ca: str
    """Empty for the cluster's own."""


@dataclass(frozen=True, slots=True)
class Lookup:
    name: str
    is_searched: bool = False
    """Try the search list first, as a pod does. For a name of over two labels, only the cluster's own domains."""


@dataclass(frozen=True, slots=True)
class ServerCertificate:
    """The names and IPs in the certificate that the API server shows us."""


Question = NodeRead | ObjectRead | Handshake | Lookup | ServerCertificate
Need = Sync | Silence | Question


@dataclass(frozen=True, slots=True)
class NodeStatus:
    node: Node | None
    lease_renewed: float | None = None
    unchanged_for: float = TIMELESS
    """How long the daemon has observed no renewal. An audit does not wait for that, so it is infinite there."""


@dataclass(frozen=True, slots=True)
class Reread:
    item: Item | None


@dataclass(frozen=True, slots=True)
class Certificate:
    """A certificate that a kubelet presented, and that chains to the CA."""

    common_name: str
    sans: tuple[str, ...]
    not_before: float
    not_after: float


@dataclass(frozen=True, slots=True)
class Addresses:
    """A DNS answer, empty for NXDOMAIN."""

    ips: tuple[str, ...]
    failure: str = ""
    """Why one address family has no answer, while the other has."""


@dataclass(frozen=True, slots=True)
class Failure:
    cause: str


@dataclass(frozen=True, slots=True)
class NoCertificateYet(Failure):
    """The TLS alert with which a kubelet answers while it waits for its first serving certificate."""


@dataclass(frozen=True, slots=True)
class Refused(Failure):
    """Nothing listens at that port."""


@dataclass(frozen=True, slots=True)
class NoRoute(Failure):
    """We have no way to that IP at all."""


@dataclass(frozen=True, slots=True)
class NoAnswer(Failure):
    """The time ran out, as it does behind a firewall."""


@dataclass(frozen=True, slots=True)
class Untrusted(Failure):
    """A certificate was shown, and does not verify against the kubelets' CA."""

    @property
    def is_self_signed(self) -> bool:
        """Snapshots keep only the cause, which has OpenSSL's words."""
        return "self-signed certificate" in self.cause


@dataclass(frozen=True, slots=True)
class Inconclusive(Failure):
    """A command could not ask from where it runs. That says nothing of what the daemon will find."""


@dataclass(frozen=True, slots=True)
class Sans:
    values: tuple[str, ...]


Result = NodeStatus | Reread | Certificate | Addresses | Sans | Failure


@dataclass(frozen=True, slots=True)
class Answer:
    result: Result
    at: float = TIMELESS
