"""A command that `kubectl exec` starts: it has the pod's variables, files and account, and no flags."""

import json

import pytest
import yaml

from lab.daemon import run_command
from lab.objects import Objects
from lab.release import Release, pod_environment

make = Objects()
GROUP = {"name": "workers", "nodes": ["w*"], "networks": ["192.0.2.0/24"]}


@pytest.fixture
def install(plane, namespace, stack, tmp_path):
    def install(values):
        release = stack.enter_context(Release(plane, values, namespace))
        variables = pod_environment(plane, namespace, tmp_path)
        return release, lambda *arguments: run_command(*arguments, env=variables)

    return install


def test_every_command_judges_with_the_daemons_settings_and_flags(api, install, save):
    flags = ["--provider-regex=^dns-only$", "--provider-ip-prefixes=198.51.100.0/24", "--bypass-dns-resolution"]
    _, in_pod = install({"config": {"nodeGroups": [GROUP]}, "extraArgs": flags})
    for name, ip in {"w1": "192.0.2.1", "w2": "203.0.113.2", "dns-only": "198.51.100.3"}.items():
        api.add(make.node(name, ip), make.serving(name, ip))
    expected = {"w1": "approve", "w2": "wait", "dns-only": "approve"}
    for command in (["audit"], ["forecast"], ["run", "--once", "--dry-run", "--timeout=5s"]):
        done = in_pod(*command, "-o", "json")
        assert {item["node"]: item["verdict"] for item in json.loads(done.stdout)["items"]} == expected, done.stderr
    assert "helm upgrade" not in (proposed := in_pod("init").stdout)
    assert yaml.safe_load(proposed)["config"]["nodeGroups"][0]["name"] == "workers"
    other = in_pod("audit", "-o", "json", "--config", save({"policy": {"verifyByHandshake": False}}, "other.yaml"))
    assert json.loads(other.stdout)["summary"]["wait"] == 3


@pytest.mark.parametrize("values", [{}, {"dryRun": True}, {"guard": {"enabled": True}}], ids=str)
def test_doctor_skips_what_the_account_may_not_check_and_passes(api, install, stack, tmp_path, values):
    release, in_pod = install(values)
    daemon = stack.enter_context(release.run(tmp_path)).ready()
    if not values.get("dryRun"):
        daemon.logged("became the leader")
    done = in_pod("doctor")
    assert done.returncode == 0, done.stdout + done.stderr
    assert "skip Could not check who else can approve: the pod's account has no right to" in done.stdout
    assert "No installed daemon" not in done.stdout
    assert "warn " not in done.stdout


def test_doctor_still_fails_there_for_a_right_that_the_daemon_needs(api, install, namespace, stack, tmp_path):
    release, in_pod = install({})
    stack.enter_context(release.run(tmp_path)).ready().logged("became the leader")
    role = api.get(f"/apis/rbac.authorization.k8s.io/v1/clusterroles/csr-approver:{namespace}")
    api.patch(role, {"rules": [rule for rule in role["rules"] if rule["resources"] != ["signers"]]})
    done = in_pod("doctor")
    assert (done.returncode, "FAIL May not approve signers" in done.stdout) == (1, True)


def test_a_fleets_pod_says_that_it_serves_other_clusters(install):
    _, in_pod = install({"fleet": {"enabled": True, "allNamespaces": True}})
    assert "--all-clusters" in in_pod("audit").stderr


def test_flags_that_cannot_be_read_are_an_error(plane):
    done = run_command("audit", env={"CSR_APPROVER_DAEMON_ARGS": "run", "KUBECONFIG": str(plane.kubeconfig("admin"))})
    assert (done.returncode, "daemon's flags cannot be read" in done.stderr) == (2, True)
