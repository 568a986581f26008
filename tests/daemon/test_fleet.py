"""A running fleet, in virtual time."""

import asyncio
import gc
from base64 import b64encode

import pytest

from approver.daemon.fleet import leftovers, member
from approver.daemon.fleet.clusters import Fleet
from approver.daemon.membership import Scope, fleet_settings
from approver.kube.guard import Guard, Mode
from approver.model.inventory import Node
from approver.model.request import Request
from lab import cluster_api as capi
from lab import clusters, objects
from tests.replicas import ELECTION, Replica, until
from tests.virtual import in_virtual_time
from tests.virtual_api import Link, Server
from tests.world import make


@pytest.fixture
def links(monkeypatch):
    """By the text of a kubeconfig, the way to the cluster that it stands for."""
    links = {}
    for module in (member, leftovers):
        monkeypatch.setattr(module, "workload_client", lambda kubeconfig, _name: links[kubeconfig].client())
    return links


def secret(name, kubeconfig):
    data = {"value": b64encode(kubeconfig.encode()).decode()}
    return objects.plain("v1", "Secret", f"{name}-kubeconfig", "other", data=data)


def build(settings, client, process):
    return Fleet(fleet_settings(settings), Scope(), client, process)


async def fleet_of(links, *names, settings=None, **options):
    management = Server(crds=(*objects.MACHINE_CRDS, clusters.CRD, *capi.CRDS))
    for name in names:
        links[name] = Link(Server(make.node("w1"), crds=()))
        management.add(clusters.cluster("other", name), secret(name, name))
        management.add(make.machine(f"{name}-1", "w1", link="w1", cluster=name, namespace="other"))

    return management, await Replica(management, settings, build=build, **options).ready()


@in_virtual_time
async def test_slow_writes_in_one_cluster_hold_up_no_other(links):
    _, fleet = await fleet_of(links, "slow", "quick")
    links["slow"].on_write = lambda _: (10, None)
    links["slow"].server.add([make.serving("w1", "w1") for _ in range(50)])
    await until(lambda: links["slow"].writes)
    links["quick"].server.add(csr := make.serving("w1", "w1"))
    assert (await fleet.decided(csr, "approve", seconds=1))["workload_cluster"] == "other/quick"


@in_virtual_time
async def test_a_machine_that_goes_while_a_join_queues_admits_nobody(links):
    management, fleet = await fleet_of(links, "a")
    management.add(machine := make.machine("new", "w2", cluster="a", namespace="other"))
    links["a"].on_write = lambda _: (7, None)
    links["a"].server.add([make.serving("w1", "w1") for _ in range(8)])
    await until(lambda: len(links["a"].writes) == 8)
    links["a"].server.add(join := make.bootstrap("w2"))
    await asyncio.sleep(2)
    management.delete(machine)
    await fleet.decided(join, "wait", "NoHost")
    assert len(links["a"].writes) == 8


@in_virtual_time
async def test_infrastructure_machines_and_pools_are_read_in_the_management_cluster(links):
    entry = {key: value for key, value in capi.settings("FooMachine").items() if key != "clusterName"}
    management, fleet = await fleet_of(links, "prod", settings={"machines": [entry]})
    management.add(capi.pool("p"), capi.config("p", "aaaaaa", of_pool=True), capi.machine(make, "p-0", pool="p"))
    links["prod"].server.add(join := make.with_token("rack7", "aaaaaa"))
    await fleet.decided(join, "wait", "NoHost")
    management.add(capi.infrastructure("p-0", "rack7"))
    await fleet.decided(join, "approve", "CredentialVerified")


@in_virtual_time
async def test_of_too_many_requests_at_start_the_newest_are_kept_whatever_their_names(links, monkeypatch):
    monkeypatch.setattr("approver.daemon.fleet.clusters.MOST_PENDING", 50)
    management, fleet = await fleet_of(links)
    links["a"] = Link(Server(make.node("w1"), [make.bootstrap("junk", name=f"m{n}") for n in range(60)], crds=()))
    await asyncio.sleep(5)
    links["a"].server.add(newest := [make.serving("w1", "w1", name=name) for name in ("a-first", "z-last")])
    management.add(
        make.machine("m", "w1", cluster="a", namespace="other"), secret("a", "a"), clusters.cluster("other", "a")
    )
    for csr in newest:
        await fleet.decided(csr, "approve")
    assert [line["workload_cluster"] for line in fleet.lines("too many pending requests")] == ["other/a"]


@pytest.mark.parametrize("change", ["paused", "another server"])
@in_virtual_time
async def test_writes_that_are_in_flight_when_a_cluster_is_left_are_logged(links, change):
    management, fleet = await fleet_of(links, "a")
    links["a"].on_write = lambda _: (12, None)
    links["a"].server.add(requests := [make.serving("w1", "w1") for _ in range(100)])
    await until(lambda: links["a"].writes)
    links["new"] = Link(Server(crds=()))
    management.add(clusters.cluster("other", "a", paused=True) if change == "paused" else secret("a", "new"))
    await asyncio.sleep(60)
    approved = {csr["metadata"]["name"] for csr in requests if links["a"].server.verdict(csr)}
    assert {line["csr"] for line in fleet.lines("decision", verdict="approve")} == approved
    assert 0 < len(approved) < len(requests)


@in_virtual_time
async def test_a_paused_clusters_requests_and_nodes_are_freed_without_the_garbage_collector(links, request):
    def kept():
        return {type(one) for one in gc.get_objects() if type(one) in (Request, Node) and one.name == "short-lived"}

    management, fleet = await fleet_of(links, "a")
    junk = make.bootstrap("junk")
    junk["metadata"]["name"] = "short-lived"
    links["a"].server.add(junk, make.node("short-lived"))
    await fleet.decided(junk, "wait")
    request.addfinalizer(gc.enable)
    gc.disable()
    assert kept() == {Request, Node}
    management.add(clusters.cluster("other", "a", paused=True))
    await until(lambda: not kept(), seconds=1)


@in_virtual_time
async def test_a_group_vouches_only_in_its_own_clusters(links):
    group = {"name": "pool", "nodes": ["w*"], "networks": ["192.0.2.0/24"], "clusters": ["other/a*"]}
    _, fleet = await fleet_of(links, "a", "b", settings={"nodeGroups": [group]})
    for name, verdict in (("a", "approve"), ("b", "wait")):
        links[name].server.add(make.node("w2", "192.0.2.2"), csr := make.serving("w2", "192.0.2.2"))
        await fleet.decided(csr, verdict)


@in_virtual_time
async def test_a_cluster_that_is_too_old_for_a_guard_is_named_and_still_served(links):
    management, fleet = await fleet_of(links, "old", fleet_guard=Guard("ours", Mode.DENY))
    assert "need Kubernetes 1.30" in (await fleet.logged("guard not in place", workload_cluster="other/old"))["error"]
    await until(
        lambda: [event for event in management.objects["", "events"].values() if event["reason"] == "GuardMissing"]
    )
    links["old"].server.add(csr := make.serving("w1", "w1"))
    await fleet.decided(csr, "approve")


def delete_cluster(management, name):
    management.delete(secret(name, name))
    management.delete(clusters.cluster("other", name))


def leave_a_guard(link):
    link.server.add(objects.plain("admissionregistration.k8s.io/v1", "ValidatingAdmissionPolicy", "ours"))
    return link.server.objects["admissionregistration.k8s.io", "validatingadmissionpolicies"]


@in_virtual_time
async def test_the_next_leader_removes_the_guard_of_a_cluster_that_went_while_nobody_led(links):
    how = {"fleet_guard": Guard("ours", Mode.DENY), "election": ELECTION}
    management, leader = await fleet_of(links, "a", **how)
    standby = await Replica(management, build=build, **how).ready()
    await asyncio.sleep(5)
    policies = leave_a_guard(links["a"])
    leader.kill()
    delete_cluster(management, "a")
    await standby.logged("cluster dropped")
    assert (standby.leadership.term, len(policies)) == (0, 1)
    await standby.logged("guard removed", workload_cluster="other/a")
    assert not policies


@pytest.mark.parametrize(("change", "why"), [({"paused": True}, "may be moving"), ({}, "kubeconfig cannot be read")])
@in_virtual_time
async def test_a_guard_that_stays_after_a_restart_is_named_with_the_way_to_remove_it(links, change, why):
    management, fleet = await fleet_of(links, fleet_guard=Guard("ours", Mode.DENY))
    management.add(cluster := clusters.cluster("other", "a", **change))
    await asyncio.sleep(5)
    management.delete(cluster)
    line = await fleet.logged("guard may be left behind", workload_cluster="other/a")
    assert (why in line["error"], line["hint"].endswith("validatingadmissionpolicy ours")) == (True, True)


@in_virtual_time
async def test_a_deleted_cluster_that_is_out_of_reach_is_tried_again(links):
    management, fleet = await fleet_of(links, "a", fleet_guard=Guard("ours", Mode.DENY))
    await asyncio.sleep(5)
    policies, links["a"].is_cut = leave_a_guard(links["a"]), True
    delete_cluster(management, "a")
    await fleet.logged("guard may be left behind")
    links["a"].is_cut = False
    await until(lambda: not policies)


@in_virtual_time
async def test_one_clusters_junk_is_limited_in_the_log_but_no_approval_and_no_other_cluster(links):
    _, fleet = await fleet_of(links, "loud", "quiet")
    links["loud"].server.add([make.bootstrap(f"junk-{number}") for number in range(600)])
    await until(lambda: len(fleet.lines("decision", verdict="wait")) >= 200)
    links["loud"].server.add([make.serving("w1", "w1") for _ in range(300)])
    links["quiet"].server.add(other := make.bootstrap("junk"))
    await fleet.decided(other, "wait", seconds=1)
    await until(lambda: len(fleet.lines("decision", verdict="approve")) == 300)
    await asyncio.sleep(5)
    links["loud"].server.add(later := make.bootstrap("later"))
    await fleet.decided(later, "wait")
    dropped = sum(line.get("dropped_before", 0) for line in fleet.lines("decision"))
    assert (dropped >= 395, dropped + len(fleet.lines("decision", verdict="wait"))) == (True, 602)


@pytest.mark.parametrize("is_disabled", [False, True])
@in_virtual_time
async def test_a_fleet_that_answers_no_join_has_no_head_start(links, is_disabled):
    settings, guard = {"nodeClientCert": {"disabled": is_disabled}}, Guard("ours", Mode.HEAD_START)
    _, fleet = await fleet_of(links, "a", settings=settings, fleet_guard=guard)
    await asyncio.sleep(20)
    assert bool(fleet.lines("guard not in place")) is not is_disabled  # This server has no admission policies.
