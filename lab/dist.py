"""`make dist`: the wheel, the chart and a bill of materials, with checksums of these and of any image beside them."""

import subprocess
import sys
from hashlib import file_digest
from pathlib import Path

import yaml

from approver import __version__
from lab.deploy import CHART, helm

ROOT = CHART.parents[1]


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


def build(folder: Path) -> None:
    subprocess.run([sys.executable, "-m", "build", "--outdir", folder, ROOT], check=True, stdout=subprocess.DEVNULL)
    helm("package", CHART, "--destination", folder)
    bill = folder / f"csr-approver-{__version__}.cdx.json"
    listing = ("requirements", ROOT / "requirements/runtime.txt", "--output-reproducible", "--output-file", bill)
    subprocess.run([sys.executable, "-m", "cyclonedx_py", *listing], check=True)
    with (folder / "SHA256SUMS").open("w") as sums:
        for path in sorted(folder.glob(f"*-{__version__}*")):
            with path.open("rb") as content:
                sums.write(f"{file_digest(content, 'sha256').hexdigest()}  {path.name}\n")


if __name__ == "__main__":
    if problems := disagreements(sys.argv[2] if sys.argv[2:] else __version__):
        sys.exit(f"A release has one version, but {' and '.join(problems)}.")
    build(Path(sys.argv[1]))
