"""`init` keeps the handshake, and lets it cover what no group can foresee."""

import pytest
import yaml

from tests.shapes import Network, node, request_of
from tests.world import make


def with_public_ip(number):
    return node(f"worker-{number}", f"10.0.0.{number}", f"ExternalIP=8.{number}.0.1", f"worker-{number}")


WORKERS = [with_public_ip(number) for number in (1, 2, 3)]
PRIVATE = [f"10.0.0.{number}" for number in range(1, 10)]


@pytest.fixture
def init(cli, save):
    def init(network, *objects):
        result = cli("init", "-o", "settings", "-f", save(network.snapshot(*objects), "snapshot.json"))
        return result, yaml.safe_load(result.out)

    return init


@pytest.mark.parametrize(
    ("answering", "expected"), [(PRIVATE, ["public"]), (PRIVATE + [f"8.{n}.0.1" for n in range(10)], None)]
)
def test_public_ips_get_no_group_each_and_the_next_node_needs_no_person(init, answering, expected):
    result, settings = init(network := Network(answering), *WORKERS)
    assert result.status == 0
    assert settings["policy"].get("unreachableNetworks") == expected
    assert [group["name"] for group in settings["nodeGroups"]] == ["worker"]
    assert "limit nothing" in " ".join(result.out.replace("#", "").split())
    assert network.decide(request_of(later := with_public_ip(9)), later, WORKERS, **settings).verdict == "approve"


def test_where_no_kubelet_answers_each_keeps_its_group_and_the_setting_is_a_comment(init):
    result, settings = init(Network(()), *WORKERS)
    assert result.status == 0
    assert len(settings["nodeGroups"]) == 4
    assert "unreachableNetworks" in result.out
    assert "unreachableNetworks" not in settings["policy"]


def test_one_node_alone_does_not_get_public_ips_for_all(init):
    others = [node(f"worker-{n}", f"10.0.0.{n}") for n in (2, 3)]
    assert "unreachableNetworks" not in init(Network(PRIVATE), WORKERS[0], *others)[1]["policy"]


@pytest.mark.parametrize(("resolves", "status"), [(True, 0), (False, 1)])
def test_a_clouds_names_get_their_domain_or_init_says_that_this_is_not_enough(init, resolves, status):
    nodes = [node(f"worker-{n}", f"10.0.0.{n}", f"ExternalDNS=id{n}.vm.cloud.example") for n in (1, 2)]
    dns = {f"id{n}.vm.cloud.example": [f"10.0.0.{n}"] * resolves for n in (1, 2)}
    result, settings = init(Network(PRIVATE, dns), *nodes)
    assert settings["policy"]["domains"] == ["vm.cloud.example"]
    assert result.status == status
    assert ("not enough for worker-1, worker-2" in result.err) is not resolves
    assert ("has no address in DNS" in result.err) is not resolves


def test_where_inventories_cover_every_node_the_handshake_is_left_off(init):
    cluster = [obj for n in (1, 2) for obj in make.joined(f"w{n}", f"10.0.0.{n}")]
    for machine in cluster[1::2]:
        machine["apiVersion"], machine["metadata"]["namespace"] = "cluster.k8s.io/v1alpha1", "kube-system"
    assert "policy" not in init(Network(()), *cluster)[1]
