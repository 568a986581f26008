"""`make demo`: the real daemon on a throwaway control plane."""

import subprocess
import textwrap

from lab import story, tools
from lab.api import path_of
from lab.daemon import COMMAND, Daemon, run_command
from lab.objects import Json, Objects
from lab.plane import ControlPlane


def _show(line: Json) -> None:
    sentence = f"{line['verdict']} ({line['reason']}): {line['message']}"
    print(textwrap.fill(sentence, 100, initial_indent="  ", subsequent_indent="    "), flush=True)


def _play(plane: ControlPlane, daemon: Daemon) -> None:
    make, scenes = Objects(), story.scenes(Objects())
    for caption, cluster, request in scenes:
        print(f"\n{caption}:")
        plane.api.add(*cluster, request)
        _show(daemon.logged("decision", csr=request["metadata"]["name"]))
    late = scenes[-1].request
    print("\nThe Machine of worker-4 arrives:")
    plane.api.add(make.machine("worker-4", "worker-4", "192.0.2.14", phase="Provisioned"))
    _show(daemon.decided(late, "approve"))
    daemon.wait_until(lambda: plane.api.get(path_of(late))["status"].get("certificate"), "the signer signing")
    print("  The signer has issued its certificate.")


def main() -> None:
    try:
        plane = ControlPlane()
    except tools.UnavailableError as error:
        print(f"No control plane here: {error}. Auditing the same cluster from a dump instead.\n", flush=True)
        subprocess.run([*COMMAND, "audit", "-f", story.DUMP])
        return
    print("Starting etcd, kube-apiserver, the signer and `csr-approver run`...", flush=True)
    with plane, Daemon(plane.folder / "daemon.log", "--kubeconfig", plane.kubeconfig("approver")) as daemon:
        plane.signer()
        _play(plane, daemon.ready())
        print("\n$ csr-approver audit\n" + run_command("audit", "--kubeconfig", plane.kubeconfig("auditor")).stdout)
    print("Everything is stopped and removed again.")


if __name__ == "__main__":
    main()
