"""What sources know: host records, Nodes, and a few cluster-wide facts."""

import re
from dataclasses import dataclass, field
from enum import StrEnum
from typing import NamedTuple
from uuid import UUID

from approver.model.names import Network, first_label

_EC2_ID = re.compile(r"(?:aws://.*/)?(i-[0-9a-z]+)/?", re.IGNORECASE)


class Family(StrEnum):
    """A kind of source. Several regions or vCenters are one family."""

    OPENSHIFT = "machine.openshift.io"
    CLUSTER_API = "cluster.x-k8s.io"
    AWS = "aws"
    VSPHERE = "vsphere"
    STATIC = "static"
    NODES = "nodes"
    SERVICE = "api-service"
    EGRESS = "egress"
    KUBELET_CA = "kubelet-ca"


MACHINE_APIS = (Family.OPENSHIFT, Family.CLUSTER_API)
CLOUDS = (Family.AWS, Family.VSPHERE)


class Instance(NamedTuple):
    """A provider ID in a form where every spelling of one instance is equal."""

    cloud: Family | None
    identifier: str


def parse_provider_id(provider_id: str) -> Instance | None:
    provider_id = provider_id.strip()
    if match := _EC2_ID.fullmatch(provider_id):
        return Instance(Family.AWS, match[1].lower())
    if provider_id.lower().startswith("vsphere://"):
        text = provider_id.lower().removeprefix("vsphere://").strip("/")
        try:
            uuid = UUID(text.replace(" ", ""))
        except ValueError:
            return Instance(Family.VSPHERE, text) if text else None
        # A guest may read the first three groups in the other byte order.
        return Instance(Family.VSPHERE, str(min(uuid, UUID(bytes=uuid.bytes_le))))
    return Instance(None, provider_id) if provider_id else None


@dataclass(frozen=True, slots=True)
class Record:
    """One source's account of one computer."""

    family: Family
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
    """The source's own word for its phase or power state."""
    active: bool = True
    """An instance runs; a Machine is neither being deleted nor failed."""
    started: float | None = None
    join_until: float | None = None
    link: str = ""
    cluster: str = ""
    guest_hostname: str = ""
    instance: Instance | None = field(init=False, compare=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "instance", parse_provider_id(self.provider_id))

    @property
    def is_machine(self) -> bool:
        return self.family in MACHINE_APIS

    @property
    def object_name(self) -> str:
        return self.key.rpartition("/")[2]

    @property
    def is_guest_reported(self) -> bool:
        """Say whether root inside the VM chose its IPs."""
        on_vsphere = self.instance is not None and self.instance.cloud is Family.VSPHERE
        return self.family is Family.VSPHERE or (self.is_machine and on_vsphere)

    def derivable(self, domains: tuple[str, ...]) -> set[str]:
        """Return the names that it has unless another host has them too."""
        labels = {first_label(name) for name in self.names}
        return labels.union(f"{label}.{domain}" for label in labels for domain in domains + self.domains)


@dataclass(frozen=True, slots=True)
class Node:
    """Everything but the name is written by the node's own kubelet, and so is never evidence."""

    name: str
    provider_id: str = ""
    ready: bool = False
    addresses: tuple[tuple[str, str], ...] = ()
    kubelet_port: int = 0
    created: float = 0
    heartbeat: float | None = field(default=None, compare=False)
    """Left out of comparisons, so that heartbeats wake nothing."""

    @property
    def instance(self) -> Instance | None:
        return parse_provider_id(self.provider_id)


@dataclass(frozen=True, slots=True)
class ApiService:
    ips: tuple[str, ...]


@dataclass(frozen=True, slots=True)
class Egress:
    """The floating networks that one OpenShift object gives to nodes."""

    label: str
    grants: tuple[tuple[str, Network], ...]


@dataclass(frozen=True, slots=True)
class KubeletCA:
    pem: str


Item = Record | Node | ApiService | Egress | KubeletCA
