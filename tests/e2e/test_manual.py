"""The commands in the reference and platform pages, as they are written. test_journeys.py has the other pages'."""

import shutil

from lab import clusters, objects, story
from lab.objects import Objects
from lab.plane import ControlPlane
from tests.manual import PAGES, PAGES_OF_STEPS, blocks_by_heading, shell
from tests.world import EXAMPLE, ROOT, instance

# CI itself runs `make test`, test_commands.py runs the demo, and test_certificates.py the query.
TESTED_ELSEWHERE = ("make test", "make demo", "jq ")


def commands():
    # The fleet comes last, as its install replaces the one that the other pages' commands look for.
    pages = sorted((page for page in PAGES if page not in PAGES_OF_STEPS), key=lambda page: page.stem == "fleet")
    blocks = (block for page in pages for blocks in blocks_by_heading([page]).values() for block in blocks)
    return [command for block in blocks for command in block if not command.startswith(TESTED_ELSEWHERE)]


def test_every_command_runs(tmp_path, save):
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
        for command in commands():
            # The plain manifests must not replace the chart's objects here. test_install applies them.
            trial = command + " --dry-run=client --validate=strict" * command.startswith("kubectl apply")
            done = shell(trial, tmp_path, plane.kubeconfig("admin"))
            may_find_something = "csr-approver " in command and not command.startswith(("helm", "csr-approver admit"))
            assert done.returncode in (0, int(may_find_something)), f"{command}\n{done.stdout}{done.stderr}"
            assert "error" not in done.stderr.lower(), f"{command}\n{done.stderr}"
