"""What sources know: host records, Nodes, and a few cluster-wide facts."""

import re
from dataclasses import dataclass, field
from enum import StrEnum
from typing import NamedTuple
from uuid import UUID

from approver.model.names import Network, derived_names, is_ip, normalise

MAX_ADDRESSES = 1024
"""The most that are read of a Node or a Machine. A request has no more SANs, and the largest EC2 instances have 750."""

_EC2_ID = re.compile(r"(?:aws://.*/)?(i-[0-9a-z]+)/?", re.IGNORECASE)


class Family(StrEnum):
    """A kind of source. Several regions or vCenters are one family. Other sources name theirs with any text."""

    OPENSHIFT = "machine.openshift.io"
    CLUSTER_API = "cluster.x-k8s.io"
    KUBERMATIC = "cluster.k8s.io"
    AWS = "aws"
    VSPHERE = "vsphere"
    STATIC = "static"
    ADMITTED = "admitted"
    NODES = "nodes"
    SERVICE = "api-service"
    API_SERVER = "api-server"
    REVOKED = "revoked-nodes"
    EGRESS = "egress"
    KUBELET_CA = "kubelet-ca"
    TOKENS = "bootstrap-tokens"
    POOLS = "machine-pools"
    INFRASTRUCTURE = "infrastructure-machines"


class Role(StrEnum):
    """What a source's records are to the rules."""

    MACHINE = "machine"
    """Objects that a controller keeps for each node, and links to it."""
    INSTANCE = "instance"
    """A platform's computers. One that is not shown running admits nobody."""
    LIST = "list"
    """Entries that vouch while they are in service."""
    FACT = "fact"
    """Not hosts."""


_BUILT_IN = {family.value: family for family in Family}
MACHINE_APIS = (Family.OPENSHIFT, Family.CLUSTER_API, Family.KUBERMATIC)
CLOUDS = (Family.AWS, Family.VSPHERE)
HAND_WRITTEN = (Family.STATIC, Family.ADMITTED)
HOST_ROLES = (Role.MACHINE, Role.INSTANCE, Role.LIST)
PRODUCTS: dict[str, str] = {Family.AWS: "EC2", Family.VSPHERE: "vSphere"}
"""The platforms whose provider IDs are understood even where no source reads them."""
_ROLES: dict[str, Role] = (
    dict.fromkeys(Family, Role.FACT)
    | dict.fromkeys(MACHINE_APIS, Role.MACHINE)
    | dict.fromkeys(CLOUDS, Role.INSTANCE)
    | dict.fromkeys(HAND_WRITTEN, Role.LIST)
)


def usual_role(family: str) -> Role:
    """Return the role of a source that states none: the strictest, unless its family is built in."""
    return _ROLES.get(family, Role.INSTANCE)


Place = tuple[str, str]
"""Where an item is: the name of its source, and its key there."""


class Instance(NamedTuple):
    """A provider ID in a form where every spelling of one instance is equal."""

    cloud: str | None
    identifier: str


def canonical_uuid(text: str) -> str:
    """Spell a SMBIOS UUID one way: a guest may read its first three groups in the other byte order."""
    try:
        uuid = UUID(text.replace(" ", ""))
    except ValueError:
        return text
    return str(min(uuid, UUID(bytes=uuid.bytes_le)))


def parse_provider_id(provider_id: str) -> Instance | None:
    provider_id = provider_id.strip()
    if match := _EC2_ID.fullmatch(provider_id):
        return Instance(Family.AWS, match[1].lower())
    if provider_id.lower().startswith("vsphere://"):
        text = provider_id.lower().removeprefix("vsphere://").strip("/")
        return Instance(Family.VSPHERE, canonical_uuid(text)) if text else None
    return Instance(None, provider_id) if provider_id else None


@dataclass(frozen=True, slots=True)
class Record:
    """What one source says about one computer."""

    family: str
    source: str
    key: str
    """Unique in the family, so that overlapping scopes do not make one computer two."""
    label: str
    provider_id: str = ""
    names: tuple[str, ...] = ()
    """Listed internal names."""
    aliases: tuple[str, ...] = ()
    """Names that are valid only as SANs."""
    ips: tuple[str, ...] = ()
    domains: tuple[str, ...] = ()
    status: str = ""
    """Its phase or power state, as the source names it."""
    active: bool = True
    """An instance runs; a Machine is neither being deleted nor failed."""
    started: float | None = None
    join_until: float | None = None
    link: str = ""
    cluster: str = ""
    guest_hostname: str = ""
    other_ids: tuple[str, ...] = ()
    """Further spellings of its provider ID."""
    assigned_ips: tuple[str, ...] = ()
    """Those of `ips` that the operator chose, in a source whose others are guest-reported."""
    always_admits: bool = False
    """It has no join window."""
    entry_name: str = ""
    """The node that a host entry was written for."""
    bootstrap_config: tuple[str, str] | None = None
    """The source and key of the object that holds a Machine's own bootstrap token."""
    role: Role | None = field(default=None, compare=False)
    guest_reported: bool = field(default=False, compare=False)
    canonical_ids: tuple[Instance, ...] = field(default=(), compare=False)
    """Its provider IDs, as a configured source spells them. The index fills in these three."""
    fault: str = ""
    """Why its entry could not be read. It then holds its name, and vouches for nothing."""
    refers_to: str = ""
    """Another record of this computer, as its label has it, or the infrastructure machine of its Machine."""
    infrastructure: str = ""
    """A Machine's infrastructure machine, written as a label: its kind, and its namespace and name."""
    provisional: tuple[str, ...] = ()
    """The names that a Cluster API Machine's node is expected to take."""
    has_own_names: bool = True
    """False while a Cluster API Machine's own status has no name. Only then do its provisional names admit."""
    awaits_bootstrap: bool = False
    """A Cluster API Machine has no bootstrap data yet, so its computer cannot have booted."""
    infrastructure_at: Place | None = None
    """Where to find the infrastructure machine, while the Machine lacks addresses or a provider ID."""
    pool_at: Place | None = None
    """Where to find the MachinePool that owns a Machine, if its token is bound."""
    is_in_pool: bool = False
    had_node: bool = False
    """A host entry was written for a Node that existed then."""
    platform: str = field(default="", compare=False)
    """The family of the source whose networks confine the IPs that a Machine copies from its guest."""
    instance: Instance | None = field(init=False, compare=False)

    def __post_init__(self) -> None:
        # The rules compare built-in families by identity, and a snapshot holds them as text.
        object.__setattr__(self, "family", _BUILT_IN.get(self.family, self.family))
        object.__setattr__(self, "role", self.role or usual_role(self.family))
        object.__setattr__(
            self, "instance", next(iter(self.canonical_ids), None) or parse_provider_id(self.provider_id)
        )

    @property
    def identities(self) -> tuple[Instance, ...]:
        return self.canonical_ids or ((self.instance,) if self.instance else ())

    @property
    def is_machine(self) -> bool:
        return self.role is Role.MACHINE

    @property
    def is_out_of_service(self) -> bool:
        return self.role is Role.LIST and not self.active

    @property
    def is_terminated(self) -> bool:
        """A terminated instance never runs again. Its record is no host, and only shows that its node is gone."""
        return self.role is Role.INSTANCE and self.status == "terminated"

    @property
    def namespace(self) -> str:
        return self.key.rpartition("/")[0]

    @property
    def object_name(self) -> str:
        return self.key.rpartition("/")[2]

    @property
    def is_guest_reported(self) -> bool:
        """Say whether its IPs are reported from inside the VM, where root can choose them."""
        return self.guest_reported or bool(self.platform)

    @property
    def has_only_guest_ips(self) -> bool:
        return self.is_guest_reported and not self.assigned_ips

    def is_guests_word(self, value: str) -> bool:
        return self.is_guest_reported and value in self.ips and value not in self.assigned_ips

    def derivable(self, domains: tuple[str, ...]) -> set[str]:
        """Return the names that it has unless another host has them too."""
        return derived_names(self.names, domains + self.domains)

    def expected_names(self, domains: tuple[str, ...]) -> set[str]:
        """Return its provisional names, and those that derive from them."""
        return derived_names(self.provisional, domains).union(self.provisional)


@dataclass(frozen=True, slots=True)
class Node:
    """Everything but the name and the role is written by the node's own kubelet, and so is never evidence."""

    name: str
    provider_id: str = ""
    ready: bool = False
    addresses: tuple[tuple[str, str], ...] = ()
    kubelet_port: int = 0
    created: float = 0
    heartbeat: float | None = field(default=None, compare=False)
    """Left out of comparisons, so that heartbeats wake nothing."""
    canonical_id: Instance | None = field(default=None, compare=False)
    is_control_plane: bool = False
    """It has that role's label, which NodeRestriction keeps a kubelet from setting."""
    silent_since: float | None = None
    """When its Ready condition became Unknown, if it is that now."""
    says_not_ready: bool = False
    """Its kubelet itself reports that it is not Ready."""

    @property
    def is_alive(self) -> bool:
        """Say whether its kubelet still reports. Kubernetes sets Ready to Unknown once it has stopped."""
        return self.ready or self.says_not_ready

    @property
    def ips(self) -> set[str]:
        return set(filter(is_ip, (normalise(address) for _, address in self.addresses)))

    def lists(self, value: str, kind: str = "") -> bool:
        """Say whether it has this among its addresses, of one type or of any. A name that is an IP counts as listed."""
        is_listed = any(normalise(address) == value for found, address in self.addresses if kind in ("", found))
        return is_listed or (not kind and value == self.name and is_ip(value))

    @property
    def instance(self) -> Instance | None:
        return self.canonical_id or parse_provider_id(self.provider_id)


@dataclass(frozen=True, slots=True)
class Deletion:
    """We saw a Node being deleted."""

    at: float
    """By our own clock."""
    last_join: float
    """When its name was last admitted before that, by the API server's clock."""
    is_replaced: bool = False
    """Since then, a new join was approved for its name, or a new host has that name."""


@dataclass(frozen=True, slots=True)
class ApiService:
    ips: tuple[str, ...]


@dataclass(frozen=True, slots=True)
class ApiServerAddresses:
    """The names and IPs at which one object says that clients reach the API server."""

    label: str
    values: tuple[str, ...] = ()
    fault: str = ""
    are_endpoints: bool = False
    """They are the servers' own addresses, and not those of a balancer or a virtual IP."""


@dataclass(frozen=True, slots=True)
class Revocation:
    """A node name whose certificates the API server no longer honours for writing."""

    node: str
    at: str = ""
    by: str = ""
    reason: str = ""


@dataclass(frozen=True, slots=True)
class Egress:
    """The floating networks that one OpenShift object gives to nodes."""

    label: str
    grants: tuple[tuple[str, Network], ...]


@dataclass(frozen=True, slots=True)
class KubeletCA:
    pem: str


@dataclass(frozen=True, slots=True)
class BootstrapTokens:
    """The public IDs of the tokens in one Machine's bootstrap configuration."""

    config: tuple[str, str]
    """Its source and key."""
    ids: tuple[str, ...]
    node_name: str = ""
    """The name that it registers the node under, if that is written out and not a template."""
    is_of_pool: bool = False
    is_complete: bool = True
    """False while its controller has yet to put a token in it."""


@dataclass(frozen=True, slots=True)
class ReplacedToken:
    """A MachinePool's token that rotation has overwritten. Hosts still join with it until it expires."""

    config: Place
    identifier: str
    counts_until: float


@dataclass(frozen=True, slots=True)
class MachinePool:
    place: Place
    config: Place | None
    """The KubeadmConfig that holds its token."""


@dataclass(frozen=True, slots=True)
class InfrastructureMachine:
    """A provider's own object for a Machine. It can have addresses long before Cluster API copies them."""

    place: Place
    provider_id: str
    names: tuple[str, ...]
    aliases: tuple[str, ...]
    ips: tuple[str, ...]


Item = (
    Record
    | Node
    | ApiService
    | ApiServerAddresses
    | Revocation
    | Egress
    | KubeletCA
    | BootstrapTokens
    | ReplacedToken
    | MachinePool
    | InfrastructureMachine
)
