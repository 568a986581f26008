"""The files of a release: the wheel, chart, plain manifests and a bill of materials, with their checksums.

`make dist` makes them for an image that the user builds. `make release` makes them for the one that it has pushed.
"""

import shutil
import subprocess
import sys
import tempfile
from hashlib import file_digest
from pathlib import Path

import click
import yaml

from approver import __version__
from lab.deploy import CHART, DEPLOY, helm

ROOT = CHART.parents[1]
_UNPUBLISHED = "localhost/csr-approver"


def disagreements(tag: str) -> list[str]:
    chart = yaml.safe_load((CHART / "Chart.yaml").read_text())
    changes = (ROOT / "CHANGELOG.md").read_text().partition("\n## ")[2].partition("\n")[0]
    versions = {
        "the tag": tag.removeprefix("v"),
        "the chart's version": chart["version"],
        "the chart's appVersion": chart["appVersion"],
        "the changelog": changes,
    }
    return [f"{what} is {version}, not {__version__}" for what, version in versions.items() if version != __version__]


def package_chart(folder: Path, image: str | None) -> Path:
    """`image` is REPOSITORY@DIGEST."""
    with tempfile.TemporaryDirectory() as scratch:
        chart = Path(shutil.copytree(CHART, Path(scratch, "chart")))
        if image:
            values = (chart / "values.yaml").read_text()
            (chart / "values.yaml").write_text(values.replace(_UNPUBLISHED, image.partition("@")[0]))
            # Not among the values, which `helm upgrade --reuse-values` would carry over to the next release.
            with (chart / "Chart.yaml").open("a") as about:
                about.write(yaml.dump({"annotations": {"csr-approver/image": image}}))
        helm("package", chart, "--destination", folder)
    return folder / f"csr-approver-{__version__}.tgz"


def write_manifests(folder: Path, image: str | None) -> Path:
    own_build, path = f"{_UNPUBLISHED}:{__version__}", folder / f"csr-approver-{__version__}.yaml"
    path.write_text((DEPLOY / "kubernetes/csr-approver.yaml").read_text().replace(own_build, image or own_build))
    return path


def write_the_rest(folder: Path) -> None:
    subprocess.run([sys.executable, "-m", "build", "--outdir", folder, ROOT], check=True, stdout=subprocess.DEVNULL)
    bill = folder / f"csr-approver-{__version__}.cdx.json"
    listing = ("requirements", ROOT / "requirements/runtime.txt", "--output-reproducible", "--output-file", bill)
    subprocess.run([sys.executable, "-m", "cyclonedx_py", *listing], check=True)
    with (folder / "SHA256SUMS").open("w") as sums:
        for path in sorted(folder.glob(f"*-{__version__}*")):
            with path.open("rb") as content:
                sums.write(f"{file_digest(content, 'sha256').hexdigest()}  {path.name}\n")


@click.command()
@click.argument("folder", type=Path)
@click.option("--tag", required=True)
@click.option("--check", is_flag=True, help="Only compare the versions.")
@click.option("--registry", help="Where the image is, and where the chart goes.")
@click.option("--digest")
@click.option("--plain-http", is_flag=True)
def main(folder: Path, tag: str, check: bool, registry: str | None, digest: str | None, plain_http: bool) -> None:
    if problems := disagreements(tag):
        sys.exit(f"A release has one version, but {' and '.join(problems)}.")
    if check:
        return
    if bool(registry) != bool(digest):
        raise click.UsageError("--registry and --digest go together.")
    image = registry and f"{registry}/csr-approver@{digest}"
    chart = package_chart(folder, image)
    write_manifests(folder, image)
    write_the_rest(folder)
    if registry:
        helm("push", chart, f"oci://{registry}/charts", *["--plain-http"] * plain_http)
        print(f"helm install csr-approver oci://{registry}/charts/csr-approver --version {__version__}")


if __name__ == "__main__":
    main()
