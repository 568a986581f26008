"""The commands in the manual, run as they are written, against a real API server."""

import re
import shutil
import subprocess
import sys
from pathlib import Path

from lab import clusters, objects, story, tools
from lab.objects import Objects
from lab.plane import ControlPlane
from lab.processes import isolated_environment
from tests.world import EXAMPLE, ROOT, instance

# The fleet comes last, as its install replaces the one that the other pages' commands look for.
PAGES = sorted([ROOT / "README.md", *ROOT.glob("docs/*.md")], key=lambda page: (page.stem == "fleet", page.name))
PAGES.remove(ROOT / "docs/operations.md")  # It has a test of its own.
PROGRAMS = ("csr-approver", "helm", "kubectl")
OTHER_PROGRAMS = {"aws", "jq", "make", "podman"}


def commands():
    for page in PAGES:
        for block in re.findall(r"^```sh\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL):
            yield from re.sub(r"\\?\n +", " ", block).splitlines()


def test_every_command_runs(tmp_path, save):
    assert {command.split()[0] for command in commands()} <= {*PROGRAMS, *OTHER_PROGRAMS}
    shutil.copytree(ROOT / "deploy", tmp_path / "deploy")
    for name in ("fixtures/example.yaml", "dump.yaml"):
        save(EXAMPLE.read_text(), name)
    for name in ("config.yaml", "username", "password", "ca.crt"):
        save("", name)
    save({"Reservations": [{"Instances": [instance("i-1", "10.0.0.1")]}]}, "instances.json")

    with ControlPlane((*objects.MACHINE_CRDS, clusters.CRD)) as plane:
        plane.plant(story.cluster(Objects()))
        plane.api.add(*(objects.plain("v1", "Namespace", name) for name in ("team-a", "team-b")))
        plane.api.add(clusters.cluster("team-a", "prod"), clusters.secret("team-a", "prod", plane))
        folders = [
            Path(sys.executable).parent,
            tools.find("helm").parent,
            tools.find("kubectl").parent,
            "/usr/bin",
            "/bin",
        ]
        own = {"PATH": ":".join(map(str, folders)), "KUBECONFIG": str(plane.kubeconfig("admin")), "HOME": str(tmp_path)}
        for command in (command for command in commands() if command.startswith(PROGRAMS)):
            # The plain manifests must not replace the chart's objects here. test_install applies them.
            trial = command + " --dry-run=client --validate=strict" * command.startswith("kubectl apply")
            done = subprocess.run(
                ["bash", "-c", trial],
                input="y\n",
                capture_output=True,
                text=True,
                cwd=tmp_path,
                env=isolated_environment() | own,
            )
            may_find_something = "csr-approver " in command and not command.startswith(("helm", "csr-approver admit"))
            assert done.returncode in (0, int(may_find_something)), f"{command}\n{done.stdout}{done.stderr}"
            assert "error" not in done.stderr.lower(), f"{command}\n{done.stderr}"
