"""A throwaway control plane on loopback: etcd, kube-apiserver and, on request, the signer."""

import json
import secrets
import shutil
import signal
import tempfile
from base64 import b64encode
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from itertools import islice
from pathlib import Path
from typing import Self

import urllib3

from lab import cluster_api, objects, pki, records, tools
from lab.api import CSRS, Api, RefusedError, collection_of, path_of
from lab.objects import Json
from lab.processes import Process, free_port, is_listening, wait_for
from lab.relay import Relay

_USERS = {
    "admin": ("admin", "system:masters"),
    "approver": ("approver", "lab"),
    "auditor": ("auditor", "lab"),
    "nobody": ("nobody", "lab"),
    "controller-manager": ("system:kube-controller-manager", "control-plane"),
    "kubelet": (objects.BOOTSTRAPPER, "system:bootstrappers"),
}
_READABLE = (
    (
        ",certificates.k8s.io,coordination.k8s.io,machine.openshift.io,cluster.x-k8s.io,k8s.ovn.org,network.openshift.io,"
        "bootstrap.cluster.x-k8s.io,metal3.io,agent-install.openshift.io,tinkerbell.org,kubevirt.io,inventory.example.com,"
        "discovery.k8s.io,infrastructure.cluster.x-k8s.io,admissionregistration.k8s.io"
    ),
    (
        "certificatesigningrequests,nodes,services,configmaps,leases,machines,egressips,hostsubnets,kubeadmconfigs,"
        "machinepools,baremetalhosts,agents,hardware,virtualmachineinstances,servers,endpoints,endpointslices,foomachines,"
        "validatingadmissionpolicies"
    ),
)
APPROVER_ROLE = objects.role(
    "approver",
    (*_READABLE, "get,list,watch"),
    ("certificates.k8s.io", "certificatesigningrequests/approval,signers", "update,approve"),
    (",coordination.k8s.io", "events,leases", "create,update"),
)
_RBAC = (
    APPROVER_ROLE,
    objects.role("auditor", (*_READABLE, "get,list"), ("", "events", "list")),
    objects.binding("approver", "approver", "User", "approver"),
    objects.binding("auditor", "auditor", "User", "auditor"),
    objects.binding("requesters", "system:node-bootstrapper", "Group", "system:bootstrappers", "system:nodes"),
)
_NAMESPACES = (objects.MACHINE_NAMESPACE, "openshift-config-managed", "other")
_AUDIT_POLICY = {
    "apiVersion": "audit.k8s.io/v1",
    "kind": "Policy",
    "omitStages": ["ResponseStarted", "ResponseComplete"],
    "rules": [{"level": "Metadata", "userGroups": ["lab"]}],
}
_ETCD_FOLDERS = {"Node": "minions", "CertificateSigningRequest": "certificatesigningrequests", "Lease": "leases"}
_ETCD_BATCH = 100
_MUTATING_POLICIES = (
    "--feature-gates=MutatingAdmissionPolicy=true",
    "--runtime-config=admissionregistration.k8s.io/v1beta1=true",
)


class ControlPlane:
    """Its users are admin, approver, auditor (get and list only), nobody and kubelet (a bootstrap token)."""

    def __init__(
        self,
        crds: Iterable[Json] = objects.MACHINE_CRDS,
        *,
        node_restriction: bool = True,
        mutating_policies: bool = False,
    ) -> None:
        for program in ("etcd", "kube-apiserver"):
            tools.find(program)  # A platform that lacks them is told before anything starts.
        self._crds = tuple(crds)
        self._node_restriction = node_restriction
        self._mutating_policies = mutating_policies
        self._stack = ExitStack()
        self._etcd_port = free_port()
        self._audit_start = 0
        self.port = free_port()
        self.ca = pki.authority()
        self.tokens = {user: secrets.token_hex(12) for user in _USERS}

    def __enter__(self) -> Self:
        with ExitStack() as self._stack:
            memory = "/dev/shm" if Path("/dev/shm").is_dir() and shutil.disk_usage("/dev/shm").free > 2 << 30 else None
            self.folder = Path(self._stack.enter_context(tempfile.TemporaryDirectory(prefix="csr-lab-", dir=memory)))
            self._write_files()
            self._start_etcd()
            self.api = Api(self.port, self.ca_file, self.tokens["admin"])
            self.start_api_server()
            self.api.add(*_RBAC, *(objects.plain("v1", "Namespace", name) for name in _NAMESPACES))
            self.api.install(*self._crds)
            self._stack = self._stack.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._stack.close()

    def _write_files(self) -> None:
        self.ca_file = self.folder / "ca.crt"
        self.use_authority(self.ca)
        lines = (f'{self.tokens[user]},{name},{name},"{group}"\n' for user, (name, group) in _USERS.items())
        (self.folder / "tokens.csv").write_text("".join(lines))
        (self.folder / "audit.json").write_text(json.dumps(_AUDIT_POLICY))

    def use_authority(self, ca: pki.Pair, *also_trusted: pki.Pair) -> None:
        """Issue the API server's own certificates from this CA. It takes a restart for them to count."""
        self.ca_file.write_text("".join(one.pem for one in (ca, *also_trusted)))
        pki.issue(ca, "kube-apiserver", ["127.0.0.1", "localhost"]).save(self.folder / "server")
        pki.issue(ca, "to-kubelet", ["to-kubelet"]).save(self.folder / "to-kubelet")

    def _start(self, program: str, *flags: str) -> Process:
        log = self.folder / f"{program}-{secrets.token_hex(2)}.log"
        return self._stack.enter_context(Process([tools.find(program), *flags], log))

    def _start_etcd(self) -> None:
        client, peer = f"http://127.0.0.1:{self._etcd_port}", f"http://127.0.0.1:{free_port()}"
        self._etcd = self._start(
            "etcd",
            f"--data-dir={self.folder}/etcd",
            f"--listen-client-urls={client}",
            f"--advertise-client-urls={client}",
            f"--listen-peer-urls={peer}",
            f"--initial-advertise-peer-urls={peer}",
            f"--initial-cluster=default={peer}",
            "--unsafe-no-fsync",
        )
        self._etcd.wait_until(lambda: is_listening(self._etcd_port), "listening")

    def back_up_etcd(self) -> None:
        self._etcd.stop(signal.SIGKILL)
        shutil.copytree(self.folder / "etcd", self.folder / "backup")
        self._start_etcd()

    def restore_etcd(self) -> None:
        """Go back to the backup, revision and all, with the API server stopped meanwhile."""
        self.stop_api_server()
        self._etcd.stop(signal.SIGKILL)
        shutil.rmtree(self.folder / "etcd")
        (self.folder / "backup").rename(self.folder / "etcd")
        self._start_etcd()
        self.start_api_server()

    @contextmanager
    def second_api_server(self) -> Iterator[tuple[str, Relay]]:
        """Yield its address, and the relay through which it reaches etcd."""
        port = free_port()
        with Relay(self._etcd_port) as relay, self._serve(port, relay.port):
            yield f"https://127.0.0.1:{port}", relay

    def start_api_server(self) -> None:
        self._api_server = self._serve(self.port, self._etcd_port)

    def _serve(self, port: int, etcd_port: int) -> Process:
        folder, api = self.folder, Api(port, self.ca_file, self.tokens["admin"])
        server = self._start(
            "kube-apiserver",
            f"--etcd-servers=http://127.0.0.1:{etcd_port}",
            "--bind-address=127.0.0.1",
            f"--secure-port={port}",
            "--advertise-address=192.0.2.1",
            "--endpoint-reconciler-type=none",
            f"--tls-cert-file={folder}/server.crt",
            f"--tls-private-key-file={folder}/server.key",
            f"--token-auth-file={folder}/tokens.csv",
            f"--client-ca-file={self.ca_file}",
            "--enable-bootstrap-token-auth",
            "--kubelet-preferred-address-types=InternalIP",
            f"--kubelet-client-certificate={folder}/to-kubelet.crt",
            f"--kubelet-client-key={folder}/to-kubelet.key",
            f"--kubelet-certificate-authority={self.ca_file}",
            "--authorization-mode=Node,RBAC",
            *["--enable-admission-plugins=NodeRestriction"] * self._node_restriction,
            *_MUTATING_POLICIES * self._mutating_policies,
            "--service-cluster-ip-range=10.96.0.0/24",
            "--service-account-issuer=lab",
            f"--service-account-key-file={folder}/server.key",
            f"--service-account-signing-key-file={folder}/server.key",
            f"--audit-policy-file={folder}/audit.json",
            f"--audit-log-path={folder}/audit.log",
            "--audit-log-maxsize=2000",
        )
        needed = ("/readyz", "/api/v1/namespaces/default/services/kubernetes", "/api/v1/namespaces/kube-node-lease")
        server.wait_until(lambda: all(map(api.exists, needed)), "being ready")
        return server

    def stop_api_server(self) -> None:
        self._api_server.stop(signal.SIGKILL)

    def signer(self, *flags: str, approving: bool = False) -> Process:
        """Start kube-controller-manager's signer, and if asked its own approver too, under kubeadm's accounts."""
        parts = ("signing", "approving") if approving else ("signing",)
        certificate, key = self.ca.save(self.folder / f"signer-{secrets.token_hex(2)}")
        return self._start(
            "kube-controller-manager",
            f"--kubeconfig={self.kubeconfig('controller-manager' if approving else 'admin')}",
            f"--use-service-account-credentials={approving}",
            "--controllers=" + ",".join(f"certificatesigningrequest-{part}-controller" for part in parts),
            "--secure-port=0",
            "--leader-elect=false",
            f"--cluster-signing-cert-file={certificate}",
            f"--cluster-signing-key-file={key}",
            *flags,
        )

    def run_pods(self) -> None:
        """Start what turns a Deployment into scheduled pods."""
        shared = (f"--kubeconfig={self.kubeconfig('admin')}", "--secure-port=0", "--leader-elect=false")
        parts = ("deployment", "replicaset", "serviceaccount", "root-ca-certificate-publisher")
        controllers = "--controllers=" + ",".join(f"{part}-controller" for part in parts)
        self._start("kube-controller-manager", *shared, controllers, f"--root-ca-file={self.ca_file}")
        self._start("kube-scheduler", *shared)

    def kubeconfig(self, user: str | Json, server: str = "") -> Path:
        """Write a kubeconfig for one of the lab's users, or with the given credentials."""
        cluster = {"server": server or f"https://127.0.0.1:{self.port}", "certificate-authority": str(self.ca_file)}
        config = {
            "apiVersion": "v1",
            "kind": "Config",
            "clusters": [{"name": "lab", "cluster": cluster}],
            "users": [{"name": "lab", "user": {"token": self.tokens[user]} if isinstance(user, str) else user}],
            "contexts": [{"name": "lab", "context": {"cluster": "lab", "user": "lab"}}],
            "current-context": "lab",
        }
        path = self.folder / f"kubeconfig-{secrets.token_hex(4)}"
        path.touch(0o600)
        path.write_text(json.dumps(config))
        return path

    def as_node(self, name: str) -> Api:
        """Return a client with a node's own certificate."""
        return Api(self.port, self.ca_file, pki.issue(self.ca, name, [name]).save(self.folder / secrets.token_hex(4)))

    def account_token(self, namespace: str, name: str) -> str:
        path = f"/api/v1/namespaces/{namespace}/serviceaccounts/{name}/token"
        token: str = json.loads(self.api.send("POST", path, {"spec": {}}))["status"]["token"]
        return token

    def plant(self, planted: Iterable[Json], encode: Callable[[Json], str] = json.dumps) -> None:
        """Write objects straight into etcd: the only way to give them a past, and much faster than the API.

        A batch shares one revision, so a running watch that is cut inside one misses the rest of it.
        """
        remaining, last = iter(planted), {}
        while batch := list(islice(remaining, _ETCD_BATCH)):
            puts = [{"requestPut": {"key": _base64(_etcd_key(o)), "value": _base64(encode(o))}} for o in batch]
            answer = urllib3.request("POST", f"http://127.0.0.1:{self._etcd_port}/v3/kv/txn", json={"success": puts})
            if answer.status != 200:
                raise RefusedError(answer.status, answer.data)
            last |= {(obj["apiVersion"], obj["kind"]): obj for obj in batch}
        cached = [f"{path_of(obj)}?resourceVersion=0" for obj in last.values()]
        wait_for(lambda: all(map(self.api.exists, cached)), "the API server's cache")

    def requests_by(self, user: str) -> list[Json]:
        """Return the audit log's record of each request by approver, auditor or nobody."""
        with (self.folder / "audit.log").open("rb") as log:
            log.seek(self._audit_start)
            lines = log.read().split(b"\n")[:-1]
        return [event for event in map(json.loads, lines) if event["user"]["username"] == user]

    def forget_requests(self) -> None:
        self._audit_start = (self.folder / "audit.log").stat().st_size

    def clear(self) -> None:
        """Remove what a test may have left behind."""
        paths = [CSRS, "/api/v1/nodes", "/api/v1/namespaces/default/events"]
        paths += [f"/apis/coordination.k8s.io/v1/namespaces/{name}/leases" for name in ("kube-node-lease", "other")]
        paths += ["/apis/k8s.ovn.org/v1/egressips", "/apis/network.openshift.io/v1/hostsubnets"]
        paths.append("/apis/inventory.example.com/v1/namespaces/metal/servers")
        paths += [
            f"/api/v1/namespaces/kube-system/configmaps/{name}" for name in ("kubeadm-config", "csr-approver-hosts")
        ]
        paths += ["/api/v1/namespaces/kube-public/configmaps", "/api/v1/namespaces/default/endpoints"]
        paths += [collection_of(obj) for obj in (cluster_api.pool("any"), cluster_api.infrastructure("any"))]
        for namespace in _NAMESPACES:
            paths.append(f"/api/v1/namespaces/{namespace}/configmaps")
            for api in ("machine.openshift.io/v1beta1", "cluster.x-k8s.io/v1beta2"):
                paths.append(f"/apis/{api}/namespaces/{namespace}/machines")
            paths.append(f"/apis/bootstrap.cluster.x-k8s.io/v1beta2/namespaces/{namespace}/kubeadmconfigs")
        paths.append("/apis/admissionregistration.k8s.io/v1/validatingadmissionpolicies/csr-approver-revoked-nodes")
        paths += [collection_of(build("any", "")) for build in records.BUILDERS.values()]
        for path in filter(self.api.exists, paths):
            self.api.send("DELETE", path)
        self.forget_requests()


def _base64(text: str) -> str:
    return b64encode(text.encode()).decode()


def _etcd_key(obj: Json) -> str:
    folder = _ETCD_FOLDERS.get(
        obj["kind"]
    ) or f"{obj['apiVersion'].rpartition('/')[0]}/{objects.plural_of(obj['kind'])}".lstrip("/")
    return "/".join(filter(None, ("/registry", folder, obj["metadata"].get("namespace"), obj["metadata"]["name"])))
