"""`make promise COMMIT=...`: run a release, and keep what it offers and writes."""

import re
import shutil
import subprocess
import sys
from pathlib import Path

from lab.bench.released import checked_out
from lab.plane import ControlPlane
from lab.promises.offers import ask_inside, offered, plant_story, run_in

ROOT = Path(__file__).parents[2]


def _written(source: Path, *arguments: str | Path) -> str:
    done = run_in(source, "-m", "approver", *arguments)
    if done.returncode not in (0, 1):
        raise RuntimeError(done.stderr)
    return done.stdout


def _settings_in_manual(source: Path) -> list[str]:
    manual = "".join(page.read_text() for page in sorted(source.glob("docs/*.md")))
    blocks = re.findall(r"^```yaml\n(.*?)^```", manual, re.MULTILINE | re.DOTALL)
    return [block for block in blocks if not block.startswith("#")]


def keep(source: Path, folder: Path) -> None:
    shutil.copytree(source / "deploy/chart", folder / "chart", ignore=shutil.ignore_patterns("examples"))
    (folder / "names.json").write_text(ask_inside(source, "names"))
    (folder / "settings.json").write_text(ask_inside(source, "settings", ["", *_settings_in_manual(source)]))
    with ControlPlane() as plane:
        plant_story(plane)
        snapshot = folder / "snapshot.json"
        snapshot.write_text(_written(source, "snapshot", "--kubeconfig", plane.kubeconfig("auditor")))
        (folder / "audit.json").write_text(_written(source, "audit", "-o", "json", "-f", snapshot))
        (folder / "hosts.yaml").write_text(_written(source, "forecast", "-o", "hosts", "-f", snapshot))
        (folder / "offers.txt").write_text("".join(f"{line}\n" for line in sorted(offered(source, plane))))


if __name__ == "__main__":
    commit = subprocess.check_output(["git", "rev-parse", "--short=7", sys.argv[1]], cwd=ROOT, text=True).strip()
    with checked_out(commit) as source:
        keep(source, ROOT / "fixtures/releases" / commit)
