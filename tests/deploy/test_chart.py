"""The chart as it renders."""

import json
import shutil

import pytest
import yaml

from approver import __version__
from approver.cli.run import run
from approver.errors import InputError
from approver.sections.reading import parse_document
from approver.settings import loading
from approver.sources.static import parse_hosts
from lab.deploy import CHART, GENERATED, helm, render

MUTATING = "admissionregistration.k8s.io/v1/MutatingAdmissionPolicy"
DEFAULTS = yaml.safe_load((CHART / "values.yaml").read_text())
EVERYTHING = {
    "config": {"machines": [{"api": "cluster.x-k8s.io"}], "resources": [{"preset": "metal3", "namespace": "metal"}]},
    "aws": {"credentialsSecret": "aws", "credentialsRequest": True},
    "guard": {"enabled": True, "mode": "Audit"},
    "serviceAccount": {"name": "ours"},
    "managementKubeconfig": {"secret": "management"},
    "apiServer": {"host": "192.0.2.1"},
    "metrics": {"tlsSecret": "tls"},
    "serviceMonitor": {"enabled": True},
    "prometheusRule": {"enabled": True},
    "networkPolicy": {"enabled": True},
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


@pytest.mark.parametrize("example", sorted(CHART.glob("examples/*.yaml")), ids=lambda path: path.stem)
def test_an_example_passes_the_real_parsers_and_mounts_the_files_that_it_names(example):
    helm("lint", "--strict", CHART, "--values", example)
    objects = render(yaml.safe_load(example.read_text()))
    data, (container,) = only(objects, "ConfigMap")["data"], pod(objects)["spec"]["containers"]
    settings = loading.validate(parse_document(data["config.yaml"], "config"), "config")
    assert loading.warnings(settings) == []
    assert settings.hosts_file is None or parse_hosts(data[str(settings.hosts_file)], "hosts")
    assert run.make_context("run", container["args"][1:]).params["leader_elect"] is True
    mounts = {mount["mountPath"] for mount in container["volumeMounts"]}
    files = [entry.kubeconfig for entry in settings.machines]
    files += [file for entry in settings.vsphere for file in (entry.username_file, entry.password_file, entry.ca_file)]
    files += [entry.token_file for entry in (*settings.proxmox, *settings.hetzner)]
    assert {str(file.parent) for file in files if file} <= mounts


def test_every_value_changes_what_is_installed():
    special = {"config": {"hosts": []}, "hosts": [{"name": "w1"}], "logLevel": "error", "digest": "sha256:" + "0" * 64}
    special |= {"guard": "Deny", "interval": "1h", "servingLifetime": "1h", "clientLifetime": "1h"}
    special |= {"mode": "Deny", "allowedUsers": ["other"], "allowedGroups": ["other"], "namespaces": ["other"]}
    special |= {"dnsPolicy": "Default", "unhealthyPodEvictionPolicy": "IfHealthyBudget"}
    ordinary = {bool: lambda old: not old, int: lambda old: old + 1, str: lambda _: "other"}
    ordinary |= {list: lambda _: [{"name": "other"}], dict: lambda _: {"other": "value"}}
    fleet = {"fleet": {"enabled": True, "allNamespaces": True}}
    before = {False: render(EVERYTHING), True: render(fleet)}

    def changes(leaf):
        path, default = leaf
        values = section = json.loads(json.dumps(fleet if path[0] == "fleet" else EVERYTHING))
        for key in path[:-1]:
            section = section.setdefault(key, {})
        new = special.get(path[-1]) or ordinary[type(default)](section.get(path[-1], default))
        section[path[-1]] = EVERYTHING["config"] | new if path == ("config",) else new
        if path in (("fleet", "namespaces"), ("fleet", "allNamespaces")):  # The chart takes exactly one of the two.
            section |= {"namespaces": ["other"], "allNamespaces": False}
        return render(values, f"--api-versions={MUTATING}") != before[path[0] == "fleet"]

    assert [leaf[0] for leaf in leaves(DEFAULTS) if not changes(leaf)] == []


def test_the_usual_values():
    values = {
        "fullnameOverride": "gate",
        "commonLabels": {"team": "a"},
        "serviceAccount": {"create": False, "name": "theirs"},
        "rbac": {"create": False},
        "podSecurityContext": {"runAsUser": 7},
    }
    objects = [obj for obj in render(values) if "Admission" not in obj["kind"]]
    assert {obj["kind"] for obj in objects} == {"ConfigMap", "Deployment", "Service", "PodDisruptionBudget"}
    assert {(obj["metadata"]["name"], obj["metadata"]["labels"]["team"]) for obj in objects} == {("gate", "a")}
    spec = pod(objects)["spec"]
    assert (spec["serviceAccountName"], spec["securityContext"]["runAsUser"]) == ("theirs", 7)


@pytest.mark.parametrize("enabled", [True, False])
def test_as_a_subchart(tmp_path, enabled):
    shutil.copytree(CHART, tmp_path / "charts/csr-approver")
    dependency = {"name": "csr-approver", "version": __version__, "condition": "csr-approver.enabled"}
    parent = {"apiVersion": "v2", "name": "parent", "version": "1.0.0", "dependencies": [dependency]}
    (tmp_path / "Chart.yaml").write_text(yaml.dump(parent))
    text = helm("template", tmp_path, values={"global": {"any": 1}, "csr-approver": {"enabled": enabled}})
    assert ("kind: Deployment" in text) == enabled


@pytest.mark.parametrize(
    "config",
    [
        {"policy": {"joinWindow": "2hours"}},
        {"policy": {"joinWindow": "never"}},
        {"policy": {"allowedNetworks": ["10.0.0.0/33"]}},
        {"policy": {"floatingNetworks": ["10.0.0.256"]}},
        {"policy": {"floatingNetworks": [{"network": "2001:db8::/129"}]}},
        {"policy": {"credentials": ["no-group"]}},
        {"policy": {"credentials": ["(?P<node>"]}},
        {"policy": {"domains": ["a b"]}},
        {"dns": {"namePattern": "(", "networks": ["10.0.0.0/8"]}},
        {"dns": {"namePattern": "a", "networks": ["10.0.0.0/8"], "nameservers": ["ns.example"]}},
        {"hosts": [{"name": "w1", "joinUntil": "tomorrow"}]},
        {"hostsConfigMap": "no-namespace"},
        {"machines": [{"api": "example.com"}]},
        {"machines": [{"api": "machine.openshift.io", "bindTokens": True}]},
        {"machines": [{"api": "cluster.x-k8s.io"}] * 2},
        {"proxmox": [{"server": "pve", "tokenFile": "t"}]},
        {"proxmox": [{"server": "pve:99999", "tokenFile": "t", "pool": "a"}]},
        {"proxmox": [{"server": "pve", "tokenFile": "t", "pool": "a", "insecure": True, "caFile": "c"}]},
        {"resources": [{"preset": "kubevirt"}]},
        {"resources": [{"preset": "metal3", "resource": "leases.v1.coordination.k8s.io"}]},
    ],
    ids=str,
)
def test_helm_refuses_what_the_daemon_would(config):
    with pytest.raises(InputError):
        loading.validate(config, "config")
    with pytest.raises(RuntimeError):
        render({"config": config})


def test_helm_takes_every_spelling_that_the_daemon_does():
    networks = ["10.0.0.1", "10.0.0.0/255.0.0.0", "::/0", "2001:DB8::1/64", "::ffff:10.0.0.1"]
    policy = {
        "joinWindow": "1d1.5h",
        "denyAfter": "never",
        "allowedNetworks": networks,
        "credentials": ["(?P<node>.+)"],
    }
    config = {"policy": policy, "hosts": [{"name": "w1", "joinUntil": "2026-01-15T12:00:00+01:00"}]}
    rendered = only(render({"config": config}), "ConfigMap")["data"]["config.yaml"]
    assert loading.validate(parse_document(rendered, "it"), "it").policy == loading.validate(config, "it").policy


def test_the_guard_needs_its_api():
    with pytest.raises(RuntimeError, match=r"Kubernetes 1\.30"):
        render({"guard": {"enabled": True}}, "--kube-version", "1.29.0")


def test_openshift_gets_what_its_operators_accept():
    objects = render(yaml.safe_load((CHART / "examples/openshift.yaml").read_text()) | {"metrics": {"auth": True}})
    request, (endpoint,) = (
        only(objects, "CredentialsRequest")["spec"],
        only(objects, "ServiceMonitor")["spec"]["endpoints"],
    )
    mounts = {mount["mountPath"] for mount in pod(objects)["spec"]["containers"][0]["volumeMounts"]}
    assert request["providerSpec"]["stsIAMRoleARN"].startswith("arn:")
    assert request["cloudTokenPath"].removesuffix("/token") in mounts
    assert "bearerTokenFile" not in endpoint
    assert endpoint["authorization"]["credentials"]["name"] == only(objects, "Secret")["metadata"]["name"]


@pytest.mark.parametrize(
    ("values", "cause"),
    [
        ({"dryrun": True}, "dryrun"),
        ({"config": {"policy": {"denyafter": "1h"}}}, "denyafter"),
        ({"config": {"aws": [{"region": "us-east-2"}]}}, "clusterName"),
        ({"hosts": [{"addresses": []}]}, "name"),
        ({"managementKubeconfig": {"secret": "x"}}, "needs config.machines"),
        ({"guard": {"enabled": True}, "dryRun": True}, "nobody would approve"),
        ({"fleet": {"enabled": True, "allNamespaces": True}, "hosts": [{"name": "w1"}]}, "every cluster at once"),
        ({"fleet": {"enabled": True, "allNamespaces": True, "guard": "Deny"}, "dryRun": True}, "nobody would approve"),
        ({"fleet": {"enabled": True, "allNamespaces": True}, "certificates": {"interval": "1h"}}, "dials no node"),
        ({"certificates": {"interval": "hourly"}}, "interval"),
        ({"fleet": {"guard": "Deny"}}, "need fleet.enabled"),
        ({"fleet": {"enabled": True}}, "fleet.allNamespaces"),
        ({"fleet": {"enabled": True, "allNamespaces": True, "guard": True}}, "guard"),
        ({"fleet": {"namespaces": ["a"]}}, "need fleet.enabled"),
        ({"serviceAccount": {"create": False}}, "serviceAccount.name"),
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
    assert {grant[0] for grant in usual if grant[1] == "leases"} == {"csr-approver"}
    assert {grant[1] for grant in usual if grant[0] == "" and grant[3] not in ("get", "list", "watch")} == {
        "certificatesigningrequests/approval",
        "signers",
        "events",
    }
    assert grants({"config": {"policy": {"recovery": {"enabled": True}}}}) - usual == {("", "leases", "", "get")}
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
    bound = grants({"config": {"machines": [{"api": "cluster.x-k8s.io", "namespace": "a", "bindTokens": True}]}})
    assert {grant for grant in bound if grant[1] == "kubeadmconfigs"} == {
        ("a", "kubeadmconfigs", "", v) for v in ("list", "watch")
    }
    fleet = grants({"fleet": {"enabled": True, "namespaces": ["a"]}})
    assert {grant for grant in fleet if grant[1] == "secrets" or not grant[0]} == {("a", "secrets", "", "get")}
