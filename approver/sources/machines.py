"""Machines of OpenShift's Machine API and of Cluster API."""

from collections.abc import Iterable
from functools import partial
from sys import intern

from approver.kube.fields import Json, entries, moment, qualified_name, text
from approver.kube.resources import Resource
from approver.model.inventory import MACHINE_APIS, Family, Record
from approver.model.names import is_ip, normalise, usable
from approver.model.sources import Source
from approver.model.text import printable, show
from approver.settings.schema import MachineApi
from approver.sources.feed import Feed

_CLUSTER_LABELS = {
    Family.OPENSHIFT: "machine.openshift.io/cluster-api-cluster",
    Family.CLUSTER_API: "cluster.x-k8s.io/cluster-name",
}
_UNFIT_PHASES = ("Deleting", "Deleted", "Failed")


def feed(entry: MachineApi) -> Feed:
    scope = f"{entry.family} Machines"
    scope += f" of cluster {entry.cluster_name}" if entry.cluster_name else ""
    scope += f" in {entry.namespace}" if entry.namespace else ""
    version = entry.api.partition("/")[2]
    source = Source(entry.source_name, entry.family, scope)
    resource = Resource(entry.family.value, version, "machines", "Machine", entry.namespace or "", custom=True)
    return Feed(source, resource, partial(_read_machine, source, entry.cluster_name), entry.kubeconfig)


def records(machines: Feed, objects: Iterable[Json]) -> list[Record]:
    return [item for item in map(machines.convert, objects) if isinstance(item, Record)]


def _read_machine(source: Source, wanted_cluster: str | None, obj: Json) -> Record | None:
    cluster = text(obj, "spec", "clusterName") or text(obj, "metadata", "labels", _CLUSTER_LABELS[source.family])
    if wanted_cluster not in (None, cluster):
        return None
    internal, external, literal = [], [], []
    for entry in entries(obj, "status", "addresses"):
        kind, value = text(entry, "type"), text(entry, "address")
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
    )


UNSCOPED = tuple(feed(MachineApi(api=family.value)) for family in MACHINE_APIS)
