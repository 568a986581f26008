"""What the chart's NetworkPolicy lets through. No network plug-in runs here, so nothing enforces it."""

import pytest

from lab.deploy import render

DNS, API_SERVER = {"53/UDP", "53/TCP"}, {"6443/TCP", "443/TCP"}
DIRECT = {"apiServer": {"host": "192.0.2.1", "port": 16443}}
LEAST = DNS | {"16443/TCP"}
NO_HANDSHAKE = {"machines": [], "policy": {"verifyByHandshake": False}}
AWS = {"aws": [{"region": "us-east-2", "clusterName": "prod"}]}
FLEET = {"fleet": {"enabled": True, "allNamespaces": True}}
PROXMOX = {"pool": "k8s", "tokenFile": "t"}


def rendered(values, kind="NetworkPolicy", *flags):
    values = values | {"networkPolicy": {"enabled": True} | values.get("networkPolicy", {})}
    return next(obj for obj in render(values, *flags) if obj["kind"] == kind)["spec"]


def ports(rules):
    return {f"{port['port']}/{port['protocol']}" for rule in rules for port in rule["ports"]}


def test_with_no_other_value_it_allows_the_api_server_dns_kubelets_and_metrics():
    policy = rendered({})
    assert ports(policy["egress"]) == API_SERVER | DNS | {"10250/TCP"}
    assert ports(policy["ingress"]) == {"8080/TCP"}
    assert policy["podSelector"] == rendered({}, "Deployment")["selector"]


@pytest.mark.parametrize(
    ("config", "values", "more"),
    [
        ({}, {}, []),
        ({}, {"certificates": {"interval": "1h"}}, ["10250/TCP"]),
        ({"kubeletCA": {"file": "/ca.crt"}}, {}, ["10250/TCP"]),
        ({"machines": [{"api": "machine.openshift.io"}]}, {}, ["10250/TCP"]),
        (AWS, {}, ["443/TCP", "80/TCP"]),
        (AWS, {"aws": {"credentialsSecret": "aws"}}, ["443/TCP"]),
        ({"hetzner": [{"labelSelector": "a=b", "tokenFile": "t"}]}, {}, ["443/TCP"]),
        ({"hetzner": [{"labelSelector": "a=b", "tokenFile": "t", "endpoint": "https://h:444/v1"}]}, {}, ["444/TCP"]),
        ({"proxmox": [PROXMOX | {"server": "pve"}]}, {}, ["8006/TCP"]),
        ({"proxmox": [PROXMOX | {"server": "[2001:db8::1]:443"}]}, {}, ["443/TCP"]),
        ({"machines": [{"api": "cluster.x-k8s.io"}]}, {"managementKubeconfig": {"secret": "m"}}, API_SERVER),
        (
            {"dns": {"namePattern": "a", "networks": ["10.0.0.0/8"], "nameservers": ["10.0.0.1:54", "2001:db8::53"]}},
            {},
            ["54/TCP", "54/UDP"],
        ),
        ({}, {"networkPolicy": {"extraEgress": [{"ports": [{"port": 3128, "protocol": "TCP"}]}]}}, ["3128/TCP"]),
    ],
    ids=str,
)
def test_each_value_opens_only_what_it_needs(config, values, more):
    assert ports(rendered(DIRECT | values | {"config": NO_HANDSHAKE | config})["egress"]) == LEAST | set(more)


def test_openshifts_dns_has_a_port_of_its_own():
    assert "5353/UDP" in ports(rendered({}, "NetworkPolicy", "--api-versions=config.openshift.io/v1")["egress"])


def test_a_fleet_reaches_its_clusters_and_no_kubelet_and_so_does_its_uninstall_job():
    policy = rendered(DIRECT | FLEET)
    assert ports(policy["egress"]) == LEAST | API_SERVER
    (names,) = policy["podSelector"]["matchExpressions"]
    for kind in ("Deployment", "Job"):
        labels = rendered(FLEET, kind)["template"]["metadata"]["labels"]
        assert policy["podSelector"]["matchLabels"].items() <= labels.items()
        assert labels[names["key"]] in names["values"]
