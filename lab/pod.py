"""`make pod-test`: the chart's own pod under a real kubelet, from the images in a folder. It needs root."""

import json
import os
import subprocess
import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path

from lab import kubelet, tools
from lab.api import CSRS, verdict_of
from lab.daemon import run_command
from lab.kubelet import NODE_IP, SECOND_IP
from lab.objects import Json, binding
from lab.plane import ControlPlane
from lab.processes import Process, wait_for
from lab.release import Release

_PODS = "/api/v1/namespaces/csr-approver/pods"


def _enter_sandbox(images: str) -> int:
    """Run this module again in new namespaces. Only from outside can they be given the IDs that a pod runs as."""
    kubelet.check_available()
    tools.find("helm")
    rest = ("unshare", "-nmpuif", "--mount-proc", "--kill-child", sys.executable, "-m", "lab.kubelet")
    script = 'echo unshared; read -r _; exec "$@"'
    command = ["unshare", "-U", "sh", "-c", script, "sh", *rest, sys.executable, "-m", "lab.pod", images]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as child:
        assert child.stdin and child.stdout  # noqa: PT018
        child.stdout.readline()
        for name in ("uid_map", "gid_map"):
            Path(f"/proc/{child.pid}/{name}").write_text("0 0 65536\n")
        print(file=child.stdin, flush=True)
        for line in child.stdout:
            print(line, end="", flush=True)
    return child.returncode


def _load_images(node: str, images: Path) -> None:
    ctr = [tools.find("containerd").with_name("ctr"), "--address", kubelet.socket_of(node), "--namespace", "k8s.io"]
    for archive in sorted(images.glob("*.tar")):
        subprocess.run([*ctr, "images", "import", "--snapshotter", "native", archive], check=True, capture_output=True)


def _ready_pod(plane: ControlPlane) -> Json | None:
    pods = plane.api.items(_PODS)
    return next((pod for pod in pods if any(one["ready"] for one in pod["status"].get("containerStatuses", []))), None)


def _approve_by_hand(plane: ControlPlane, first: Process) -> None:
    (request,) = first.wait_until(lambda: plane.api.items(CSRS), "asking to join")
    plane.api.approve(request)
    first.wait_until(lambda: plane.api.exists("/api/v1/nodes/first"), "registering")


def _try_the_pod(images: Path, stack: ExitStack) -> None:
    subprocess.run(["mount", "--make-rshared", "/"], check=True)
    folder, plane = Path(stack.enter_context(tempfile.TemporaryDirectory())), stack.enter_context(ControlPlane(crds=()))
    plane.signer()
    plane.run_pods()
    plane.api.add(binding("to-kubelet", "system:kubelet-api-admin", "User", "system:node:to-kubelet"))
    trust = {"x509": {"clientCAFile": str(plane.ca_file)}}
    first = stack.enter_context(kubelet.running(plane, "first", folder / "first", authentication=trust))
    _load_images("first", images)
    _approve_by_hand(plane, first)

    values = {
        "replicas": 1,
        "hostNetwork": True,
        "apiServer": {"host": "127.0.0.1", "port": plane.port},
        "image": {"tag": "lab", "pullPolicy": "Never"},
        "hosts": [{"name": "first", "addresses": [NODE_IP]}, {"name": "second", "addresses": [SECOND_IP]}],
    }
    stack.enter_context(Release(plane, values))
    pod = first.wait_until(lambda: _ready_pod(plane), "running the pod", timeout=240)
    print(f"The pod is ready, as {pod['status']['containerStatuses'][0]['image']}.")
    first.wait_until(lambda: kubelet.served_certificate(plane, "first"), "serving a certificate")
    print("It approved its own node's serving request.")
    second = stack.enter_context(kubelet.running(plane, "second", folder / "second", ip=SECOND_IP))
    second.wait_until(lambda: kubelet.served_certificate(plane, "second", SECOND_IP), "serving a certificate")
    assert sorted(str(verdict_of(csr)) for csr in plane.api.items(CSRS)).count("('Approved', 'HostVerified')") == 3
    print("It admitted a second kubelet.")

    admin = ("--kubeconfig", plane.kubeconfig("admin"))
    logs = ("logs", "-n", "csr-approver", pod["metadata"]["name"], "--cache-dir", folder / "cache", *admin)
    shown = wait_for(lambda: run_command(*logs, program=[tools.find("kubectl")]).stdout, "kubectl logs")
    decisions = (line for line in map(json.loads, shown.splitlines()) if line["event"] == "decision")
    approved = sorted((line["node"], line["kind"]) for line in decisions if line["verdict"] == "approve")
    assert approved == [("first", "serving"), ("second", "bootstrap"), ("second", "serving")], shown
    print("kubectl logs shows the three approvals.")
    doctor = run_command("doctor", *admin)
    assert doctor.returncode == 0, doctor.stdout + doctor.stderr
    assert [one["restartCount"] for one in plane.api.items(_PODS)[0]["status"]["containerStatuses"]] == [0]
    print("doctor passes, and the container never restarted.")


if __name__ == "__main__":
    if os.geteuid():
        sys.exit("This needs root, to map the user IDs that a pod runs as.")
    if not kubelet.in_sandbox():
        sys.exit(_enter_sandbox(sys.argv[1]))
    with ExitStack() as stack:
        _try_the_pod(Path(sys.argv[1]), stack)
