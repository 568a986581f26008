"""What a fleet takes from its settings and from a stranger's kubeconfig."""

import json

import pytest

from approver.engine.fleet import ClusterName, fleet_settings, workload_client
from approver.errors import InputError
from approver.settings import loading
from tests.world import AWS


@pytest.mark.parametrize(
    "settings",
    [
        {"hosts": [{"name": "w1"}]},
        {"hostsFile": "hosts.yaml"},
        {"aws": AWS},
        {"resources": [{"preset": "metal3"}]},
        {"plugins": {"cmdb": [{}]}},
        {"dns": {"namePattern": "w1", "networks": ["192.0.2.0/24"]}},
        {"policy": {"floatingNetworks": ["192.0.2.5"]}},
        {"machines": [{"api": "machine.openshift.io"}]},
        {"machines": [{"api": "cluster.x-k8s.io", "clusterName": "prod"}]},
    ],
    ids=str,
)
def test_settings_that_would_vouch_in_every_cluster_are_refused(settings):
    with pytest.raises(InputError, match="fleet"):
        fleet_settings(loading.validate(settings, "test"))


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
