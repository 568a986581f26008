"""Cluster API's objects around a Machine, in the shape that its 1.13 controllers give them."""

from lab.objects import KUBEADM_API, Json, Objects, crd, plain

NAMESPACE = "other"
GROUP = "infrastructure.cluster.x-k8s.io"
KINDS = ("FooMachine", "Metal3Machine", "TinkerbellMachine", "KubevirtMachine", "AgentMachine")
CRDS = tuple(crd(GROUP, kind, "v1beta2", namespaced=True) for kind in KINDS)
_LABELS = {"labels": {"cluster.x-k8s.io/cluster-name": "prod"}}


def settings(*kinds: str, bind_tokens: bool = True) -> Json:
    infrastructure = [{"resource": f"{kind.lower()}s.{GROUP}", "kind": kind} for kind in kinds]
    return {
        "api": "cluster.x-k8s.io",
        "clusterName": "prod",
        "bindTokens": bind_tokens,
        "infrastructure": infrastructure,
    }


def _owned_by_pool(pool: str) -> Json:
    owner = {"apiVersion": "cluster.x-k8s.io/v1beta2", "kind": "MachinePool", "name": pool, "uid": f"uid-{pool}"}
    return {"ownerReferences": [owner]} if pool else {}


def machine(
    make: Objects, name: str, *addresses: str, kind: str = "FooMachine", pool: str = "", **more: object
) -> Json:
    """Build a Machine. Its KubeadmConfig and its infrastructure machine have its name, unless a pool owns it."""
    built = make.machine(name, *addresses, **{"cluster": "prod", "namespace": NAMESPACE} | more)  # type: ignore[arg-type]
    built["metadata"] |= _LABELS | _owned_by_pool(pool)
    bootstrap = {"dataSecretName": ""} if pool else {"configRef": {"kind": "KubeadmConfig", "name": name}}
    built["spec"] |= {"bootstrap": bootstrap, "infrastructureRef": {"apiGroup": GROUP, "kind": kind, "name": name}}
    return built


def config(name: str, token: str = "", node_name: str = "{{ local_hostname }}", *, of_pool: bool = False) -> Json:
    discovery = {"discovery": {"bootstrapToken": {"token": f"{token}.0123456789abcdef"}}} if token else {}
    spec = {"joinConfiguration": {"nodeRegistration": {"name": node_name}} | discovery}
    built = plain(KUBEADM_API, "KubeadmConfig", name, NAMESPACE, spec=spec)
    built["metadata"] |= _LABELS | _owned_by_pool(name if of_pool else "")
    return built


def pool(name: str) -> Json:
    template = {"spec": {"bootstrap": {"configRef": {"kind": "KubeadmConfig", "name": name}}}}
    spec = {"clusterName": "prod", "template": template}
    return plain("cluster.x-k8s.io/v1beta2", "MachinePool", name, NAMESPACE, spec=spec)


def infrastructure(name: str, *addresses: str, kind: str = "FooMachine", provider_id: str = "") -> Json:
    status = {"addresses": Objects().machine(name, *addresses)["status"]["addresses"]}
    built = plain(f"{GROUP}/v1beta2", kind, name, NAMESPACE, spec={"providerID": provider_id}, status=status)
    built["metadata"] |= _LABELS
    return built
