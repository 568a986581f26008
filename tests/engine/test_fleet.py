"""What a fleet takes from its settings and from a stranger's kubeconfig."""

import json

import pytest
import yaml

from approver.daemon.membership import ClusterName, fleet_settings, single_cluster_settings, workload_client
from approver.errors import InputError
from approver.settings import loading
from lab.deploy import render
from tests.world import AWS

CAPI = {"api": "cluster.x-k8s.io"}
GROUP = {"name": "pool", "nodes": ["w*"]}
REFUSED = [
    {"hosts": [{"name": "w1"}]},
    {"hostsFile": "hosts.yaml"},
    {"aws": AWS},
    {"resources": [{"preset": "metal3"}]},
    {"plugins": {"cmdb": [{}]}},
    {"dns": {"namePattern": "w1", "networks": ["192.0.2.0/24"]}},
    {"kubeletCA": {"file": "ca.crt"}},
    {"policy": {"floatingNetworks": ["192.0.2.5"]}},
    {"nodeGroups": [GROUP]},
    {"nodeGroups": [GROUP | {"clusters": []}]},
    {"machines": []},
    {"machines": [{"api": "machine.openshift.io"}]},
    {"machines": [CAPI, {"api": "machine.openshift.io"}]},
    *({"machines": [CAPI | {key: "x"}]} for key in ("clusterName", "namespace", "kubeconfig")),
]
ACCEPTED = [
    {},
    {"aws": [], "hosts": [], "kubeletCA": {}, "policy": {"floatingNetworks": []}},
    {"nodeGroups": [GROUP | {"clusters": ["team-a/*"]}]},
    {"machines": [CAPI | {"bindTokens": True, "namespace": None}], "nodeClientCert": {"disabled": True}},
    {"hostsConfigMap": "kube-system/hosts", "policy": {"domains": ["corp.example"]}},
]


@pytest.mark.parametrize("settings", REFUSED, ids=str)
def test_the_daemon_and_the_chart_refuse_what_would_vouch_in_every_cluster(settings):
    with pytest.raises(InputError, match="fleet"):
        fleet_settings(loading.validate(settings, "test"))
    with pytest.raises(RuntimeError, match="fleet"):
        render({"fleet": {"enabled": True, "allNamespaces": True}, "config": settings})


@pytest.mark.parametrize("settings", ACCEPTED, ids=str)
def test_the_daemon_takes_what_the_chart_makes_of_the_rest(settings):
    (config_map,) = (
        obj
        for obj in render({"fleet": {"enabled": True, "allNamespaces": True}, "config": settings})
        if obj["kind"] == "ConfigMap"
    )
    assert fleet_settings(loading.validate(yaml.safe_load(config_map["data"]["config.yaml"]), "test")).machines


def test_clusters_of_a_group_are_refused_outside_a_fleet():
    settings = {"nodeGroups": [GROUP | {"clusters": ["a/b"]}]}
    with pytest.raises(InputError, match="only for a fleet"):
        single_cluster_settings(loading.validate(settings, "test"))
    with pytest.raises(RuntimeError, match="in a fleet, and only there"):
        render({"config": settings})


def test_with_no_settings_it_matches_against_cluster_api():
    assert [entry.api for entry in fleet_settings(loading.validate({}, "test")).machines] == ["cluster.x-k8s.io"]


@pytest.mark.parametrize(
    ("cluster", "user", "cause"),
    [
        ({}, {"exec": {"command": "true"}}, "has exec"),
        ({}, {"auth-provider": {"name": "oidc"}}, "has auth-provider"),
        ({}, {"tokenFile": "/var/run/token"}, "has tokenFile"),
        ({}, {"client-certificate": "/a", "client-key": "/b"}, "has client-certificate"),
        ({"certificate-authority": "/a"}, {}, "has certificate-authority"),
        ({"proxy-url": "http://127.0.0.1:1"}, {}, "has proxy-url"),
        ({"insecure-skip-tls-verify": True}, {}, "has insecure-skip-tls-verify"),
        ({"server": "http://127.0.0.1:1"}, {}, "not a plain https address"),
        ({"server": "https://hunter2@127.0.0.1:1"}, {}, "not a plain https address"),
        ({"server": ["hunter2"]}, {}, "server"),
    ],
)
def test_a_kubeconfig_may_name_no_program_file_or_proxy_and_is_never_quoted(cluster, user, cause):
    config = {
        "clusters": [{"name": "c", "cluster": {"server": "https://127.0.0.1:1"} | cluster}],
        "users": [{"name": "u", "user": {"token": "hunter2"} | user}],
        "contexts": [{"name": "x", "context": {"cluster": "c", "user": "u"}}],
        "current-context": "x",
    }
    with pytest.raises(InputError, match=cause) as refusal:
        workload_client(json.dumps(config), ClusterName("team-a", "prod"))
    assert ("team-a/prod-kubeconfig" in str(refusal.value), "hunter2" in str(refusal.value)) == (True, False)
