"""Find the programs that the lab runs, fetching them from conda-forge or Debian into a cache if need be."""

import asyncio
import os
import platform
import re
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

from filelock import FileLock

CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "csr-approver-lab"
KUBERNETES = os.environ.get("LAB_KUBERNETES") or "1.34"
_CONTAINERFILE = Path(__file__).parent.parent / "Containerfile"
PYTHON = os.environ.get("LAB_PYTHON") or re.findall(r"BASE_IMAGE=python:([0-9.]+)", _CONTAINERFILE.read_text())[0]
"""The tests run on this version: by default the image's."""

_CONDA = {
    "python": f"python={PYTHON}",
    "etcd": "etcd=3.4",
    "kube-apiserver": f"kubernetes-server={KUBERNETES}",
    "kube-controller-manager": f"kubernetes-server={KUBERNETES}",
    "kube-scheduler": f"kubernetes-server={KUBERNETES}",
    "kubeadm": f"kubernetes-server={KUBERNETES}",
    "kubelet": f"kubernetes-server={KUBERNETES}",
    "kubectl": "kubernetes-client=1.34",
    "helm": "kubernetes-helm=4",
    "helm-4.1.0": "kubernetes-helm=4.1.0",
    "actionlint": "actionlint=1",
    "jq": "jq=1",
    "go": "go-nocgo=1",
}
_DEBIAN = {
    "prometheus": ("prometheus",),
    "promtool": ("prometheus",),
    "containerd": ("containerd", "runc"),
    "docker-registry": ("docker-registry",),
}


class UnavailableError(Exception):
    """This platform has no build of a component. A failed download is an ordinary error instead."""


def find(program: str) -> Path:
    """Return the path of a program, fetching it on first use."""
    assets = os.environ.get("KUBEBUILDER_ASSETS")
    if assets and (Path(assets) / program).is_file():
        return Path(assets) / program
    if program in _CONDA:
        return _conda(_CONDA[program]) / "bin" / re.sub(r"-[0-9.]+$", "", program)
    if installed := shutil.which(program):
        return Path(installed)
    if program == "vcsim":
        return _cached("vcsim", _build_vcsim) / "vcsim"
    return _debian(*_DEBIAN[program]) / "usr/bin" / program


def _cached(name: str, fill: Callable[[Path], None]) -> Path:
    folder, done = CACHE / name, CACHE / f"{name}.done"
    CACHE.mkdir(parents=True, exist_ok=True)
    with FileLock(CACHE / f"{name}.lock"):
        if not done.exists():
            print(f"Fetching {name} into {CACHE}", file=sys.stderr)
            shutil.rmtree(folder, ignore_errors=True)
            folder.mkdir()
            fill(folder)
            done.touch()
    return folder


def _conda(spec: str) -> Path:
    if (platform.system(), platform.machine()) != ("Linux", "x86_64"):
        raise UnavailableError(f"the lab has no build of {spec} for {platform.system()} on {platform.machine()}")

    async def install(prefix: Path) -> None:
        import rattler

        records = await rattler.solve(["conda-forge"], [spec], virtual_packages=rattler.VirtualPackage.detect())
        await rattler.install(records, prefix, cache_dir=CACHE / "packages", show_progress=False)

    return _cached(spec.replace("=", "-"), lambda prefix: asyncio.run(install(prefix)))


def _debian(*packages: str) -> Path:
    if not shutil.which("apt-get"):
        raise UnavailableError(f"{packages[0]} is not installed, and there is no apt-get to fetch it with")

    def unpack(root: Path) -> None:
        # Package lists of our own, so that this needs no root.
        with tempfile.TemporaryDirectory() as scratch:
            Path(scratch, "lists/partial").mkdir(parents=True)
            apt = ["apt-get", "-qq", f"-oDir::State::Lists={scratch}/lists", f"-oDir::Cache={scratch}"]
            apt.append("-oAPT::Sandbox::User=root")
            subprocess.run([*apt, "update"], check=True)
            subprocess.run([*apt, "download", *packages], cwd=scratch, check=True)
            for archive in Path(scratch).glob("*.deb"):
                subprocess.run(["dpkg", "-x", archive, root], check=True)

    return _cached(packages[0], unpack)


def _build_vcsim(folder: Path) -> None:
    library = _debian("golang-github-vmware-govmomi-dev", "golang-github-google-uuid-dev") / "usr/share/gocode"
    settings = {"GO111MODULE": "off", "CGO_ENABLED": "0", "GOPATH": str(library), "GOCACHE": str(CACHE / "go-build")}
    # Inlining and debug data would take about a quarter of the build's time.
    quickly = ("-gcflags=all=-l -dwarf=false", "-ldflags=-s -w")
    command = [find("go"), "build", *quickly, "-o", folder / "vcsim", Path(__file__).with_name("vcsim.go")]
    subprocess.run(command, env=os.environ | settings, check=True)


def _python() -> Path:
    try:
        return find("python")
    except UnavailableError as error:
        print(f"Going on with this Python: {error}", file=sys.stderr)
        return Path(sys.executable)


if __name__ == "__main__":
    if sys.argv[1:] == ["python"]:
        print(_python())
        sys.exit()
    for wanted in (
        "etcd",
        "kube-apiserver",
        "kubectl",
        "helm",
        "helm-4.1.0",
        "promtool",
        "containerd",
        "vcsim",
        "actionlint",
        "jq",
    ):
        try:
            find(wanted)
        except UnavailableError as error:
            print(f"Going without {wanted}: {error}", file=sys.stderr)
