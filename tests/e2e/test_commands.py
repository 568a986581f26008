import json
import re
import shutil
import subprocess
import sys

import pytest

from lab import demo, objects, story, tools
from lab.daemon import run_command
from lab.objects import Objects
from lab.proxy import Refuse
from tests.world import EXAMPLE, ROOT

make = Objects()


@pytest.fixture
def cluster(plane):
    plane.plant(story.cluster(make))


@pytest.mark.usefixtures("cluster")
def test_the_commands_write_nothing_and_need_only_get_and_list(plane, live):
    commands = (["audit", "--all"], ["audit", "--recover"], ["explain", "worker-3"], ["forecast"], ["snapshot"])
    results = [live(*command) for command in commands]
    assert [result.status for result in results] == [1, 1, 1, 0, 0]
    assert not [result.err for result in results if "Warning" in result.err]
    assert {request["verb"] for request in plane.requests_by("auditor")} == {"get", "list"}
    assert live("doctor", "-v").status == 1
    writes = [r for r in plane.requests_by("auditor") if r["verb"] not in ("get", "list")]
    assert {r["objectRef"]["resource"] for r in writes if "dryRun=All" not in r["requestURI"]} == {
        "selfsubjectaccessreviews"
    }


@pytest.mark.usefixtures("cluster")
def test_a_snapshot_and_kubectls_dumps_give_the_live_verdicts(plane, api, live, cli, tmp_path):
    secretive = make.machine("secretive", "w9")
    secretive["spec"]["providerSpec"] = {"value": {"userData": "hunter2"}}
    secretive["metadata"]["annotations"] = {"last-applied": "hunter2"}
    api.add(secretive)
    (tmp_path / "snapshot").write_text(live("snapshot").out)
    assert "hunter2" not in (tmp_path / "snapshot").read_text()
    for style in ("json", "yaml"):
        kinds = "csr,nodes,machines.machine.openshift.io"
        command = [tools.find("kubectl"), "--kubeconfig", plane.kubeconfig("admin"), "--cache-dir", tmp_path / "cache"]
        (tmp_path / style).write_bytes(subprocess.check_output([*command, "get", kinds, "-A", "-o", style]))
    flags = ("-o", "json", "--now", make.ago(0))
    for command in (["audit"], ["forecast"], ["explain", "csr-bn6cg"]):
        now = live(*command, *flags)
        for dump in ("snapshot", "json", "yaml"):
            assert cli(*command, *flags, "-f", tmp_path / dump)[:2] == now[:2]


@pytest.mark.usefixtures("cluster")
def test_missing_rights_make_a_source_unavailable_also_in_a_snapshot(proxy, live, cli, tmp_path):
    proxy.fault = lambda call: Refuse(403) if "/machines" in call.path else None
    result = live("audit", "-o", "json", via=proxy)
    assert {item["reason"] for item in json.loads(result.out)["items"]} == {"SourceUnavailable", "Localhost"}
    assert "Warning: Cannot read machine.openshift.io Machines" in result.err
    live("snapshot", tmp_path / "snapshot", via=proxy)
    assert cli("audit", "-o", "json", "-f", tmp_path / "snapshot").out == result.out


@pytest.mark.parametrize("command", ["audit", "forecast", "snapshot"])
def test_without_any_rights_a_command_cannot_run(live, command):
    result = live(command, user="nobody")
    assert (result.status, result.out) == (2, "")
    assert "that you may list them" in result.err


def test_doctor_prints_missing_rules_and_fails_with_no_host(plane, live):
    off = {"policy": {"verifyByHandshake": False}}
    assert "FAIL No source lists any host" in live("doctor", user="approver", settings=off).out
    plane.plant(
        [make.machine("m", "w1"), make.settled(make.renewal("w1", name="lost"), "Approved", age=99, signed=False)]
    )
    unsigned = live("doctor", "-v", user="approver")
    assert "joinWindow: 2h" in unsigned.out
    assert "FAIL No source lists any host" not in unsigned.out
    assert "FAIL w1 did not get the certificate that it asked for. lost was approved" in unsigned.out
    weak = live("doctor", "-v", "--as", "auditor", user="admin")
    assert weak.status == 1
    assert '"resources": ["certificatesigningrequests/approval"], "verbs": ["update"]} in a ClusterRole' in weak.out
    assert '"resources": ["events"], "verbs": ["create"]} in a Role in default' in weak.out


def test_settings_come_from_an_installed_daemons_config_map(api, live):
    data = {"config.yaml": "hostsFile: hosts.yaml", "hosts.yaml": "- name: w1"}
    api.add(objects.plain("v1", "ConfigMap", "mine", "other", data=data), make.bootstrap("w1"))
    result = live("audit", "--config", "configmap:other/mine")
    assert (result.status, "Settings: configmap:other/mine" in result.err) == (0, True)
    assert "Cannot read the settings in configmap:other/typo" in live("audit", "--config", "configmap:other/typo").err


@pytest.mark.parametrize("origin", ["wheel", "git"])
def test_an_installed_copy_runs_outside_the_checkout(origin, plane, api, tmp_path):
    source, target = tmp_path / "source", tmp_path / "installed"
    shutil.copytree(ROOT / "approver", source / "approver", ignore=shutil.ignore_patterns("__pycache__"))
    shutil.copytree(ROOT / "lab", source / "lab")
    for name in ("setup.cfg", "pyproject.toml", "README.md", "LICENSE", ".gitignore"):
        shutil.copy(ROOT / name, source)
    if origin == "wheel":
        subprocess.run([sys.executable, "-m", "build", "--no-isolation", source], check=True, capture_output=True)
        (requirement,) = source.glob("dist/*.whl")
    else:
        for step in (["init", "-q"], ["add", "."], ["commit", "-qm", "All"]):
            subprocess.run(["git", "-c", "user.name=t", "-c", "user.email=t@test", *step], cwd=source, check=True)
        requirement = f"git+file://{source}"
    # Dependencies are borrowed from this environment, as a test may reach no index.
    offline = ("--no-index", "--no-deps", "--no-build-isolation")
    subprocess.run(
        [sys.executable, "-m", "pip", "install", "-q", *offline, "--target", target, requirement], check=True
    )
    assert not (target / "lab").exists()

    def installed(*arguments, program=(target / "bin/csr-approver",)):
        return run_command(*arguments, program=program, env={"PYTHONPATH": str(target)}, cwd=target / "bin")

    assert installed("-c", "import approver; print(approver.__file__)", program=[sys.executable]).stdout.startswith(
        str(target)
    )
    assert "Summary: 2 approve, 2 wait, 1 deny" in installed("audit", "-f", EXAMPLE).stdout
    api.add(make.machine("m", "w1"), csr := make.bootstrap("w1"))
    assert installed("run", "--once", "--kubeconfig", plane.kubeconfig("approver")).returncode == 0
    assert api.verdict(csr) == ("Approved", "HostVerified")
    plugin = run_command("csr-approver", "--help", program=[tools.find("kubectl")], env={"PATH": str(target / "bin")})
    assert plugin.stdout.startswith("Usage: kubectl csr-approver")


def test_the_demo_shows_the_default_install():
    tools.find("etcd")
    done = run_command("-m", "lab.demo", program=[sys.executable], cwd=ROOT)
    assert done.returncode == 0, done.stderr
    verdicts = re.findall(r"^  (\w+ \(\w+\)):", done.stdout, re.MULTILINE)
    assert verdicts == ["approve (HandshakeVerified)", "deny (Localhost)", "wait (NodeExists)"]
    assert "Summary: 1 Valid" in done.stdout


def test_the_demo_audits_the_same_cluster_where_there_is_no_control_plane(monkeypatch, capfd):
    monkeypatch.setattr(tools.platform, "machine", lambda: "aarch64")
    monkeypatch.delenv("KUBEBUILDER_ASSETS", raising=False)
    demo.main()
    output = capfd.readouterr().out
    assert output.startswith("No cluster can run here")
    assert "Summary: 2 approve, 2 wait, 1 deny" in output
