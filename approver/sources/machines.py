"""Machines of OpenShift's Machine API and of Cluster API."""

from collections.abc import Iterable
from functools import partial
from sys import intern
from typing import Annotated, Self

from pydantic import ConfigDict, model_validator

from approver.kube.fields import Json, dig, entries, moment, qualified_name, text
from approver.kube.resources import Resource
from approver.model.inventory import MACHINE_APIS, MAX_ADDRESSES, Family, Record, Role
from approver.model.names import is_ip, normalise, usable, without_prefix_length
from approver.model.sources import Source
from approver.model.text import printable, show
from approver.sections.values import File, Namespace, Text, shaped
from approver.sources import kubeadm_tokens
from approver.sources.interface import Entry, Feed, Inventory, paths

DEFAULT_API = Family.OPENSHIFT.value
FLEET_API = Family.CLUSTER_API.value
_CLUSTER_LABELS = {
    Family.OPENSHIFT: "machine.openshift.io/cluster-api-cluster",
    Family.CLUSTER_API: "cluster.x-k8s.io/cluster-name",
}
_UNFIT_PHASES = ("Deleting", "Deleted", "Failed")
_FIELDS = (
    *paths("spec.bootstrap.configRef.kind", "spec.bootstrap.configRef.name"),
    *paths("spec.providerID", "spec.clusterName", "status.addresses", "status.nodeRef.name", "status.phase"),
    *(("metadata", "labels", label) for label in _CLUSTER_LABELS.values()),
)


class MachineApi(Entry):
    model_config = ConfigDict(
        json_schema_extra={
            "if": {"required": ["bindTokens"], "properties": {"bindTokens": {"const": True}}},
            "then": {"properties": {"api": {"pattern": "cluster"}}},
        }
    )

    api: Annotated[
        str,
        shaped(
            r"(machine\.openshift\.io|cluster\.x-k8s\.io)(/v[a-z0-9]+)?",
            "machine.openshift.io or cluster.x-k8s.io, with or without /version",
        ),
    ]
    """machine.openshift.io or cluster.x-k8s.io; a /version may follow."""
    namespace: Namespace | None = None
    cluster_name: Text | None = None
    kubeconfig: File | None = None
    """Of a separate management cluster."""
    bind_tokens: bool = False
    """Let each Machine admit only the bootstrap token in its own KubeadmConfig."""

    @model_validator(mode="after")
    def _has_tokens(self) -> Self:
        if self.bind_tokens and self.family is not Family.CLUSTER_API:
            raise ValueError(f"bindTokens is only for {Family.CLUSTER_API}")
        return self

    @property
    def family(self) -> Family:
        return Family(self.api.partition("/")[0])

    @property
    def source_name(self) -> str:
        return "/".join(filter(None, (self.family, self.namespace, self.cluster_name)))

    def inventories(self) -> Iterable[Inventory]:
        machines = feed(self)
        tokens = kubeadm_tokens.feed(machines.source, self.namespace or "", self.kubeconfig)
        return [machines, tokens] if self.bind_tokens else [machines]


def feed(entry: MachineApi) -> Feed:
    scope = f"{entry.family} Machines"
    scope += f" of cluster {entry.cluster_name}" if entry.cluster_name else ""
    scope += f" in {entry.namespace}" if entry.namespace else ""
    version = entry.api.partition("/")[2]
    source = Source(entry.source_name, entry.family, scope, Role.MACHINE)
    resource = Resource(entry.family.value, version, "machines", "Machine", entry.namespace or "", custom=True)
    return Feed(source, resource, partial(_read_machine, source, entry), entry.kubeconfig, _FIELDS)


def records(machines: Feed, objects: Iterable[Json]) -> list[Record]:
    return [item for item in map(machines.read, objects) if isinstance(item, Record)]


def cluster_of(obj: Json, family: Family = Family.CLUSTER_API) -> str:
    return text(obj, "spec", "clusterName") or text(obj, "metadata", "labels", _CLUSTER_LABELS[family])


def _read_machine(source: Source, api: MachineApi, obj: Json) -> Record | None:
    cluster = cluster_of(obj, api.family)
    if api.cluster_name not in (None, cluster):
        return None
    internal, external, literal = [], [], []
    for entry in entries(obj, "status", "addresses")[:MAX_ADDRESSES]:
        kind, value = text(entry, "type"), without_prefix_length(text(entry, "address"))
        if is_ip(normalise(value)):
            literal.append(value)
        elif kind in ("InternalDNS", "Hostname"):
            internal.append(value)
        elif kind == "ExternalDNS":
            external.append(value)
    names, ips = usable(internal)[0], usable(literal)[1]
    if ips and not names:
        names = usable([text(obj, "metadata", "name")])[0]
    phase = "Deleting" if text(obj, "metadata", "deletionTimestamp") else text(obj, "status", "phase")
    key = qualified_name(obj)
    owner = f"{text(obj, 'metadata', 'namespace')}/{cluster}" if source.family is Family.CLUSTER_API else ""
    return Record(
        family=source.family,
        source=source.name,
        key=key,
        label=f"Machine {show(key)}",
        provider_id=text(obj, "spec", "providerID"),
        names=names,
        aliases=usable(external)[0],
        ips=ips,
        status=intern(phase),
        active=phase not in _UNFIT_PHASES,
        started=moment(obj, "metadata", "creationTimestamp"),
        link=normalise(text(obj, "status", "nodeRef", "name")),
        cluster=intern(printable(owner)),
        bootstrap_config=_bootstrap_config(source, obj) if api.bind_tokens else None,
    )


def _bootstrap_config(source: Source, obj: Json) -> tuple[str, str] | None:
    reference = dig(obj, "spec", "bootstrap", "configRef")
    if text(reference, "kind") != kubeadm_tokens.KIND or not text(reference, "name"):
        return None
    return kubeadm_tokens.source_name(source), f"{text(obj, 'metadata', 'namespace')}/{text(reference, 'name')}"


def missing_from_dump(entries: Iterable[MachineApi], *, out_of_scope: bool) -> str:
    # Where both APIs are installed, a plain "machines" means Cluster API's.
    kinds = ",".join(dict.fromkeys(f"machines.{entry.family}" for entry in entries))
    gap = "The input has no Machines."
    if out_of_scope:
        gap = "The input has no Machines in scope. Cluster API's count only if `machines` names that API."
    return f"{gap} If the cluster has any, add: kubectl get {kinds} -A -o yaml"


UNSCOPED = tuple(feed(MachineApi(api=family.value)) for family in MACHINE_APIS)
