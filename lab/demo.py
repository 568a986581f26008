"""`make demo`: the real daemon on a throwaway control plane."""

import subprocess
import textwrap
from contextlib import ExitStack
from pathlib import Path

from lab import pki, story, tools
from lab.api import path_of
from lab.daemon import Daemon, run_command, save_settings
from lab.objects import Json, Objects
from lab.plane import ControlPlane
from lab.processes import COMMAND
from lab.servers import tls_server

_SETTINGS = {"nodeGroups": [{"name": "edge", "nodes": ["edge-*"], "networks": ["198.51.100.0/24"]}]}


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


def _play_group(plane: ControlPlane, daemon: Daemon) -> None:
    make = Objects()
    for caption, node, ip in (
        (
            "edge-1 is in no inventory, but a node group says that edge-* live in 198.51.100.0/24",
            "edge-1",
            "198.51.100.7",
        ),
        ("edge-2 asks for the same IP", "edge-2", "198.51.100.7"),
    ):
        print(f"\n{caption}:")
        plane.api.add(make.node(node, node, ip), request := make.serving(node, node, ip))
        _show(daemon.logged("decision", csr=request["metadata"]["name"]))


def _show_certificates(plane: ControlPlane, flags: tuple[str | Path, ...]) -> None:
    """Two TLS servers on this computer stand in for kubelets."""
    pairs = {"local-1": pki.issue(plane.ca, "local-1", ["127.0.0.1"]), "local-2": pki.self_signed("local-2")}
    with ExitStack() as stack:
        for name, pair in pairs.items():
            port = stack.enter_context(tls_server(pair.save(plane.folder / name)))
            plane.api.add(Objects().node(name, "127.0.0.1", port=port))
        print("$ csr-approver certificates --node 'local-*'")
        print(run_command("certificates", "--node", "local-*", *flags).stdout)


def main() -> None:
    try:
        plane = ControlPlane()
    except tools.UnavailableError as error:
        print(f"No control plane here: {error}. Auditing the same cluster from a dump instead.\n", flush=True)
        subprocess.run([*COMMAND, "audit", "-f", story.DUMP])
        return
    print("Starting etcd, kube-apiserver, the signer and `csr-approver run`...", flush=True)
    with plane:
        config = ("--config", save_settings(plane.folder, _SETTINGS))
        reading = (*config, "--kubeconfig", plane.kubeconfig("auditor"))
        with Daemon(plane.folder / "daemon.log", *config, "--kubeconfig", plane.kubeconfig("approver")) as daemon:
            plane.signer()
            _play(plane, daemon.ready())
            _play_group(plane, daemon)
        print("\n$ csr-approver audit\n" + run_command("audit", *reading).stdout)
        _show_certificates(plane, reading)
    print("Everything is stopped and removed again.")


if __name__ == "__main__":
    main()
