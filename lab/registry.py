"""`make release-test`: release to a real registry on loopback, and install what was pushed.

Its arguments are a folder to work in, and variables for make.
"""

import json
import shlex
import subprocess
import sys
from pathlib import Path

import urllib3

from approver import __version__
from lab import tools
from lab.deploy import helm
from lab.plane import ControlPlane
from lab.processes import Process, free_port, is_listening
from lab.release import pod_spec, run_as_pod


def _serve(folder: Path, port: int) -> Process:
    settings = {"version": 0.1, "storage": {"filesystem": {"rootdirectory": str(folder / "registry")}}}
    (folder / "registry.json").write_text(json.dumps(settings | {"http": {"addr": f"127.0.0.1:{port}"}}))
    return Process([tools.find("docker-registry"), "serve", folder / "registry.json"], folder / "registry.log")


def _pushed_image(port: int) -> str:
    url = f"http://127.0.0.1:{port}/v2/team/csr-approver/manifests/{__version__}"
    answer = urllib3.request("GET", url, headers={"Accept": "application/vnd.oci.image.index.v1+json"})
    print("Architectures:", *(entry["platform"]["architecture"] for entry in answer.json()["manifests"]))
    return f"127.0.0.1:{port}/team/csr-approver@{answer.headers['Docker-Content-Digest']}"


def main(folder: Path, variables: list[str]) -> None:
    port, dist = free_port(), folder / "dist"
    registry, buildah = f"127.0.0.1:{port}/team", shlex.split(dict(v.split("=", 1) for v in variables)["BUILDAH"])
    with _serve(folder, port) as server:
        server.wait_until(lambda: is_listening(port), "listening")
        subprocess.run(
            ["make", "release", f"REGISTRY={registry}", "PLAIN_HTTP=1", f"DIST={dist}", *variables], check=True
        )
        image = _pushed_image(port)
        assert f"image: {image}" in (dist / f"csr-approver-{__version__}.yaml").read_text()
        subprocess.run(["sha256sum", "--check", "SHA256SUMS"], cwd=dist, check=True)

        container = subprocess.check_output([*buildah, "from", "--tls-verify=false", image], text=True).strip()
        version = subprocess.check_output([*buildah, "run", container, "csr-approver", "--version"], text=True)
        assert version.split() == ["csr-approver", __version__]

        with ControlPlane() as plane:
            target = ("--namespace=csr-approver", "--create-namespace", "--kubeconfig", plane.kubeconfig("admin"))
            helm("install", "csr-approver", f"oci://{registry}/charts/csr-approver", "--plain-http", *target)
            assert pod_spec(plane, "csr-approver")["containers"][0]["image"] == image
            with run_as_pod(plane, "csr-approver", folder) as daemon:
                daemon.ready().logged("became the leader")
    print(f"The chart was pulled and installed, and its pods are to run {image}, which was pulled and ran.")


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2:])
