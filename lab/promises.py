"""`make promise COMMIT=...`: run a release, and keep what its users would have stored, in fixtures/releases."""

import json
import re
import shutil
import subprocess
import sys
from base64 import b64encode
from pathlib import Path

from lab import story
from lab.bench.released import ROOT, checked_out
from lab.daemon import run_command, save_settings
from lab.objects import Json, Objects
from lab.plane import ControlPlane

SETTINGS = {"hostsConfigMap": "other/admitted"}
GROUP = {"name": "edge", "nodes": ["edge-*"], "join": "token", "maxNodes": 5}
TOKEN_SECRET = "0123456789abcdef"
_STORED_IN = (
    "/api/v1/namespaces/other/configmaps",
    "/api/v1/namespaces/kube-system/secrets",
    "/apis/admissionregistration.k8s.io/v1/validatingadmissionpolicies",
    "/apis/admissionregistration.k8s.io/v1/validatingadmissionpolicybindings",
)
_READ_SETTINGS = """
import json, sys
from approver.sections.reading import parse_document
from approver.settings import loading
read = lambda text: loading.validate(parse_document(text, "it"), "it").as_document()
print(json.dumps([{"typed": text, "written": read(text)} for text in json.load(sys.stdin)], indent=1))
"""
_FLEETS_GUARD = """
import json
from approver.kube.guard import LABELS, Guard, Mode
guard = Guard("csr-approver-fleet.a.b", Mode.DENY, ("other",))
print(json.dumps([{"apiVersion": r.api_version, "kind": r.kind, "metadata": {"name": guard.name, "labels": LABELS},
                   "spec": spec} for r, spec in guard.specs("fleet").items()]))
"""


def _python(source: Path, *arguments: str | Path, given: str = "") -> str:
    """An older release may lack the command, which then stores nothing."""
    return run_command(*arguments, program=(sys.executable, "-P"), env={"PYTHONPATH": str(source)}, input=given).stdout


def _stored_objects(source: Path, plane: ControlPlane) -> list[Json]:
    for settings, command in (
        (SETTINGS, "admit metal-1 --address 192.0.2.51 --reason rack-4 --yes"),
        (SETTINGS, "token metal-2"),
        (SETTINGS | {"nodeGroups": [GROUP]}, "token --group edge --ttl 0"),
        (SETTINGS, "revoke metal-3 --reason stolen --yes"),
    ):
        flags = ("--kubeconfig", plane.kubeconfig("admin"), "--config", save_settings(plane.folder, settings))
        _python(source, "-m", "approver", *command.split(), *flags)
    objects = [obj for path in _STORED_IN for obj in plane.api.items(path)]
    for obj in objects:
        obj["metadata"] = {
            key: obj["metadata"][key] for key in obj["metadata"].keys() & {"name", "namespace", "annotations"}
        }
        if obj["kind"] == "Secret":
            obj["data"]["token-secret"] = b64encode(TOKEN_SECRET.encode()).decode()
    return objects + json.loads(_python(source, "-c", _FLEETS_GUARD) or "[]")


def keep(source: Path, folder: Path) -> None:
    folder.mkdir(exist_ok=True)
    shutil.copy(source / "deploy/chart/values.yaml", folder)
    for policy in source.glob("deploy/chart/files/head-start.yaml"):
        shutil.copy(policy, folder)
    manual = "".join(page.read_text() for page in sorted(source.glob("docs/*.md")))
    examples = [block for block in re.findall(r"(?ms)^```yaml\n(.*?)^```", manual) if not block.startswith("#")]
    (folder / "settings.json").write_text(_python(source, "-c", _READ_SETTINGS, given=json.dumps(["", *examples])))
    with ControlPlane() as plane:
        plane.plant(story.cluster(Objects()))
        for file, command in (
            ("snapshot.json", ("snapshot", "--kubeconfig", plane.kubeconfig("auditor"))),
            ("audit.json", ("audit", "-o", "json", "-f", folder / "snapshot.json")),
            ("hosts.yaml", ("forecast", "-o", "hosts", "-f", folder / "snapshot.json")),
        ):
            (folder / file).write_text(_python(source, "-m", "approver", *command))
        (folder / "objects.json").write_text(
            json.dumps(_stored_objects(source, plane), indent=1, sort_keys=True) + "\n"
        )


if __name__ == "__main__":
    commit = subprocess.check_output(["git", "rev-parse", "--short=7", sys.argv[1]], cwd=ROOT, text=True).strip()
    with checked_out(commit) as source:
        keep(source, ROOT / "fixtures/releases" / commit)
