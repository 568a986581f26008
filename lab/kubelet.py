"""A real kubelet, and the namespaces that keep it away from the host.

`python -m lab.kubelet COMMAND...` is the inside of SANDBOX: it prepares the namespaces and runs the command.
"""

import fcntl
import json
import os
import shutil
import socket
import struct
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from lab import tools
from lab.plane import ControlPlane
from lab.processes import Process

NODE_IP = "192.0.2.10"
_UNSHARE = ("unshare", "-Urnmpf", "--mount-proc", "--kill-child")
SANDBOX = (*_UNSHARE, sys.executable, "-m", "lab.kubelet")
_INSIDE = "CSR_LAB_SANDBOX"
_SIOCSIFFLAGS, _SIOCSIFADDR, _IFF_UP = 0x8914, 0x8916, 1

_CONTAINERD = """version = 2
root = "{folder}/root"
state = "{folder}/state"
[grpc]
address = "{folder}/socket"
[plugins."io.containerd.internal.v1.opt"]
path = "{folder}/opt"
[plugins."io.containerd.grpc.v1.cri"]
disable_cgroup = true
disable_apparmor = true
restrict_oom_score_adj = true
containerd.snapshotter = "native"
cni.conf_dir = "{folder}/cni"
"""
_KUBELET = {
    "apiVersion": "kubelet.config.k8s.io/v1beta1",
    "kind": "KubeletConfiguration",
    "rotateCertificates": True,
    "serverTLSBootstrap": True,
    "featureGates": {"KubeletInUserNamespace": True},
    "enforceNodeAllocatable": [],
    "healthzPort": 0,
    "cgroupsPerQOS": False,
    "failSwapOn": False,
    "makeIPTablesUtilChains": False,
    "localStorageCapacityIsolation": False,
}


def in_sandbox() -> bool:
    return _INSIDE in os.environ


def check_available() -> None:
    """Fetch the programs while there is still a network."""
    for program in ("etcd", "kubelet", "containerd"):
        tools.find(program)
    if not shutil.which("unshare") or subprocess.run([*_UNSHARE, "true"], capture_output=True).returncode:
        raise tools.UnavailableError("a kubelet needs unprivileged user namespaces, which this system does not allow")


@contextmanager
def running(plane: ControlPlane, name: str, home: Path) -> Iterator[Process]:
    """Run a kubelet with a bootstrap token. Its certificates stay in `home` for the next run."""
    if not in_sandbox():
        raise RuntimeError("a kubelet must not run outside the sandbox")
    runtime = Path("/run/lab-containerd")
    runtime.mkdir(exist_ok=True)
    home.mkdir(exist_ok=True)
    (runtime / "config.toml").write_text(_CONTAINERD.format(folder=runtime))
    (home / "config.json").write_text(json.dumps(_KUBELET | {"containerRuntimeEndpoint": f"unix://{runtime}/socket"}))
    command = [
        str(tools.find("kubelet")),
        f"--config={home}/config.json",
        f"--bootstrap-kubeconfig={plane.kubeconfig('kubelet')}",
        f"--kubeconfig={home}/kubeconfig",
        f"--cert-dir={home}/pki",
        f"--hostname-override={name}",
        f"--node-ip={NODE_IP}",
    ]
    (runtime / "socket").unlink(missing_ok=True)
    with Process([tools.find("containerd"), "--config", runtime / "config.toml"], home / "containerd.log") as daemon:
        daemon.wait_until((runtime / "socket").exists, "opening its socket")
        with Process(command, home / "kubelet.log") as kubelet:
            yield kubelet


def _prepare() -> None:
    if os.getpid() != 1:
        sys.exit("This changes mounts and addresses, so it runs only as the first process of new namespaces.")
    with socket.socket() as control:
        fcntl.ioctl(control, _SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", _IFF_UP))
        address = struct.pack("16sH2x4s16x", b"lo:node", socket.AF_INET, socket.inet_aton(NODE_IP))
        fcntl.ioctl(control, _SIOCSIFADDR, address)
    for folder in ("/run", "/var/lib", "/var/log"):
        subprocess.run(["mount", "-t", "tmpfs", "tmpfs", folder], check=True)
    mounts = (line.split() for line in Path("/proc/self/mounts").read_text().splitlines())
    for folder in ("/proc/sys", *(point for _, point, kind, *_ in mounts if kind.startswith("cgroup"))):
        subprocess.run(["mount", "--bind", "-o", "ro", folder, folder], check=True)


if __name__ == "__main__":
    _prepare()
    sys.exit(subprocess.run(sys.argv[1:], env=os.environ | {_INSIDE: "1"}).returncode)
