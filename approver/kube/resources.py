"""The kinds of object that we read, and the paths at which they are served."""

import re
from dataclasses import dataclass, field, replace
from typing import Any
from urllib.parse import quote

from approver.errors import SourceError
from approver.kube.fields import Json, dig, text
from approver.kube.selectors import selects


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
    is_namespaced: bool = field(default=False, compare=False)
    """Of a custom resource, once discovery has said so."""
    page_size: int = 250
    labels: str = ""
    """A label selector."""
    most: int | None = None
    """With more objects than this, the resource counts as unavailable."""
    field_selector: str = ""

    @property
    def api_version(self) -> str:
        return f"{self.group}/{self.version}" if self.group else self.version

    @property
    def selector(self) -> dict[str, Any]:
        escaped = re.sub(r"[\\,=]", r"\\\g<0>", self.name)
        fields = f"metadata.name={escaped}" if self.name else self.field_selector
        selectors = {"fieldSelector": fields, "labelSelector": self.labels}
        return {key: value for key, value in selectors.items() if value}

    def path(self, name: str = "") -> str:
        scope = f"/namespaces/{quote(self.namespace, safe='')}" if self.namespace else ""
        collection = f"/{'apis' if self.group else 'api'}/{self.api_version}{scope}/{self.plural}"
        return f"{collection}/{quote(name, safe='')}" if name else collection

    def check_count(self, count: int) -> None:
        if self.most is not None and count > self.most:
            raise SourceError(f"there are over {self.most:,} {self.plural}")

    def includes(self, obj: Json) -> bool:
        """Say whether the server would have listed this object of our kind."""
        namespace, name = text(obj, "metadata", "namespace"), text(obj, "metadata", "name")
        in_scope = self.namespace in ("", namespace) and self.name in ("", name)
        return in_scope and selects(self.labels, dig(obj, "metadata", "labels"))


CSRS = Resource("certificates.k8s.io", "v1", "certificatesigningrequests", "CertificateSigningRequest", page_size=500)
# A parsed Node takes about 50 kB, most of it image records.
NODES = Resource("", "v1", "nodes", "Node", page_size=100)
NODE_LEASES = Resource("coordination.k8s.io", "v1", "leases", "Lease", namespace="kube-node-lease")
CONFIG_MAPS = Resource("", "v1", "configmaps", "ConfigMap")
SECRETS = Resource("", "v1", "secrets", "Secret")
PODS = Resource("", "v1", "pods", "Pod")
POLICIES = Resource("admissionregistration.k8s.io", "v1", "validatingadmissionpolicies", "ValidatingAdmissionPolicy")
BINDINGS = replace(POLICIES, plural="validatingadmissionpolicybindings", kind=f"{POLICIES.kind}Binding")
MUTATING_POLICIES = Resource(POLICIES.group, "", "mutatingadmissionpolicies", "MutatingAdmissionPolicy", custom=True)
CLUSTERS = Resource("cluster.x-k8s.io", "", "clusters", "Cluster", custom=True)
