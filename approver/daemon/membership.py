"""What makes one Cluster API Cluster a member of a fleet: its settings, and a client from its kubeconfig Secret."""

import binascii
from base64 import b64decode
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, NamedTuple

from approver.errors import ApiError, InputError
from approver.kube.fields import Json, dig, text
from approver.kube.kubeconfig import untrusted_target
from approver.kube.limits import TimeShare
from approver.kube.resources import CLUSTERS, SECRETS, Resource
from approver.kube.selectors import selects
from approver.model.names import matches
from approver.model.text import listing
from approver.settings.schema import Settings
from approver.sources.machines.entry import FLEET_API, MachineApi

if TYPE_CHECKING:
    from approver.kube.client import Client

_MAX_KUBECONFIG = 128 << 10


class NoKubeconfigError(InputError):
    """The Secret does not exist, as before a cluster's control plane does."""


class ClusterName(NamedTuple):
    namespace: str
    name: str

    def __str__(self) -> str:
        return f"{self.namespace}/{self.name}"

    @classmethod
    def of(cls, cluster: Json) -> "ClusterName":
        return cls(text(cluster, "metadata", "namespace"), text(cluster, "metadata", "name"))


@dataclass(frozen=True)
class Scope:
    """Which Clusters belong to the fleet."""

    namespaces: tuple[str, ...] = ()
    selector: str = ""

    @property
    def clusters(self) -> list[Resource]:
        return [
            replace(CLUSTERS, namespace=namespace, labels=self.selector)
            for namespace in dict.fromkeys(self.namespaces or [""])
        ]

    @property
    def whatever_their_labels(self) -> list[Resource]:
        return [replace(resource, labels="") for resource in self.clusters]

    def selects(self, cluster: Json) -> bool:
        return selects(self.selector, dig(cluster, "metadata", "labels"))


def is_paused(cluster: Json) -> bool:
    annotations = dig(cluster, "metadata", "annotations") or {}
    return dig(cluster, "spec", "paused") is True or f"{CLUSTERS.group}/paused" in annotations


def fleet_settings(settings: Settings) -> Settings:
    """Refuse whatever would vouch in every cluster at once, and match against Cluster API by default."""
    shared = {key.partition("[")[0] for key, _ in settings.entries()} - {"machines"}
    others = {
        "hosts": settings.hosts,
        "hostsFile": settings.hosts_file,
        "plugins": settings.plugins,
        "dns": settings.dns,
        "a node group with no `clusters`": [group for group in settings.node_groups if not group.clusters],
        "kubeletCA.file": settings.kubelet_ca.file,
        "policy.verifyByHandshake": settings.policy.verify_by_handshake,
        "policy.floatingNetworks": settings.policy.floating_networks,
    }
    if refused := sorted(shared | {key for key, value in others.items() if value}):
        raise InputError(
            f"A fleet cannot use {listing(refused)}, which would vouch in every cluster at once. "
            "Use `admit --cluster` for single hosts, or install csr-approver in the cluster that needs it."
        )
    entries = settings.machines if "machines" in settings.model_fields_set else (MachineApi(api=FLEET_API),)
    if [(e.family, e.namespace, e.cluster_name, e.kubeconfig) for e in entries] != [(FLEET_API, None, None, None)]:
        raise InputError(
            f"In a fleet, `machines` is one entry for {FLEET_API}, with no namespace, clusterName or kubeconfig. "
            "Choose Clusters with --fleet-namespace and --fleet-selector."
        )
    return settings.model_copy(update={"machines": entries})


def member_settings(fleet: Settings, cluster: ClusterName) -> Settings:
    machines = fleet.machines[0].model_copy(update={"namespace": cluster.namespace, "cluster_name": cluster.name})
    own = (group for group in fleet.node_groups if matches(str(cluster), group.clusters or ()))
    groups = tuple(group.model_copy(update={"clusters": None}) for group in own)
    return fleet.model_copy(update={"machines": (machines,), "node_groups": groups}).for_workload_cluster(str(cluster))


def single_cluster_settings(settings: Settings) -> Settings:
    if names := [group.name for group in settings.node_groups if group.clusters]:
        raise InputError(
            f"The node group {listing(names)} has `clusters`, which is only for a fleet. Remove it, or give --fleet "
            "to the daemon, or --cluster to a command."
        )
    return settings


def _secret_name(cluster: ClusterName) -> str:
    return f"The Secret {cluster}-kubeconfig"


async def read_kubeconfig(management: "Client", cluster: ClusterName) -> str:
    """Raises InputError if there is none that we may use, and SourceError if the server could not say."""
    try:
        secret = await management.get(replace(SECRETS, namespace=cluster.namespace).path(f"{cluster.name}-kubeconfig"))
        content = b64decode(text(secret, "data", "value")).decode()
    except ApiError as error:
        if error.status not in (403, 404):
            raise
        kind = NoKubeconfigError if error.status == 404 else InputError
        raise kind(f"{_secret_name(cluster)} cannot be read: {error}.") from error
    except (binascii.Error, UnicodeError):
        content = ""
    if not 0 < len(content) <= _MAX_KUBECONFIG:
        raise InputError(
            f"{_secret_name(cluster)} has no kubeconfig of up to {_MAX_KUBECONFIG >> 10} KiB under `value`."
        )
    return content


def workload_client(kubeconfig: str, cluster: ClusterName) -> "Client":
    """Raises InputError."""
    from approver.kube.client import Client
    from approver.kube.login import Login

    target = untrusted_target(kubeconfig, _secret_name(cluster))
    return Client(Login(lambda: target), share=TimeShare())
