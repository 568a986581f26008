import re
import subprocess

import pytest

from approver import __version__
from lab import dist, tools
from lab.deploy import helm
from tests.world import ROOT

WORKFLOW = ROOT / ".github/workflows/ci.yaml"


def test_the_workflow_passes_actionlint_and_calls_only_targets_that_exist():
    done = subprocess.run([tools.find("actionlint"), WORKFLOW], capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (0, "")
    targets = re.findall(r": make (\w+)", WORKFLOW.read_text())
    assert "release" in targets
    assert subprocess.run(["make", "--dry-run", *targets], cwd=ROOT, capture_output=True).returncode == 0


def test_a_release_has_one_version():
    assert dist.disagreements(f"v{__version__}") == []
    assert dist.disagreements("v9.9.9") == [f"the tag is 9.9.9, not {__version__}"]


IMAGE = f"registry.example.com/team/csr-approver@sha256:{'a' * 64}"


@pytest.mark.parametrize(
    ("own", "image"),
    [
        ({}, IMAGE),
        ({"tag": "9"}, "registry.example.com/team/csr-approver:9"),
        ({"repository": "mine.example.com/built"}, f"mine.example.com/built:{__version__}"),
    ],
)
def test_a_released_chart_runs_its_image_by_digest_unless_another_is_named(own, image, tmp_path):
    rendered = helm("template", dist.package_chart(tmp_path, IMAGE), values={"image": own})
    assert re.findall(r'image: "(.*)"', rendered) == [image]


def test_so_do_the_released_manifests(tmp_path):
    assert re.findall(r"image: (.*)", dist.write_manifests(tmp_path, IMAGE).read_text()) == [IMAGE]


def test_a_release_needs_a_registry():
    done = subprocess.run(["make", "release", "--old-file=.venv/bin/tox"], cwd=ROOT, capture_output=True, text=True)
    assert (done.returncode, done.stderr.startswith("Say where to push")) == (2, True)
