"""A CertificateSigningRequest, reduced to what is judged."""

from dataclasses import dataclass, field
from enum import StrEnum

CLIENT_SIGNER = "kubernetes.io/kube-apiserver-client-kubelet"
SERVING_SIGNER = "kubernetes.io/kubelet-serving"
ANY_CLIENT_SIGNER = "kubernetes.io/kube-apiserver-client"
"""It signs any subject, a node's included."""
CSR_SOURCE = "csrs"
"""The watch of the requests, as logs and metrics name it."""
NODE_PREFIX = "system:node:"
NODE_GROUP = "system:nodes"
BOOTSTRAP_GROUP = "system:bootstrappers"
TOKEN_USER_PREFIX = "system:bootstrap:"  # noqa: S105 - not a secret
NODE_TOKEN_GROUP = "system:bootstrappers:node:"  # noqa: S105
GROUP_TOKEN_GROUP = "system:bootstrappers:group:"  # noqa: S105

HELD_ANNOTATION = "csr-approver/held"
"""While a join has this, the head start keeps kube-controller-manager from approving it. Its value is the reason."""
CLEARED_ANNOTATION = "csr-approver/cleared"
"""A join's pass. Its value must be the request's uid, which the API server makes up, so no requester can write it."""
HEAD_START_SECONDS = 20
"""A join that we have not answered by this age goes ahead, so that nodes still join while we are down."""
MAX_NAME = 1024
"""A request with a longer name is set aside, as it would take too much memory. No kubelet files one."""
CLEAN_UP_SECONDS = 3600
"""Kubernetes deletes a signed request after this long."""
SIGNING_SECONDS = 60
"""An approved request that is still unsigned after this is a fault."""
RETRY_SECONDS = 5 * 60
"""A node that was denied this lately counts as still asking."""


def node_token_group(node: str) -> str:
    """Return the group that binds a token to a node. A token's groups cannot hold dots."""
    return NODE_TOKEN_GROUP + node.replace(".", ":")


class Kind(StrEnum):
    BOOTSTRAP = "bootstrap"
    RENEWAL = "renewal"
    SERVING = "serving"


class State(StrEnum):
    PENDING = "pending"
    APPROVED = "approved"
    DENIED = "denied"
    FAILED = "failed"


@dataclass(frozen=True, slots=True)
class Content:
    """What the PEM block asks for. The subject is as written, and SANs are normalised."""

    subject: tuple[tuple[str, str], ...]
    dns_names: tuple[str, ...] = ()
    ips: tuple[str, ...] = ()
    other_sans: tuple[str, ...] = ()
    key_type: str = "ECDSA"
    key_bits: int = 256
    key_sha256: str = field(default="", compare=False)
    spellings: tuple[tuple[str, str], ...] = field(default=(), compare=False)
    """Each DNS SAN that was not written in its normal form: that form, and what was written."""

    @property
    def sans(self) -> tuple[str, ...]:
        return self.dns_names + self.ips


@dataclass(frozen=True, slots=True)
class Request:
    name: str
    uid: str
    created: float
    signer: str
    username: str
    groups: tuple[str, ...]
    usages: tuple[str, ...]
    node: str | None
    content: Content | None
    defect: str = ""
    """Why decoding gave no content."""
    lifetime: int | None = None
    state: State = State.PENDING
    settled_at: float = 0
    settled_reason: str = ""
    signed: bool = False
    signer_failed: bool = False
    revision: int = 0
    """The resourceVersion, which orders requests that were created in the same second."""
    hypothetical: bool = False
    """Made up by the forecast, which waives the age of cloud data."""
    poses_as: str = ""
    """The node whose identity an approved request for ANY_CLIENT_SIGNER gives away."""
    held_for: str | None = None
    """The value of HELD_ANNOTATION, which its requester may have written too."""
    is_cleared: bool = False
    """It has our pass."""
    unverifiable: str = ""
    """Its signature algorithm, if the defect is only that our library does not know that."""

    settled_message: str = ""
    """Why it was denied, or why the signer failed."""
    sans_not_issued: tuple[str, ...] = ()
    """Those that it asked for and its certificate lacks."""

    @property
    def is_decoded(self) -> bool:
        return self.content is not None or bool(self.defect)

    def approved_at(self, now: float) -> float:
        """Return when it was approved.

        The approver's clock may be wrong, so this is kept between its creation and now.
        """
        return min(max(self.settled_at, self.created), now)

    @property
    def has_kubelet_signer(self) -> bool:
        return self.signer in (CLIENT_SIGNER, SERVING_SIGNER)

    @property
    def is_by_a_node(self) -> bool:
        return self.username.startswith(NODE_PREFIX) and NODE_GROUP in self.groups

    @property
    def is_join(self) -> bool:
        """Say whether someone who is no node yet asks for a node's identity, whether or not we know that user."""
        return self.signer == CLIENT_SIGNER and not self.is_by_a_node

    @property
    def concerns_a_node(self) -> bool:
        """Say whether it is for a kubelet's signer, or gets a node's identity from another."""
        return self.has_kubelet_signer or bool(self.poses_as)

    @property
    def is_reused(self) -> bool:
        """Say whether its kubelet waits on this very object, rather than filing another."""
        return self.name.startswith("node-csr-")


def precedence(request: Request) -> tuple[float, str]:
    """Order requests the same way in every process. The newest is first: its kubelet is the likeliest to wait."""
    return -request.created, request.name
