"""What a node has in the cluster, and what its pods let it read."""

import asyncio
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any

from approver.errors import SourceError
from approver.kube.client import Client
from approver.kube.fields import Json, dig, entries, is_true, qualified_name, text
from approver.kube.listing import list_all
from approver.kube.resources import NODE_LEASES, NODES, PODS, Resource
from approver.model.text import show

VOLUMES = Resource("", "v1", "persistentvolumes", "PersistentVolume")
CONTROLLERS = (
    *(
        Resource("apps", "v1", f"{kind.lower()}s", kind)
        for kind in ("Deployment", "ReplicaSet", "StatefulSet", "DaemonSet")
    ),
    *(Resource("batch", "v1", f"{kind.lower()}s", kind) for kind in ("Job", "CronJob")),
    Resource("", "v1", "replicationcontrollers", "ReplicationController"),
)
_MOST_SINGLE_LISTS = 20
_AT_ONCE = 16
_GONE_OR_CHANGED = (404, 409)
"""The next look shows whether anything is left."""
_NODE_FIELD = {NODES: "metadata.name", PODS: "spec.nodeName", NODE_LEASES: "metadata.name"}


@dataclass(frozen=True)
class Holdings:
    nodes: list[Json]
    pods: list[Json]
    leases: list[Json]

    def __bool__(self) -> bool:
        return bool(self.nodes or self.pods or self.leases)


async def objects_of(client: Client, resource: Resource, names: Collection[str]) -> list[Json]:
    """Return these nodes' Nodes, pods or Leases. For many nodes, one list of everything is quicker."""
    field = _NODE_FIELD[resource]
    selectors = [f"{field}={name}" for name in names] if len(names) <= _MOST_SINGLE_LISTS else [""]
    return [
        obj
        for selector in selectors
        async for obj in list_all(client, replace(resource, field_selector=selector))
        if text(obj, *field.split(".")) in names
    ]


async def find(client: Client, names: Collection[str]) -> Holdings:
    return Holdings(*[await objects_of(client, resource, names) for resource in (NODES, PODS, NODE_LEASES)])


async def remove(client: Client, holdings: Holdings) -> dict[str, str]:
    """Delete all that can be, and return why each of the rest could not. Nodes go first, so that no new pod comes."""
    slots, faults = asyncio.Semaphore(_AT_ONCE), {}

    async def remove_one(resource: Resource, obj: Json) -> None:
        path = replace(resource, namespace=_namespace(obj)).path(text(obj, "metadata", "name"))
        # A StatefulSet's next pod has the same name, and may be on another node by now.
        only_this = {"uid": text(obj, "metadata", "uid")}
        try:
            async with slots:
                # A grace period would wait for the kubelet, and a kubelet can have added finalizers.
                at_once = {"gracePeriodSeconds": 0, "preconditions": only_this}
                await client.send_ignoring(_GONE_OR_CHANGED, "DELETE", path, at_once)
                if dig(obj, "metadata", "finalizers"):
                    version = {"resourceVersion": text(await client.find(path), "metadata", "resourceVersion")}
                    patch = {"metadata": only_this | version | {"finalizers": None}}
                    await client.send_ignoring(_GONE_OR_CHANGED, "PATCH", path, patch)
        except SourceError as error:
            faults[label(obj)] = str(error)

    for resource, objects in ((NODES, holdings.nodes), (PODS, holdings.pods), (NODE_LEASES, holdings.leases)):
        await asyncio.gather(*(remove_one(resource, obj) for obj in objects))
    return faults


def label(obj: Json) -> str:
    return f"{obj['kind']} {show(qualified_name(obj))}"


async def pinned_controllers(client: Client, resource: Resource, names: Collection[str]) -> list[str]:
    """Name the controllers of one kind that will make new pods for these nodes. Raises SourceError."""
    found = []
    async for obj in list_all(client, resource):
        spec = dig(obj, "spec", "jobTemplate", "spec") or obj.get("spec")
        ends = (c for c in entries(obj, "status", "conditions") if text(c, "type") in ("Complete", "Failed"))
        is_over = dig(spec, "replicas") == 0 or any(is_true(condition, "status") for condition in ends)
        if text(spec, "template", "spec", "nodeName") in names and not is_over:
            found.append(label(obj))
    return found


def service_accounts(pods: Iterable[Json]) -> set[str]:
    return {f"{_namespace(pod)}/{name}" for pod in pods if (name := text(pod, "spec", "serviceAccountName"))}


def secrets(pods: Iterable[Json]) -> set[str]:
    return {secret for pod in pods for secret in _secrets_in(pod.get("spec"), _namespace(pod))}


def claims(pods: Iterable[Json]) -> set[tuple[str, str]]:
    """Return the namespace and name of each PersistentVolumeClaim. An ephemeral one is named after its pod."""
    return {
        (_namespace(pod), text(volume, "persistentVolumeClaim", "claimName") or _own_claim(pod, volume))
        for pod in pods
        for volume in entries(pod, "spec", "volumes")
        if "persistentVolumeClaim" in volume or "ephemeral" in volume
    }


def _own_claim(pod: Json, volume: Json) -> str:
    return f"{text(pod, 'metadata', 'name')}-{text(volume, 'name')}"


async def volume_secrets(client: Client, wanted: set[tuple[str, str]]) -> set[str]:
    """Return the Secrets with which a kubelet mounts these claims' volumes. Raises SourceError."""
    found: set[str] = set()
    async for volume in list_all(client, VOLUMES):
        namespace, name = (text(volume, "spec", "claimRef", key) for key in ("namespace", "name"))
        if (namespace, name) in wanted:
            found.update(_secrets_in(volume["spec"], namespace))
    return found


def _namespace(obj: Json) -> str:
    return text(obj, "metadata", "namespace")


def _secrets_in(value: Any, namespace: str, key: str = "") -> Iterator[str]:
    """Go by the fields' names, so that a kind of volume that is added to Kubernetes later is found too."""
    if isinstance(value, list):
        for entry in value:
            yield from _secrets_in(entry, namespace, key)
    elif isinstance(value, dict):
        # The Secrets of a storage driver's controller are never given to a node.
        is_reference = "secret" in key.lower() and not key.startswith("controller")
        if name := text(value, "secretName") or (text(value, "name") if is_reference else ""):
            yield f"{text(value, 'namespace') or text(value, 'secretNamespace') or namespace}/{name}"
        for inner_key, inner in value.items():
            yield from _secrets_in(inner, namespace, inner_key)
