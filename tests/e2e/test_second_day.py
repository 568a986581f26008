"""No step of ours undoes a protection that the operator has set up."""

import json
import re
import shlex
import subprocess
from pathlib import Path

import pytest
import yaml

from lab import tools
from lab.deploy import helm, render
from lab.objects import Objects, as_control_plane, plain
from lab.processes import wait_for
from lab.release import Release, guard_refusal, pod_spec, wait_for_the_guard
from tests.world import ROOT

make = Objects()
WORKERS = {"name": "worker", "nodes": ["worker-*"], "networks": ["192.0.2.0/24"]}
ADMITTING = WORKERS | {"join": "token", "maxNodes": 9}


@pytest.fixture
def run(plane, cli):
    return lambda *arguments: cli(*arguments, "--kubeconfig", plane.kubeconfig("admin"))


def test_init_keeps_what_is_installed_and_never_splits_a_group(plane, api, namespace, stack, run, save, monkeypatch):
    config = {"nodeGroups": [WORKERS], "policy": {"reservedNetworks": ["192.0.2.1/32"], "deny": True}}
    values = {"config": config, "hosts": [{"name": "metal-1"}], "image": {"repository": "registry.example.com/mine"}}
    stack.enter_context(Release(plane, values, namespace, "gate"))
    names = ("worker-1", "worker-2", "worker-gpu-1", "worker-gpu-2", "db-1", "db-2")
    api.add(*(make.node(name, f"192.0.2.{n}") for n, name in enumerate(names, 10)))
    printed = run("init", "--guard").out
    proposed = yaml.safe_load(printed)["config"]
    assert proposed["nodeGroups"][0] == WORKERS | {"join": "token", "maxNodes": 14}
    assert [group["name"] for group in proposed["nodeGroups"]] == ["worker", "db"]
    assert proposed["policy"] == config["policy"]

    monkeypatch.chdir(save(printed, "values.yaml").parent)
    Path("deploy").symlink_to(ROOT / "deploy")
    helm(*shlex.split(printed.splitlines()[1])[2:], "--kubeconfig", plane.kubeconfig("admin"))
    assert pod_spec(plane, namespace)["containers"][0]["image"].startswith("registry.example.com/mine")
    assert "metal-1" in run("hosts").out
    assert yaml.safe_load(run("init", "--guard").out) == yaml.safe_load(printed)


def test_a_token_with_no_expiry_ends_with_the_install(plane, api, namespace, stack, run):
    stack.enter_context(plane.signer("--controllers=garbage-collector-controller"))
    with Release(plane, {"config": {"nodeGroups": [ADMITTING]}}, namespace):
        made = run("token", "--group", "worker", "--ttl", "0")
        assert "ends when csr-approver is uninstalled" in made.err
        secret = f"/api/v1/namespaces/kube-system/secrets/bootstrap-token-{made.out[:6]}"
        assert api.exists(secret)
    wait_for(lambda: not api.exists(secret), "the token to go")


def test_doctor_fails_once_a_forced_replace_has_ended_a_groups_token(plane, api, namespace, stack, run, save, tmp_path):
    def about_tokens():
        checks = json.loads(run("doctor", "-o", "json").out)["items"]
        return [
            (check["status"], check["remedy"])
            for check in checks
            if re.search("has a token|and no token", check["message"])
        ]

    servers = {"name": "cp", "nodes": ["cp-*"], "join": "token", "maxNodes": 3}
    full = {"name": "db", "nodes": ["db-1"], "join": "token", "maxNodes": 1}
    api.add(as_control_plane(make.node("cp-1")), make.node("db-1"))
    stack.enter_context(plane.signer("--controllers=garbage-collector-controller"))
    stack.enter_context(Release(plane, {"config": {"nodeGroups": [ADMITTING, servers, full]}}, namespace))
    missing = [("fail", command := "csr-approver token --group worker --ttl 0 -o join")]
    run("token", "--group", "worker", "--ttl", "1s")
    wait_for(lambda: about_tokens() == missing, "the short token to expire")
    assert "kubectl replace --force" in run(*command.split()[1:]).err
    assert about_tokens() == [("ok", None)]

    binding = api.get(f"/apis/rbac.authorization.k8s.io/v1/clusterrolebindings/csr-approver:{namespace}")
    flags = ("--kubeconfig", plane.kubeconfig("admin"), "--cache-dir", tmp_path / "cache")
    subprocess.run([tools.find("kubectl"), *flags, "replace", "--force", "-f", save([binding])], check=True)
    wait_for(lambda: about_tokens() == missing, "the lasting token to go")


def test_kubectl_apply_turns_the_guard_off(plane, stack, save, tmp_path):
    def kubectl(verb, *, is_on):
        policies = [obj for obj in render({"guard": {"enabled": is_on}}) if "Admission" in obj["kind"]]
        flags = ("--kubeconfig", plane.kubeconfig("admin"), "--cache-dir", tmp_path / "cache")
        subprocess.run([tools.find("kubectl"), *flags, verb, "-f", save(policies)], check=True)

    kubectl("apply", is_on=True)
    stack.callback(kubectl, "delete", is_on=True)
    wait_for_the_guard(plane)
    kubectl("apply", is_on=False)
    wait_for(lambda: not guard_refusal(plane), "the guard to be off")


def test_a_bootstrap_kubeconfig_has_the_clusters_address_and_never_our_tunnel(api, run):
    refused = run("token", "w1", "-o", "kubeconfig")
    assert refused.status == 2
    assert "--server" in refused.err
    cluster = {"server": "https://192.0.2.1:6443", "certificate-authority-data": "Y2E="}
    published = json.dumps({"clusters": [{"cluster": cluster}]})
    api.add(plain("v1", "ConfigMap", "cluster-info", "kube-public", data={"kubeconfig": published}))
    assert yaml.safe_load(run("token", "w1", "-o", "kubeconfig").out)["clusters"][0]["cluster"] == cluster


@pytest.mark.parametrize("is_control_plane", [True, False])
def test_the_join_line_says_when_it_is_not_enough(api, run, save, is_control_plane):
    api.add(as_control_plane(make.node("worker-1" if is_control_plane else "cp-1")))
    made = run("token", "--group", "worker", "-o", "join", "--config", save({"nodeGroups": [ADMITTING]}, "config.yaml"))
    assert ("--control-plane" in made.err) == is_control_plane
