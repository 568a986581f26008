"""The kinds of object that we read: where they are served, and listing them a page at a time."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any
from urllib.parse import quote

from approver.errors import SourceError
from approver.kube.connection import Connection
from approver.kube.fields import Json, entries, text


@dataclass(frozen=True)
class Resource:
    group: str
    version: str
    """For a custom resource, empty means whichever the server prefers."""
    plural: str
    kind: str
    namespace: str = ""
    name: str = ""
    """Set if only one object is of interest."""
    custom: bool = False
    page_size: int = 250

    @property
    def api_version(self) -> str:
        return f"{self.group}/{self.version}" if self.group else self.version

    @property
    def selector(self) -> dict[str, Any]:
        return {"fieldSelector": f"metadata.name={self.name}"} if self.name else {}

    def path(self, name: str = "") -> str:
        scope = f"/namespaces/{quote(self.namespace, safe='')}" if self.namespace else ""
        collection = f"/{'apis' if self.group else 'api'}/{self.api_version}{scope}/{self.plural}"
        return f"{collection}/{quote(name, safe='')}" if name else collection

    def includes(self, obj: Json) -> bool:
        """Say whether the server would have listed this object of our kind."""
        namespace, name = text(obj, "metadata", "namespace"), text(obj, "metadata", "name")
        return self.namespace in ("", namespace) and self.name in ("", name)


CSRS = Resource("certificates.k8s.io", "v1", "certificatesigningrequests", "CertificateSigningRequest", page_size=500)
# A parsed Node takes about 50 kB, most of it image records.
NODES = Resource("", "v1", "nodes", "Node", page_size=100)
NODE_LEASES = Resource("coordination.k8s.io", "v1", "leases", "Lease", namespace="kube-node-lease")
CONFIG_MAPS = Resource("", "v1", "configmaps", "ConfigMap")


def locate(connection: Connection, resource: Resource) -> Resource | None:
    """Fill in a custom resource's version, or return None if its CRD is not installed.

    Discovery tells that apart from a lack of rights, which a list would not. A group's preferred version need
    not serve every kind: OpenShift prefers v1, and has Machines only in v1beta1.
    """
    if not resource.custom:
        return resource
    group = connection.find(f"/apis/{resource.group}")
    versions = [text(entry, "version") for entry in entries(group, "versions")]
    versions.sort(
        key=lambda version: (version != resource.version, version != text(group, "preferredVersion", "version"))
    )
    for version in versions:
        served = entries(connection.find(f"/apis/{resource.group}/{version}"), "resources")
        if any(text(entry, "name") == resource.plural for entry in served):
            if resource.version not in ("", version):
                raise SourceError(f"the server has {resource.plural} in {version}, not in {resource.api_version}")
            return replace(resource, version=version)
    return None


class Listing:
    """All objects of a located resource. Only one page is in memory at a time."""

    def __init__(self, connection: Connection, resource: Resource) -> None:
        self._connection = connection
        self._resource = resource
        self.version = ""

    def __iter__(self) -> Iterator[Json]:
        resource = self._resource
        query = resource.selector | {"limit": resource.page_size}
        while True:
            page = self._connection.get(resource.path(), query, timeout=30)
            self.version = text(page, "metadata", "resourceVersion")
            if not self.version:
                raise SourceError(f"the server's answer is not a list of {resource.plural}")
            yield from entries(page, "items")
            query["continue"] = text(page, "metadata", "continue")
            if not query["continue"]:
                return
            del page


def list_all(connection: Connection, resource: Resource) -> Iterator[Json]:
    """List objects with their kind filled in. There are none if the CRD is not installed."""
    if located := locate(connection, resource):
        for obj in Listing(connection, located):
            yield obj | {"apiVersion": located.api_version, "kind": located.kind}
