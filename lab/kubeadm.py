"""The real `kubeadm join`, inside the kubelet's sandbox."""

import json
import os
import shutil
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from lab import kubelet, objects, tools
from lab.plane import ControlPlane
from lab.processes import Process

_API = "kubeadm.k8s.io/v1beta4"
_FILES = Path("/etc/kubernetes")
# kubeadm asks systemd to start the kubelet. This only notes the wish, and `joining` fulfils it.
_SYSTEMCTL = """#!/bin/sh
[ "$1" = restart ] && touch "$(dirname "$0")/restarted"
exit 0
"""


_ROLE = "system:certificates.k8s.io:certificatesigningrequests"
AUTO_APPROVAL = (
    objects.binding("kubeadm:node-autoapprove-bootstrap", f"{_ROLE}:nodeclient", "Group", "system:bootstrappers"),
    objects.binding(
        "kubeadm:node-autoapprove-certificate-rotation", f"{_ROLE}:selfnodeclient", "Group", "system:nodes"
    ),
)
"""The bindings with which kubeadm has kube-controller-manager approve joins and renewals."""


def prepare(plane: ControlPlane) -> None:
    """Have kubeadm itself give the cluster its RBAC and ConfigMaps, as `kubeadm init` does."""
    kubelet.replace_etc({"resolv.conf": "", "machine-id": "0" * 32})
    endpoint = {"advertiseAddress": "192.0.2.1", "bindPort": plane.port}
    documents = (
        {
            "apiVersion": _API,
            "kind": "InitConfiguration",
            "localAPIEndpoint": endpoint,
            "nodeRegistration": {"name": "cp"},
        },
        {"apiVersion": _API, "kind": "ClusterConfiguration", "kubernetesVersion": f"v{tools.KUBERNETES}.0"},
        kubelet.CONFIGURATION,
    )
    (config := plane.folder / "kubeadm.yaml").write_text("\n---\n".join(map(json.dumps, documents)))
    # Before 1.34, kubeadm notes the container runtime's socket on its own Node, and fails if there is none.
    own_node = objects.plain("v1", "Node", "cp")
    own_node["metadata"]["labels"] = {"kubernetes.io/hostname": "cp"}
    plane.api.add(own_node)
    for phase in (["bootstrap-token"], ["upload-config", "all"]):
        flags = ("--config", config, "--kubeconfig", plane.kubeconfig("admin"))
        subprocess.run([tools.find("kubeadm"), "init", "phase", *phase, *flags], check=True)
    plane.api.delete(own_node)


@contextmanager
def joining(plane: ControlPlane, line: str, name: str, home: Path, ip: str = kubelet.NODE_IP) -> Iterator[Process]:
    """Run a `kubeadm join` line on a fresh host of this name, and yield kubeadm once it has started the kubelet."""
    shutil.rmtree(_FILES, ignore_errors=True)
    home.mkdir()
    (systemctl := home / "systemctl").write_text(_SYSTEMCTL)
    systemctl.chmod(0o755)
    script = f"hostname {name} && exec {line.strip()} --ignore-preflight-errors=all"
    path = {"PATH": f"{home}:{tools.find('kubeadm').parent}:{os.environ['PATH']}"}
    with Process(["unshare", "--uts", "sh", "-c", script], home / "kubeadm.log", path) as kubeadm:
        kubeadm.wait_until((home / "restarted").exists, "starting the kubelet")
        (_FILES / "kubelet.conf").symlink_to(home / "kubeconfig")
        with kubelet.running(plane, name, home, _FILES / "bootstrap-kubelet.conf", ip):
            yield kubeadm
