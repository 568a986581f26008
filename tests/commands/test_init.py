"""`init` on dumps: what it proposes, and that the chart and the rules take it."""

import re

import pytest
import yaml

from lab import cluster_api as capi
from lab import objects, records
from lab.deploy import render
from lab.objects import Objects

make = Objects()
WORKERS = [make.node(f"worker-{n}", f"worker-{n}", f"10.0.1.{n}") for n in (1, 2)]


@pytest.fixture
def init(cli, save):
    def init(*cluster, status=0):
        dump = save(list(cluster))
        values, settings = cli("init", "-f", dump), cli("init", "-f", dump, "-o", "settings")
        assert (values.status, settings.status) == (status, status), values.err
        assert yaml.safe_load(values.out) == {"config": yaml.safe_load(settings.out)}
        return yaml.safe_load(settings.out), values

    return init


def deployment(image, namespace="old", **container):
    spec = {"containers": [{"name": "approver", "image": image, **container}]}
    return objects.plain("apps/v1", "Deployment", "approver", namespace, spec={"template": {"spec": spec}})


@pytest.mark.parametrize(
    ("names", "globs"),
    [
        (["worker-1", "cp-1"], ["worker-*", "cp-*"]),
        (["worker-1", "worker-2", "cp-1"], ["cp-1", "worker-*"]),
        (["node01", "node02"], ["node[0-9]*"]),
        (["talos-abc-def", "talos-x7k-qrs"], ["talos-*"]),
        (["w-1.corp", "w-2.corp", "w-gpu-1.corp", "w-gpu-2.corp"], ["w-gpu-*.corp", "w-*.corp"]),
        (["alpha", "y", "1e", "localhost"], ["1e", "alpha", "y"]),
    ],
)
def test_groups_are_narrow_and_admit_nobody(init, names, globs):
    nodes = [make.node(name, name, f"10.0.1.{n}") for n, name in enumerate(names, 1)]
    settings, result = init(*nodes, status=int("localhost" in names))
    assert [glob for group in settings["nodeGroups"] for glob in group["nodes"]] == globs
    assert all(group.keys() == {"name", "nodes", "networks"} for group in settings["nodeGroups"])
    assert result.err.count("GroupVerified") == len(set(names) - {"localhost"})
    assert "kubelets wrote" in result.out


def test_networks_domains_and_the_virtual_ip(init):
    node = make.node("cp-1", "cp-1", "cp-1.corp.example", "10.0.1.2", "93.184.216.34", "fd00::5", "fe80::1")
    settings, result = init(node, objects.kubeadm_config("controlPlaneEndpoint: 10.0.1.100:6443"), status=1)
    assert "add the network of fe80::1" not in " ".join(result.err.split())
    assert settings["nodeGroups"][0]["networks"] == ["10.0.1.0/24", "93.184.216.34/32", "fd00::/64"]
    assert settings["policy"] == {
        "verifyByHandshake": True,
        "domains": ["corp.example"],
        "apiServerAddresses": ["10.0.1.100"],
    }
    settings, _ = init(node, objects.kubeadm_config("controlPlaneEndpoint: 10.0.1.2"), status=1)
    assert "apiServerAddresses" not in settings["policy"]


def test_only_this_clusters_machines_count_and_those_with_no_ip_get_a_group(init):
    ours = [capi.machine(make, "a", "worker-1", "10.0.1.1", link="worker-1"), capi.machine(make, "b", link="worker-2")]
    theirs = capi.machine(make, "c", "other-1", cluster="other")
    settings, result = init(*WORKERS, *ours, theirs, capi.infrastructure("a"))
    assert settings["machines"] == [
        {key: value for key, value in capi.settings("FooMachine").items() if key != "bindTokens"}
        | {"namespace": "other"}
    ]
    assert re.findall(r"\w+Verified", result.err) == ["HostVerified", "GroupVerified"]
    assert "other/other" in result.out


def test_a_preset_is_on_only_if_it_describes_a_node(init):
    settings, result = init(WORKERS[0], records.bare_metal_host("worker-1", "10.0.1.1"))
    assert (settings["resources"][0]["preset"], "nodeGroups" in settings) == ("metal3", False)
    settings, result = init(WORKERS[0], records.bare_metal_host("elsewhere", "10.9.9.9"))
    assert ("resources" in settings, "# - {preset: metal3, namespace:" in result.out) == (False, True)


@pytest.mark.parametrize(
    ("provider_id", "key"),
    [
        ("aws:///eu-west-1a/i-0a", "aws"),
        ("vsphere://1", "vsphere"),
        ("proxmox://r/1", "proxmox"),
        ("hcloud://1", "hetzner"),
    ],
)
def test_a_cloud_is_commented_out_and_the_chart_takes_it_once_it_is_not(init, provider_id, key):
    settings, result = init(make.node("w-1", "10.0.1.1", provider_id=provider_id))
    assert key not in settings
    uncommented = yaml.safe_load(re.sub(r"(?m)^( *)# (?=[a-z]+:|- |  )", r"\1", result.out))
    assert uncommented["config"][key]
    assert uncommented[key]["credentialsSecret"]
    assert render(uncommented)


def may_approve(namespace="old"):
    binding = objects.binding(namespace, "approver", "User", f"system:serviceaccount:{namespace}:default")
    return [objects.role("approver", ("certificates.k8s.io", "signers", "approve")), binding]


VARIABLES = {"PROVIDER_REGEX": "^worker-\\d", "BYPASS_DNS_RESOLUTION": "true", "MAX_EXPIRATION_SEC": "86400"}
OLD = deployment(
    "example.com/kubelet-csr-approver:v1",
    env=[{"name": name, "value": value} for name, value in VARIABLES.items()],
    args=["-leader-election", "-x", "1"],
)


def test_kubelet_csr_approvers_limits_are_carried_over_without_its_gaps(init):
    settings, result = init(*WORKERS, OLD, *may_approve())
    assert settings["policy"] == {"verifyByHandshake": True, "maxLifetime": "86400s"}
    assert settings.keys().isdisjoint({"dns", "nodeClientCert"})
    assert "old/approver" in result.out


def test_its_rules_stay_only_for_the_ips_of_the_nodes_that_need_them(init):
    any_name = deployment("kubelet-csr-approver", args=["-bypass-dns-resolution", "-bypass-hostname-check"])
    settings, _ = init(*WORKERS, make.node("worker-3", "another-name", "10.0.1.3"), any_name, *may_approve())
    assert settings["dns"]["networks"] == ["10.0.1.3/32"]


@pytest.mark.parametrize("rights", [[], may_approve("another")], ids=["not in the dump", "another account's"])
def test_a_look_alike_that_may_not_approve_is_only_a_comment(init, rights):
    settings, result = init(*WORKERS, OLD, *rights)
    assert list(settings) == ["machines", "policy", "nodeGroups"]
    assert settings["policy"] == {"verifyByHandshake": True}
    assert "Nothing shows that kubelet-csr-approver" in result.out


def test_openshift_machines_get_an_entry_only_for_a_namespace_that_has_the_nodes(init):
    settings, result = init(*WORKERS, make.machine("a", "worker-1"), make.machine("b", "intruder", namespace="tenant"))
    assert settings["machines"] == [{"api": "machine.openshift.io", "namespace": "openshift-machine-api"}]
    assert "Too few Machines in tenant" in result.out


def test_cluster_machine_approvers_settings_are_carried_over(init):
    arguments = [
        "--config=/x",
        "-v=2",
        "--machine-namespace=machines",
        "--api-group-version=machine.openshift.io/v1beta1",
    ]
    old = deployment("example.com/release", command=["/usr/bin/machine-approver"], args=arguments)
    old["spec"]["template"]["spec"]["volumes"] = [{"name": "config", "configMap": {"name": "config"}}]
    config = objects.plain("v1", "ConfigMap", "config", "old", data={"config.yaml": "nodeClientCert: {disabled: true}"})
    settings, _ = init(*WORKERS, old, config, *may_approve())
    assert settings["machines"] == [{"api": "machine.openshift.io/v1beta1", "namespace": "machines"}]
    assert settings["nodeClientCert"] == {"disabled": True}


def test_text_from_the_cluster_stays_text(init):
    nasty = "x\nguard: {enabled: true}\u2028dryRun: true # \x1b[2J"
    node = make.node("w-1", "10.0.1.1", nasty, provider_id=f"aws:///{nasty}")
    node["metadata"]["annotations"] = {"cluster.x-k8s.io/cluster-name": nasty}
    broken = deployment("kubelet-csr-approver", nasty, args=[f"--max-expiration-sec={nasty}"])
    settings, result = init(node, make.node(nasty), broken, status=1)
    assert list(settings) == ["machines", "policy", "nodeGroups"]
    assert settings["policy"] == {"verifyByHandshake": True}
    assert all(line.isprintable() for line in (result.out + result.err).split("\n"))


def test_a_dump_with_no_nodes_is_an_error(cli, save):
    result = cli("init", "-f", save([make.bootstrap("w1")]))
    assert (result.status, result.out, "No Nodes were found" in result.err) == (2, "", True)


def test_kubeones_machines_are_proposed_and_vouch(init):
    own = [make.machine(f"worker-{n}", f"10.0.1.{n}", namespace="kube-system") for n in (1, 2)]
    settings, result = init(*WORKERS, *(machine | {"apiVersion": "cluster.k8s.io/v1alpha1"} for machine in own))
    assert settings == {"machines": [{"api": "cluster.k8s.io", "namespace": "kube-system"}]}
    assert result.err.count("HostVerified") == 2
    custom = {"resource": "machines.v1alpha1.cluster.k8s.io", "kind": "Machine", "names": "a", "inService": "b"}
    assert render({"config": settings | {"resources": [custom]}})
