import os
import pty
import signal
import subprocess

import click
import pytest

from approver import __version__
from approver.cli.main import cli as group
from lab.daemon import run_command
from lab.processes import COMMAND
from tests.world import EXAMPLE


@pytest.mark.parametrize(
    ("arguments", "unwanted"),
    [
        (["--help"], {"aiohttp", "boto3", "pyVmomi", "uvloop", "cryptography", "pydantic", "dns", "urllib3"}),
        (["run", "--help"], {"aiohttp", "boto3", "pyVmomi", "uvloop", "cryptography", "pydantic", "dns", "urllib3"}),
        (["audit", "-f", EXAMPLE], {"aiohttp", "boto3", "pyVmomi", "uvloop", "dns", "urllib3"}),
        (["run", "--once"], {"boto3", "pyVmomi", "hcloud", "proxmoxer", "jmespath", "requests", "kubernetes"}),
    ],
)
def test_no_library_is_loaded_that_is_not_used(arguments, unwanted):
    trace = run_command(*arguments, env={"PYTHONPROFILEIMPORTTIME": "1"}).stderr
    loaded = {line.rpartition("|")[2].strip() for line in trace.splitlines()}
    assert ("click" in loaded, loaded & unwanted) == (True, set())


@pytest.mark.parametrize("name", group.commands)
def test_each_command_has_examples_and_each_flag_a_variable(cli, name):
    text = cli(name, "--help").out
    assert ("Example" in text, "provider-regex" in text) == (True, False)
    for option in (one for one in group.commands[name].params if isinstance(one, click.Option) and one.name != "help"):
        assert option.envvar[0] == "CSR_APPROVER_" + option.opts[-1][2:].upper().replace("-", "_")


def test_version_variables_and_completion(cli, monkeypatch):
    assert cli("--version").out == f"csr-approver {__version__}\n"
    monkeypatch.setenv("CSR_APPROVER_FILENAME", str(EXAMPLE))
    monkeypatch.setenv("CSR_APPROVER_OUTPUT", "yaml")
    assert cli("audit").out.startswith("items:")
    assert "_CSR_APPROVER_COMPLETE=zsh_complete" in cli("completion", "zsh").out
    asking = {"_CSR_APPROVER_COMPLETE": "bash_complete", "COMP_WORDS": "csr-approver audit --rec", "COMP_CWORD": "2"}
    assert run_command(env=asking).stdout == "plain,--recover\n"


@pytest.mark.parametrize(("env", "coloured"), [({}, True), ({"NO_COLOR": "1"}, False)])
def test_colour_is_for_terminals_that_want_it(env, coloured):
    reader, terminal = pty.openpty()
    subprocess.run(
        [*COMMAND, "audit", "-f", EXAMPLE], stdout=terminal, env=os.environ | {"TERM": "xterm", "NO_COLOR": ""} | env
    )
    assert (b"\x1b[31m" in os.read(reader, 9999)) == coloured
    os.close(reader)
    os.close(terminal)


def test_a_closed_pipe_is_quiet():
    reader, writer = os.pipe()
    os.close(reader)
    done = subprocess.run([*COMMAND, "audit", "-f", EXAMPLE], stdout=writer, stderr=subprocess.PIPE, text=True)
    os.close(writer)
    assert (done.returncode, done.stderr) == (141, "Settings: the built-in defaults\n")


def test_a_long_read_shows_progress_and_ctrl_c_is_quiet():
    def as_in_a_terminal():
        signal.signal(signal.SIGINT, signal.SIG_DFL)

    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen([*COMMAND, "audit", "-f", "-"], text=True, preexec_fn=as_in_a_terminal, **pipes) as child:
        assert child.stderr.readline() == "Reading...\n"
        child.send_signal(signal.SIGINT)
        assert (child.wait(), child.stderr.read().strip()) == (130, "")


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["run", "--config", "bad.yaml"], "bad.yaml: policy.joinWindow: 'soon' is not a duration"),
        (["run", "--config", "missing.yaml"], "missing.yaml: cannot be read"),
        (["run", "--metrics-bind-address", "8080"], "should be like :8080"),
        (["run", "--leader-elect", "--leader-elect-lease-duration", "5s"], "lease-duration > renew-deadline"),
        (["audit", "--kubeconfig", "missing"], "There is no kubeconfig at missing"),
        (["audit", "--kubeconfig", "bad.yaml"], "The kubeconfig bad.yaml cannot be used"),
        (["audit", "--now", "noon"], "is not a time"),
        (["--config", "bad.yaml", "audit"], "No such option"),
    ],
)
def test_a_mistake_is_a_sentence(save, arguments, cause):
    done = run_command(*arguments, cwd=save("policy: {joinWindow: soon}", "bad.yaml").parent)
    assert (done.returncode, cause in done.stderr, "Traceback" in done.stderr) == (2, True, False), done.stderr
