"""The chart as it renders."""

import json

import pytest
import yaml

from approver import __version__
from approver.cli.run import run
from approver.settings import loading
from lab.deploy import CHART, GENERATED, helm, render

DEFAULTS = yaml.safe_load((CHART / "values.yaml").read_text())
EVERYTHING = {
    "config": {"machines": [{"api": "cluster.x-k8s.io"}]},
    "aws": {"credentialsSecret": "aws"},
    "managementKubeconfig": {"secret": "management"},
    "apiServer": {"host": "192.0.2.1"},
    "metrics": {"tlsSecret": "tls"},
    "serviceMonitor": {"enabled": True},
    "prometheusRule": {"enabled": True},
}


def only(objects, kind):
    (found,) = (obj for obj in objects if obj["kind"] == kind)
    return found


def pod(objects):
    return only(objects, "Deployment")["spec"]["template"]


def grants(values):
    roles = (
        obj for obj in render(values) if obj["kind"].endswith("Role") and obj["metadata"]["name"] == "csr-approver"
    )
    return {
        (role["metadata"].get("namespace", ""), resource, name, verb)
        for role in roles
        for rule in role["rules"]
        for resource in rule["resources"]
        for name in rule.get("resourceNames", [""])
        for verb in rule["verbs"]
    }


def leaves(values, path=()):
    for key, value in values.items():
        yield from leaves(value, (*path, key)) if isinstance(value, dict) and value else [((*path, key), value)]


@pytest.mark.parametrize("path", GENERATED, ids=lambda path: path.name)
def test_generated_files_have_not_drifted(path):
    assert path.read_text().rstrip() == GENERATED[path]().rstrip(), "run `make generate`"


def test_the_chart_is_of_this_version():
    assert yaml.safe_load((CHART / "Chart.yaml").read_text())["appVersion"] == __version__


@pytest.mark.parametrize("example", sorted(CHART.glob("examples/*.yaml")), ids=lambda path: path.stem)
def test_an_example_passes_the_real_parsers_and_mounts_the_files_that_it_names(example):
    helm("lint", "--strict", CHART, "--values", example)
    objects = render(yaml.safe_load(example.read_text()))
    data, (container,) = only(objects, "ConfigMap")["data"], pod(objects)["spec"]["containers"]
    settings = loading.validate(loading.parse_document(data["config.yaml"], "config"), "config")
    assert loading.warnings(settings) == []
    assert settings.hosts_file is None or loading.parse_hosts(data[str(settings.hosts_file)], "hosts")
    assert run.make_context("run", container["args"][1:]).params["leader_elect"] is True
    mounts = {mount["mountPath"] for mount in container["volumeMounts"]}
    files = [entry.kubeconfig for entry in settings.machines]
    files += [file for entry in settings.vsphere for file in (entry.username_file, entry.password_file, entry.ca_file)]
    assert {str(file.parent) for file in files if file} <= mounts


def test_every_value_changes_what_is_installed():
    special = {"config": {"hosts": []}, "hosts": [{"name": "w1"}], "logLevel": "error", "digest": "sha256:" + "0" * 64}
    ordinary = {bool: lambda old: not old, int: lambda old: old + 1, str: lambda _: "other"}
    ordinary |= {list: lambda _: [{"name": "other"}], dict: lambda _: {"other": "value"}}
    before = render(EVERYTHING)
    for path, default in leaves(DEFAULTS):
        values = section = json.loads(json.dumps(EVERYTHING))
        for key in path[:-1]:
            section = section.setdefault(key, {})
        new = special.get(path[-1]) or ordinary[type(default)](section.get(path[-1], default))
        section[path[-1]] = EVERYTHING["config"] | new if path == ("config",) else new
        assert render(values) != before, path


@pytest.mark.parametrize(
    ("values", "cause"),
    [
        ({"dryrun": True}, "dryrun"),
        ({"config": {"policy": {"denyafter": "1h"}}}, "denyafter"),
        ({"config": {"aws": [{"region": "us-east-2"}]}}, "clusterName"),
        ({"hosts": [{"addresses": []}]}, "name"),
        ({"managementKubeconfig": {"secret": "x"}}, "needs config.machines"),
    ],
)
def test_a_mistake_in_the_values_is_refused(values, cause):
    with pytest.raises(RuntimeError, match=cause):
        render(values)


def test_new_settings_roll_the_pods_and_new_hosts_do_not():
    one, other = ({"hosts": [{"name": name}]} for name in ("w1", "w2"))
    assert pod(render(one)) == pod(render(other)) != pod(render(one | {"config": {"policy": {"deny": False}}}))


def test_the_pod_leaves_its_user_to_the_platform():
    text = json.dumps(pod(render({})))
    assert not [field for field in ("runAsUser", "runAsGroup", "fsGroup") if field in text]
    assert '"readOnlyRootFilesystem": true' in text


def test_rights_follow_the_features():
    usual = grants({})
    assert {verb for *_, verb in grants({"dryRun": True})} == {"get", "list", "watch"}
    assert not [grant for grant in usual if "*" in grant or "secrets" in grant or grant[1:3] == ("configmaps", "")]
    assert {grant[0] for grant in usual if grant[1] in ("events", "leases")} == {"default", "csr-approver"}
    assert grants({"config": {"policy": {"recovery": {"enabled": True}}}}) - usual == {
        ("kube-node-lease", "leases", "", "get")
    }
    assert {grant[1] for grant in grants({"metrics": {"auth": True}}) - usual} == {
        "tokenreviews",
        "subjectaccessreviews",
    }
    assert usual - grants({"config": {"nodeClientCert": {"disabled": True}}}) == {
        ("", "nodes", "", "get"),
        ("", "signers", "kubernetes.io/kube-apiserver-client-kubelet", "approve"),
    }
    without = grants({"config": {"machines": [], "kubeletCA": {"file": "/ca.crt"}}})
    assert {grant[1] for grant in usual - without} == {"machines", "configmaps"}
