"""`make demo`: the chart with no values, beside a real kubelet and the real kube-controller-manager."""

import subprocess
import sys
import textwrap

from lab import kubeadm, kubelet, story, tools
from lab.daemon import Daemon, run_command
from lab.objects import Json, Objects
from lab.plane import ControlPlane
from lab.processes import COMMAND
from lab.release import Release, wait_for_the_head_start


def _show(line: Json) -> None:
    sentence = f"{line['verdict']} ({line['reason']}): {line['message']}"
    print(textwrap.fill(sentence, 100, initial_indent="  ", subsequent_indent="    "), flush=True)


def _play(plane: ControlPlane, daemon: Daemon) -> None:
    make, admin = Objects(), ("--kubeconfig", plane.kubeconfig("admin"))
    print("\nThe kubelet of worker-1 starts. It has no Machine, and nothing is set up for it:", flush=True)
    with kubelet.running(plane, "worker-1", plane.folder / "worker-1") as worker:
        daemon.logged("settled", node="worker-1", outcome="approved")
        print("  kube-controller-manager approved its join, as we had nothing against it.")
        _show(daemon.logged("decision", node="worker-1", verdict="approve"))
        worker.wait_until(lambda: kubelet.served_certificate(plane, "worker-1"), "serving a certificate")
        print("\n$ csr-approver certificates\n" + run_command("certificates", *admin).stdout)

    print("A host got no name from DHCP, and asks to join as localhost:")
    plane.api.add(local := make.bootstrap("localhost"))
    _show(daemon.decided(local, "deny"))
    print("\nSomeone with the bootstrap token asks to join as control-1, which is a Ready Node:")
    plane.api.add(make.node("control-1", "192.0.2.2"), make.bootstrap("control-1"))
    _show(daemon.logged("join held", node="control-1"))
    print("\n$ csr-approver audit\n" + run_command("audit", *admin).stdout)


def _in_the_sandbox() -> None:
    print("Starting a control plane that approves joins as kubeadm's does, and `helm install`...", flush=True)
    with ControlPlane(crds=()) as plane, Release(plane, {}) as release:
        plane.api.add(*kubeadm.AUTO_APPROVAL)
        wait_for_the_head_start(plane)
        plane.signer(approving=True)
        with release.run(plane.folder) as daemon:
            daemon.logged("became the leader")
            _play(plane, daemon)
    print("Everything is stopped and removed again.")


def main() -> int:
    if kubelet.in_sandbox():
        _in_the_sandbox()
        return 0
    try:
        kubelet.check_available()
        tools.find("helm")
    except tools.UnavailableError as error:
        print(f"No cluster can run here: {error}. Auditing a small one from a dump instead.\n", flush=True)
        subprocess.run([*COMMAND, "audit", "-f", story.DUMP])
        return 0
    return subprocess.run([*kubelet.SANDBOX, sys.executable, "-m", "lab.demo"]).returncode


if __name__ == "__main__":
    sys.exit(main())
