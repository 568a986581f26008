"""The `machines` settings, and the resources that they have us read."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Annotated, Self

from pydantic import ConfigDict, model_validator

from approver.kube.fields import Json, dig, qualified_name, text
from approver.kube.resources import Resource
from approver.model.inventory import MACHINE_APIS, Family, InfrastructureMachine, MachinePool, Record, Role
from approver.model.sources import Source
from approver.model.text import listing
from approver.sections.base import Section
from approver.sections.patterns import RESOURCE_OF_ANY_VERSION
from approver.sections.values import File, KindName, Namespace, ResourceOfAnyVersion, Text, shaped
from approver.sources.interface import Entry, Feed, Inventory, paths
from approver.sources.machines import kubeadm_configs, reading
from approver.sources.machines.reading import KUBEADM_CONFIG, MACHINE_POOL

DEFAULT_API = Family.OPENSHIFT.value
FLEET_API = Family.CLUSTER_API.value
USUAL_NAMESPACES = {Family.OPENSHIFT: "openshift-machine-api", Family.KUBERMATIC: "kube-system"}


class Infrastructure(Section):
    resource: ResourceOfAnyVersion
    """Without a version, it is read in the one that the server prefers."""
    kind: KindName


class MachineApi(Entry):
    model_config = ConfigDict(
        json_schema_extra={
            "if": {
                "anyOf": [
                    {"required": ["bindTokens"], "properties": {"bindTokens": {"const": True}}},
                    {"required": ["infrastructure"], "properties": {"infrastructure": {"minItems": 1}}},
                ]
            },
            "then": {"properties": {"api": {"pattern": "x-k8s"}}},
        }
    )

    api: Annotated[
        str,
        shaped(
            r"(machine\.openshift\.io|cluster\.(x-)?k8s\.io)(/v[a-z0-9]+)?",
            "machine.openshift.io, cluster.x-k8s.io or cluster.k8s.io, with or without /version",
        ),
    ]
    """machine.openshift.io, cluster.x-k8s.io, or cluster.k8s.io for KubeOne and Kubermatic; a /version may follow."""
    namespace: Namespace | None = None
    """By default openshift-machine-api for OpenShift, and kube-system for cluster.k8s.io. Tenants can write others."""
    cluster_name: Text | None = None
    kubeconfig: File | None = None
    """Of a separate management cluster."""
    bind_tokens: bool = False
    """Let each Machine admit only the bootstrap token in its own KubeadmConfig, or in its MachinePool's."""
    infrastructure: tuple[Infrastructure, ...] = ()
    """The provider's machine kinds. A Machine that has no addresses or provider ID yet takes theirs."""

    @model_validator(mode="after")
    def _is_cluster_api(self) -> Self:
        for key, value in {"bindTokens": self.bind_tokens, "infrastructure": self.infrastructure}.items():
            if value and self.family is not Family.CLUSTER_API:
                raise ValueError(f"{key} is only for {Family.CLUSTER_API}")
        return self

    @property
    def family(self) -> Family:
        return Family(self.api.partition("/")[0])

    @property
    def source_name(self) -> str:
        return "/".join(filter(None, (self.family, self.namespace, self.cluster_name)))

    @property
    def _namespace(self) -> str:
        return self.namespace or USUAL_NAMESPACES.get(self.family, "")

    def inventories(self) -> Iterable[Inventory]:
        scope = f"{self.family} Machines"
        scope += f" of cluster {self.cluster_name}" if self.cluster_name else ""
        scope += f" in {self._namespace}" if self._namespace else ""
        source = Source(self.source_name, self.family, scope, Role.MACHINE)
        related = [*self._token_feeds(scope), *map(partial(self._infrastructure_feed, scope), self.infrastructure)]
        read = reading.MachineReader(
            source, self.cluster_name, {feed.resource.kind: feed.source.name for feed in related}
        )
        resource = self._resource(f"machines.{self._version}.{self.family}", "Machine")
        return [Feed(source, resource, read, self.kubeconfig, reading.FIELDS), *related]

    @property
    def _version(self) -> str:
        return self.api.partition("/")[2]

    def _resource(self, dotted: str, kind: str) -> Resource:
        plural, version, group = dotted.split(".", 2)
        return Resource(group, version, plural, kind, self._namespace, custom=True)

    def _token_feeds(self, scope: str) -> Iterator[Feed]:
        if not self.bind_tokens:
            return
        configs, pools = f"{self.source_name}/kubeadmconfigs", f"{self.source_name}/machinepools"
        yield Feed(
            Source(configs, Family.TOKENS, f"the KubeadmConfigs of {scope}"),
            self._resource("kubeadmconfigs..bootstrap.cluster.x-k8s.io", KUBEADM_CONFIG),
            partial(kubeadm_configs.read, configs),
            self.kubeconfig,
            kubeadm_configs.FIELDS,
            kubeadm_configs.without_secrets,
            how_to_dump="csr-approver snapshot, as kubectl's output of KubeadmConfigs holds secrets",
        )
        yield Feed(
            Source(pools, Family.POOLS, f"the MachinePools of {scope}"),
            self._resource(f"machinepools.{self._version}.{self.family}", MACHINE_POOL),
            partial(_read_pool, pools, configs),
            self.kubeconfig,
            paths(*(f"spec.template.spec.bootstrap.configRef.{key}" for key in ("kind", "name"))),
            optional=True,
        )

    def _infrastructure_feed(self, scope: str, entry: Infrastructure) -> Feed:
        resource = self._resource(re.sub(RESOURCE_OF_ANY_VERSION, r"\1.\2.\3", entry.resource), entry.kind)
        name = f"{self.source_name}/{resource.plural}"
        return Feed(
            Source(name, Family.INFRASTRUCTURE, f"the {entry.kind}s of {scope}"),
            resource,
            partial(_read_infrastructure, name),
            self.kubeconfig,
            paths("spec.providerID", "status.addresses"),
            how_to_dump=f"kubectl get {resource.plural}.{resource.group} -A -o yaml",
        )


def _read_pool(source: str, configs: str, obj: Json) -> MachinePool:
    config = reading.config_of(obj, dig(obj, "spec", "template", "spec", "bootstrap"), configs)
    return MachinePool((source, qualified_name(obj)), config)


def _read_infrastructure(source: str, obj: Json) -> InfrastructureMachine:
    place = source, qualified_name(obj)
    return InfrastructureMachine(place, text(obj, "spec", "providerID"), *reading.read_addresses(obj))


def records(machines: Feed, objects: Iterable[Json]) -> list[Record]:
    return [item for item in map(machines.read, objects) if isinstance(item, Record)]


def missing_from_dump(entries: Iterable[MachineApi], *, out_of_scope: Sequence[str]) -> str:
    # Where both APIs are installed, a plain "machines" means Cluster API's.
    kinds = ",".join(dict.fromkeys(f"machines.{entry.family}" for entry in entries))
    if out_of_scope:
        return (
            f"The input has Machines of {listing(out_of_scope)} that are not read. `csr-approver init` proposes them."
        )
    return f"The input has no Machines. If the cluster has any, add: kubectl get {kinds} -A -o yaml"


UNSCOPED = tuple(
    replace(feed, resource=replace(feed.resource, namespace=""))
    for api in MACHINE_APIS
    for feed in MachineApi(api=api.value).inventories()
    if isinstance(feed, Feed)
)
