"""The manual's shell commands, and an operator who types them as they stand."""

import re
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

from lab import tools
from lab.processes import isolated_environment
from lab.release import run_as_pod
from tests.world import ROOT

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
PAGES_OF_STEPS = [ROOT / f"docs/{name}.md" for name in ("getting-started", "evidence", "joining", "operations")]
"""Their commands build on each other, and need real kubelets."""
_STARTS_NEW_PODS = ("helm install", "helm upgrade", "helm rollback", "kubectl rollout restart")


def blocks_by_heading(pages):
    """Return each block as a list of commands. One that says that it is not tested is left out."""
    found = {}
    for section in (section for page in pages for section in re.split(r"\n#{2,} ", page.read_text())):
        for block in re.findall(r"(?ms)^```sh\n(?!# Not tested)(.*?)^```", section):
            found.setdefault(section.partition("\n")[0], []).append(re.sub(r"\\?\n +", " ", block).splitlines())
    return found


def shell(command, folder, kubeconfig):
    """Run a command as an administrator who answers yes, and whose own programs are in `folder`."""
    programs = [folder, Path(sys.executable).parent, *(tools.find(name).parent for name in ("helm", "kubectl"))]
    own = {
        "PATH": ":".join(map(str, [*programs, "/usr/bin", "/bin"])),
        "KUBECONFIG": str(kubeconfig),
        "HOME": str(folder),
    }
    flags = {"cwd": folder, "env": isolated_environment() | own, "capture_output": True, "text": True, "input": "y\n"}
    return subprocess.run(["bash", "-ec", command], **flags)


class Operator(ExitStack):
    """Follows the blocks under these headings, each once. No pod runs here, so it also starts what the pod would."""

    def __init__(self, plane, folder, headings):
        super().__init__()
        self.plane, self.folder, self.kubeconfig = plane, folder, plane.kubeconfig("admin")
        self.left = {heading: blocks_by_heading(PAGES_OF_STEPS)[heading] for heading in headings}
        (folder / "deploy").symlink_to(ROOT / "deploy")

    def type(self, command, status=0):
        """Return all that it prints."""
        done = shell(command, self.folder, self.kubeconfig)
        assert done.returncode == status, f"{command}\n{done.stdout}{done.stderr}"
        return done.stdout, done.stderr

    def next_block(self, heading):
        return self.left[heading].pop(0)

    def follow(self, heading, status=0):
        """Return each command's standard output."""
        outputs = []
        for command in self.next_block(heading):
            output, self.last_error_output = self.type(command, status)
            outputs.append(output)
            if command.startswith(_STARTS_NEW_PODS):
                self.start_the_pod()
        return outputs

    def start_the_pod(self):
        self.close()
        (self.folder / "pod.log").unlink(missing_ok=True)
        self.daemon = self.enter_context(run_as_pod(self.plane, "csr-approver", self.folder))
        self.callback(self.daemon.stop)
        self.daemon.ready().logged("became the leader")

    @property
    def is_done(self):
        return not any(self.left.values())
