"""A real kubelet, and the namespaces that keep it away from the host.

`python -m lab.kubelet COMMAND...` is the inside of SANDBOX: it prepares the namespaces and runs the command.
"""

import fcntl
import json
import os
import shutil
import socket
import ssl
import struct
import subprocess
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from lab import tools
from lab.offline import bring_up_loopback
from lab.plane import ControlPlane
from lab.processes import Process

IPS = [f"192.0.2.{number}" for number in range(10, 14)]
NODE_IP, SECOND_IP = IPS[:2]
_UNSHARE = ("unshare", "-Urnmpf", "--mount-proc", "--kill-child")
SANDBOX = (*_UNSHARE, sys.executable, "-m", "lab.kubelet")
_INSIDE = "CSR_LAB_SANDBOX"
_SIOCSIFADDR = 0x8916

_CONTAINERD = """version = 2
root = "/var/lib/containerd-{name}"
state = "{folder}/state"
[grpc]
address = "{folder}/socket"
[plugins."io.containerd.internal.v1.opt"]
path = "{folder}/opt"
[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "localhost/pause:lab"
disable_cgroup = true
disable_apparmor = true
restrict_oom_score_adj = true
containerd.snapshotter = "native"
cni.conf_dir = "{folder}/cni"
"""
# A Node is Ready only once it has a network. No pod of the lab uses this one.
_NETWORK = {"cniVersion": "1.0.0", "name": "lab", "plugins": [{"type": "loopback"}]}
CONFIGURATION = {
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


def replace_etc(files: Mapping[str, str]) -> None:
    """Give the sandbox an /etc that is its own to write, with these files in it."""
    if not in_sandbox():
        raise RuntimeError("/etc must not be replaced outside the sandbox")
    kept = {name: Path("/etc", name).read_text() for name in ("passwd", "group")}
    subprocess.run(["mount", "-t", "tmpfs", "tmpfs", "/etc"], check=True)
    for name, content in (kept | dict(files)).items():
        Path("/etc", name).write_text(content)


def socket_of(name: str) -> Path:
    return Path(f"/run/lab-containerd-{name}/socket")


@contextmanager
def running(
    plane: ControlPlane,
    name: str,
    home: Path,
    bootstrap: Path | None = None,
    ip: str = NODE_IP,
    flags: Sequence[str] = (),
    **config: Any,
) -> Iterator[Process]:
    """Run a kubelet, by default with the lab's bootstrap token. Its certificates stay in `home` for the next run."""
    if not in_sandbox():
        raise RuntimeError("a kubelet must not run outside the sandbox")
    runtime = socket_of(name).parent
    (runtime / "cni").mkdir(parents=True, exist_ok=True)
    (runtime / "cni/lab.conflist").write_text(json.dumps(_NETWORK))
    home.mkdir(exist_ok=True)
    (runtime / "config.toml").write_text(_CONTAINERD.format(folder=runtime, name=name))
    own = {"containerRuntimeEndpoint": f"unix://{socket_of(name)}", "address": ip}
    (home / "config.json").write_text(json.dumps(CONFIGURATION | own | config))
    command = [
        str(tools.find("kubelet")),
        f"--config={home}/config.json",
        f"--bootstrap-kubeconfig={bootstrap or plane.kubeconfig('kubelet')}",
        f"--kubeconfig={home}/kubeconfig",
        f"--cert-dir={home}/pki",
        f"--root-dir=/var/lib/kubelet-{name}",
        f"--hostname-override={name}",
        f"--node-ip={ip}",
        *flags,
    ]
    socket_of(name).unlink(missing_ok=True)
    containerd = tools.find("containerd")
    path = {"PATH": f"{containerd.parent}:{containerd.parent.parent}/sbin:{os.environ['PATH']}"}
    with Process([containerd, "--config", runtime / "config.toml"], home / "containerd.log", path) as daemon:
        daemon.wait_until(socket_of(name).exists, "opening its socket")
        with Process(command, home / "kubelet.log") as kubelet:
            yield kubelet


def served_certificate(plane: ControlPlane, name: str, ip: str = NODE_IP) -> dict[str, Any] | None:
    """Return what a kubelet serves, if it verifies for the node's name against the cluster's CA."""
    context = ssl.create_default_context(cafile=plane.ca_file)
    try:
        with socket.create_connection((ip, 10250), 5) as plain:
            return context.wrap_socket(plain, server_hostname=name).getpeercert()
    except OSError:
        return None


def add_address(ip: str) -> None:
    """Put an IP on the sandbox's loopback, which then answers for that IP's whole network."""
    label, packed = f"lo:{socket.inet_aton(ip).hex()}".encode(), socket.inet_aton(ip)
    with socket.socket() as control:
        fcntl.ioctl(control, _SIOCSIFADDR, struct.pack("16sH2x4s16x", label, socket.AF_INET, packed))


def _prepare() -> None:
    if os.getpid() != 1:
        sys.exit("This changes mounts and addresses, so it runs only as the first process of new namespaces.")
    bring_up_loopback()
    for ip in IPS:
        add_address(ip)
    for folder in ("/run", "/var/lib", "/var/log"):
        subprocess.run(["mount", "-t", "tmpfs", "tmpfs", folder], check=True)
    mounts = (line.split() for line in Path("/proc/self/mounts").read_text().splitlines())
    for folder in ("/proc/sys", *(point for _, point, kind, *_ in mounts if kind.startswith("cgroup"))):
        subprocess.run(["mount", "--bind", "-o", "ro", folder, folder], check=True)


if __name__ == "__main__":
    _prepare()
    sys.exit(subprocess.run(sys.argv[1:], env=os.environ | {_INSIDE: "1"}).returncode)
