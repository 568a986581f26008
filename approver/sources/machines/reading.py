"""Turn a Machine into a record."""

from dataclasses import dataclass, replace
from sys import intern

from approver.kube.fields import Json, dig, entries, moment, qualified_name, text
from approver.model.inventory import MAX_ADDRESSES, Family, Place, Record
from approver.model.names import is_ip, normalise, usable, without_prefix_length
from approver.model.sources import Source
from approver.model.text import printable, show
from approver.sources.interface import paths

KUBEADM_CONFIG = "KubeadmConfig"
MACHINE_POOL = "MachinePool"
OWNER_FIELDS = paths("metadata.ownerReferences.kind", "metadata.ownerReferences.name")
_CLUSTER_LABELS = {
    Family.OPENSHIFT: "machine.openshift.io/cluster-api-cluster",
    Family.CLUSTER_API: "cluster.x-k8s.io/cluster-name",
    Family.KUBERMATIC: "cluster.k8s.io/cluster-name",
}
_UNFIT_PHASES = ("Deleting", "Deleted", "Failed")
FIELDS = (
    *paths("spec.bootstrap.configRef.kind", "spec.bootstrap.configRef.name", "spec.bootstrap.dataSecretName"),
    *paths("spec.infrastructureRef.kind", "spec.infrastructureRef.name"),
    *paths("spec.providerID", "spec.clusterName", "status.addresses", "status.nodeRef.name", "status.phase"),
    *OWNER_FIELDS,
    *(("metadata", "labels", label) for label in _CLUSTER_LABELS.values()),
)


def cluster_of(obj: Json, family: Family = Family.CLUSTER_API) -> str:
    return text(obj, "spec", "clusterName") or text(obj, "metadata", "labels", _CLUSTER_LABELS.get(family, ""))


def read_addresses(obj: Json) -> tuple[tuple[str, ...], tuple[str, ...], tuple[str, ...]]:
    """Return the internal names, the external names and the IPs in status.addresses."""
    internal, external, literal = [], [], []
    for entry in entries(obj, "status", "addresses")[:MAX_ADDRESSES]:
        kind, value = text(entry, "type"), without_prefix_length(text(entry, "address"))
        if is_ip(normalise(value)):
            literal.append(value)
        elif kind in ("InternalDNS", "Hostname"):
            internal.append(value)
        elif kind == "ExternalDNS":
            external.append(value)
    return usable(internal)[0], usable(external)[0], usable(literal)[1]


def beside(obj: Json, source: str | None, name: str) -> Place | None:
    """Return the place of an object in the same namespace, if its kind is read."""
    return (source, f"{text(obj, 'metadata', 'namespace')}/{name}") if source and name else None


def config_of(obj: Json, bootstrap: Json | None, source: str | None) -> Place | None:
    is_kubeadm = text(bootstrap, "configRef", "kind") == KUBEADM_CONFIG
    return beside(obj, source, text(bootstrap, "configRef", "name")) if is_kubeadm else None


def pool_of(obj: Json) -> str:
    owners = entries(obj, "metadata", "ownerReferences")
    return next((text(owner, "name") for owner in owners if text(owner, "kind") == MACHINE_POOL), "")


@dataclass(frozen=True)
class MachineReader:
    source: Source
    cluster_name: str | None
    related: dict[str, str]
    """By kind, the source that reads the objects that a Machine refers to."""

    def __call__(self, obj: Json) -> Record | None:
        family = Family(self.source.family)
        cluster, key = cluster_of(obj, family), qualified_name(obj)
        if self.cluster_name not in (None, cluster):
            return None
        names, aliases, ips = read_addresses(obj)
        phase = "Deleting" if text(obj, "metadata", "deletionTimestamp") else text(obj, "status", "phase")
        record = Record(
            family=family,
            source=self.source.name,
            key=key,
            label=f"Machine {show(key)}",
            provider_id=text(obj, "spec", "providerID"),
            names=names or (usable([text(obj, "metadata", "name")])[0] if ips else ()),
            aliases=aliases,
            ips=ips,
            status=intern(phase),
            active=phase not in _UNFIT_PHASES,
            started=moment(obj, "metadata", "creationTimestamp"),
            link=normalise(text(obj, "status", "nodeRef", "name")),
        )
        return self._with_references(record, obj, cluster, bool(names)) if family is Family.CLUSTER_API else record

    def _with_references(self, record: Record, obj: Json, cluster: str, has_own_names: bool) -> Record:
        namespace, bootstrap = text(obj, "metadata", "namespace"), dig(obj, "spec", "bootstrap")
        kind, name = (text(obj, "spec", "infrastructureRef", key) for key in ("kind", "name"))
        has_addresses = bool(record.names or record.aliases)
        is_complete = has_addresses and record.provider_id
        return replace(
            record,
            cluster=intern(printable(f"{namespace}/{cluster}")),
            infrastructure=f"{kind} {show(f'{namespace}/{name}')}" if kind and name else "",
            provisional=usable([text(obj, "metadata", "name"), name])[0],
            has_own_names=has_own_names,
            awaits_bootstrap=not (has_addresses or text(bootstrap, "dataSecretName")),
            infrastructure_at=None if is_complete else beside(obj, self.related.get(kind), name),
            bootstrap_config=config_of(obj, bootstrap, self.related.get(KUBEADM_CONFIG)),
            pool_at=beside(obj, self.related.get(MACHINE_POOL), pool_of(obj)),
            is_in_pool=bool(pool_of(obj)),
        )
