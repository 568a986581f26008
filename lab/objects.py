"""API objects as a cluster would hold them. Times are given as ages in seconds, before `now`."""

import time
from base64 import b64encode
from datetime import UTC, datetime
from ipaddress import ip_address
from typing import Any
from uuid import uuid4

from lab import pki

Json = dict[str, Any]

MACHINE_NAMESPACE = "openshift-machine-api"
BOOTSTRAPPER = "system:bootstrap:abcdef"
CLIENT_SIGNER = "kubernetes.io/kube-apiserver-client-kubelet"
SERVING_SIGNER = "kubernetes.io/kubelet-serving"
KUBEADM_API = "bootstrap.cluster.x-k8s.io/v1beta2"
WITH_STATUS = {"Machine", "BareMetalHost", "Agent", "Hardware", "VirtualMachineInstance"}
"""Custom kinds whose status is dropped unless it is written through its subresource."""


def plural_of(kind: str) -> str:
    if kind.endswith("Policy"):
        return kind.lower().removesuffix("y") + "ies"
    return kind.lower() + ("" if kind in ("Hardware", "Endpoints") else "s")


def timestamp(seconds: float, precision: str = "seconds") -> str:
    return datetime.fromtimestamp(seconds, UTC).isoformat(timespec=precision).replace("+00:00", "Z")


def _addresses(values: tuple[str, ...], name_type: str) -> list[Json]:
    def type_of(value: str) -> str:
        try:
            ip_address(value)
        except ValueError:
            return name_type
        return "InternalIP"

    return [{"type": type_of(value), "address": value} for value in values]


def plain(api_version: str, kind: str, name: str, namespace: str = "", **fields: Any) -> Json:
    metadata = {"name": name} | ({"namespace": namespace} if namespace else {})
    return {"apiVersion": api_version, "kind": kind, "metadata": metadata, **fields}


class Objects:
    """Builds objects around one moment, by default the present."""

    def __init__(self, now: float | None = None) -> None:
        self._now = now

    def ago(self, age: float, precision: str = "seconds") -> str:
        return timestamp((self._now or time.time()) - age, precision)

    def _aged(self, obj: Json, age: float) -> Json:
        obj["metadata"] |= {"creationTimestamp": self.ago(age), "uid": str(uuid4())}
        return obj

    def csr(self, pem: bytes, username: str, groups: list[str], *, name: str = "", age: float = 0, **spec: Any) -> Json:
        spec = {
            "request": b64encode(pem).decode(),
            "signerName": CLIENT_SIGNER,
            "usages": ["digital signature", "client auth"],
            "username": username,
            "groups": [*groups, "system:authenticated"],
        } | spec
        name = name or f"csr-{uuid4().hex[:10]}"
        return self._aged(plain("certificates.k8s.io/v1", "CertificateSigningRequest", name, spec=spec), age)

    def bootstrap(self, node: str, *, pem: bytes = b"", **more: Any) -> Json:
        return self.csr(pem or pki.request_pem(pki.node_subject(node)), BOOTSTRAPPER, ["system:bootstrappers"], **more)

    def bootstrap_as(self, node: str, username: str, *groups: str, **more: Any) -> Json:
        return self.csr(pki.request_pem(pki.node_subject(node)), username, list(groups), **more)

    def with_token(self, node: str, identifier: str = "abcdef", *bound_to: str, **more: Any) -> Json:
        """Build a bootstrap request from a token, which may be bound to some nodes."""
        groups = (f"system:bootstrappers:node:{name.replace('.', ':')}" for name in bound_to)
        return self.bootstrap_as(node, f"system:bootstrap:{identifier}", "system:bootstrappers", *groups, **more)

    def with_group_token(self, node: str, group: str, **more: Any) -> Json:
        return self.bootstrap_as(
            node, BOOTSTRAPPER, "system:bootstrappers", f"system:bootstrappers:group:{group}", **more
        )

    def renewal(self, node: str, *, pem: bytes = b"", **more: Any) -> Json:
        return self.csr(pem or pki.request_pem(pki.node_subject(node)), f"system:node:{node}", ["system:nodes"], **more)

    def serving(self, node: str, *sans: Any, pem: bytes = b"", **more: Any) -> Json:
        more = {"signerName": SERVING_SIGNER, "usages": ["digital signature", "server auth"]} | more
        return self.renewal(node, pem=pem or pki.request_pem(pki.node_subject(node), sans), **more)

    def settled(self, csr: Json, verdict: str, reason: str = "ByHand", *, age: float = 0, signed: bool = True) -> Json:
        """Mark a CSR as Approved, Denied or Failed."""
        condition = {"type": verdict, "status": "True", "reason": reason, "lastUpdateTime": self.ago(age)}
        issued = {"certificate": "c2lnbmVk"} if signed and verdict == "Approved" else {}
        return csr | {"status": {"conditions": [condition], **issued}}

    def node(
        self,
        name: str,
        *addresses: str,
        provider_id: str = "",
        ready: bool = True,
        heartbeat: float = 0,
        port: int = 10250,
        age: float = 0,
    ) -> Json:
        times = dict.fromkeys(("lastHeartbeatTime", *(() if ready else ("lastTransitionTime",))), self.ago(heartbeat))
        status = {
            "addresses": _addresses(addresses, "Hostname"),
            "conditions": [{"type": "Ready", "status": "True" if ready else "Unknown", **times}],
            "daemonEndpoints": {"kubeletEndpoint": {"Port": port}},
        }
        return self._aged(plain("v1", "Node", name, spec={"providerID": provider_id}, status=status), age)

    def machine(
        self,
        name: str,
        *addresses: str,
        link: str = "",
        provider_id: str = "",
        phase: str = "Running",
        age: float = 0,
        cluster: str = "",
        namespace: str = MACHINE_NAMESPACE,
    ) -> Json:
        """Build an OpenShift Machine, or with `cluster` one of Cluster API."""
        api = "cluster.x-k8s.io/v1beta2" if cluster else "machine.openshift.io/v1beta1"
        spec = {"providerID": provider_id} | ({"clusterName": cluster} if cluster else {})
        status: Json = {"addresses": _addresses(addresses, "InternalDNS"), "phase": phase}
        if link:
            status["nodeRef"] = {"name": link}
        return self._aged(plain(api, "Machine", name, namespace, spec=spec, status=status), age)

    def machine_with_token(self, name: str, token: str, *addresses: str, **more: Any) -> list[Json]:
        """Build a Cluster API Machine and its KubeadmConfig."""
        machine = self.machine(name, *addresses, **{"cluster": "prod"} | more)
        machine["spec"]["bootstrap"] = {"configRef": {"kind": "KubeadmConfig", "name": name}}
        spec = {"joinConfiguration": {"discovery": {"bootstrapToken": {"token": token}}}}
        config = plain(KUBEADM_API, "KubeadmConfig", name, machine["metadata"]["namespace"], spec=spec)
        config["metadata"]["labels"] = {"cluster.x-k8s.io/cluster-name": machine["spec"]["clusterName"]}
        return [machine, config]

    def joined(self, name: str, *addresses: str, **both: Any) -> list[Json]:
        """Build a Node and its linked Machine."""
        return [self.node(name, name, *addresses, **both), self.machine(name, name, *addresses, link=name, **both)]

    def lease(self, node: str, renewed: float) -> Json:
        spec = {"holderIdentity": node, "renewTime": self.ago(renewed, "microseconds")}
        return self._aged(plain("coordination.k8s.io/v1", "Lease", node, "kube-node-lease", spec=spec), renewed)


def egress_ip(name: str, node: str, ip: str) -> Json:
    return plain("k8s.ovn.org/v1", "EgressIP", name, status={"items": [{"node": node, "egressIP": ip}]})


def as_control_plane(node: Json) -> Json:
    node["metadata"]["labels"] = {"node-role.kubernetes.io/control-plane": ""}
    return node


def as_not_ready(node: Json) -> Json:
    """Make it a Node whose kubelet runs, and reports a fault."""
    node["status"]["conditions"][0]["status"] = "False"
    return node


def api_endpoints(*ips: str) -> Json:
    subsets = [{"addresses": [{"ip": ip} for ip in ips], "ports": [{"port": 6443}]}]
    return plain("v1", "Endpoints", "kubernetes", "default", subsets=subsets)


def kubeadm_config(content: str) -> Json:
    return plain("v1", "ConfigMap", "kubeadm-config", "kube-system", data={"ClusterConfiguration": content})


def kubelet_ca(pem: str) -> Json:
    return plain("v1", "ConfigMap", "csr-controller-ca", "openshift-config-managed", data={"ca-bundle.crt": pem})


def crd(group: str, kind: str, *versions: str, namespaced: bool = False) -> Json:
    plural = plural_of(kind)
    schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
    shared = {"served": True, "schema": schema, "subresources": {"status": {}} if kind in WITH_STATUS else {}}
    spec = {
        "group": group,
        "scope": "Namespaced" if namespaced else "Cluster",
        "names": {"kind": kind, "plural": plural},
        "versions": [shared | {"name": v, "storage": v == versions[0]} for v in versions],
    }
    return plain("apiextensions.k8s.io/v1", "CustomResourceDefinition", f"{plural}.{group}", spec=spec)


MACHINE_CRDS = (
    crd("machine.openshift.io", "Machine", "v1beta1", namespaced=True),
    crd("cluster.x-k8s.io", "Machine", "v1beta2", "v1beta1", namespaced=True),
    crd("cluster.x-k8s.io", "MachinePool", "v1beta2", "v1beta1", namespaced=True),
    crd("bootstrap.cluster.x-k8s.io", "KubeadmConfig", "v1beta2", namespaced=True),
)
EGRESS_CRDS = (crd("k8s.ovn.org", "EgressIP", "v1"), crd("network.openshift.io", "HostSubnet", "v1"))

_RBAC = "rbac.authorization.k8s.io"


def role(name: str, *rules: tuple[str, str, str]) -> Json:
    """Build a ClusterRole from (groups, resources, verbs), each a list with commas."""
    spelled = [
        dict(zip(("apiGroups", "resources", "verbs"), (p.split(",") for p in rule), strict=True)) for rule in rules
    ]
    return plain(f"{_RBAC}/v1", "ClusterRole", name, rules=spelled)


def binding(name: str, role_name: str, kind: str, *subjects: str) -> Json:
    return plain(
        f"{_RBAC}/v1",
        "ClusterRoleBinding",
        name,
        roleRef={"apiGroup": _RBAC, "kind": "ClusterRole", "name": role_name},
        subjects=[{"apiGroup": _RBAC, "kind": kind, "name": subject} for subject in subjects],
    )


def revoked(*nodes: str) -> Json:
    """The list of revoked nodes, spelled out here as it is a stored format."""
    users = "".join(f'"system:node:{node}",\n' for node in nodes)
    listed = f'request.userInfo.username in [\n// ["2026-01-15T11:00:00Z", "alice", "stolen"]\n{users}]'
    spec = {"matchConditions": [{"name": "part-1", "expression": listed}]}
    return plain(
        "admissionregistration.k8s.io/v1", "ValidatingAdmissionPolicy", "csr-approver-revoked-nodes", spec=spec
    )
