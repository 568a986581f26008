import re
import subprocess

from approver import __version__
from lab import dist, tools
from tests.world import ROOT

WORKFLOW = ROOT / ".github/workflows/ci.yaml"


def test_the_workflow_passes_actionlint_and_calls_only_targets_that_exist():
    done = subprocess.run([tools.find("actionlint"), WORKFLOW], capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (0, "")
    targets = re.findall(r": make (\w+)", WORKFLOW.read_text())
    assert {"image", "dist"} < set(targets)
    assert subprocess.run(["make", "--dry-run", *targets], cwd=ROOT, capture_output=True).returncode == 0


def test_a_release_has_one_version():
    assert dist.disagreements(f"v{__version__}") == []
    assert dist.disagreements("v9.9.9") == [f"the tag is 9.9.9, not {__version__}"]
