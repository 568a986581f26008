import pytest

from approver.model.evidence import Sync
from approver.model.sources import Loading
from tests.world import AWS_SOURCE, MACHINES, NOW, World, instance, make

HOST = make.joined("w1", "192.0.2.1")


def test_every_finding_is_reported_and_the_first_in_the_table_leads():
    csr = make.serving("w1", "192.0.2.9", "kubernetes", "localhost", expirationSeconds=10**9)
    assert list(dict.fromkeys(World(HOST).reasons(csr))) == [
        *("Localhost", "ReservedName", "LifetimeTooLong", "UnknownAddress")
    ]
    decision = World(HOST).decide(csr)
    assert (decision.message, decision.hint) == (decision.findings[0].message, decision.findings[0].hint)


def test_findings_of_one_reason_are_bounded():
    assert len(World(HOST).decide(make.serving("w1", *(f"n{n}" for n in range(50)))).findings) == 20


@pytest.mark.parametrize(
    ("csr", "outcome"),
    [
        (make.bootstrap("w9", age=3599), "wait NoHost"),
        (make.bootstrap("w9", age=3600), "deny NoHost"),
        (make.bootstrap("w9", age=99999, name="node-csr-abc"), "wait NoHost"),
    ],
)
def test_a_wait_becomes_a_denial_after_an_hour(csr, outcome):
    assert World(HOST).outcome(csr) == outcome


def test_a_wait_says_when_to_look_again_and_a_final_verdict_does_not():
    assert World(HOST).decide(make.bootstrap("w9", age=100)).recheck_at == NOW + 3500
    assert World(make.machine("w9", "w9")).decide(make.bootstrap("w9")).recheck_at is None
    assert World(HOST).decide(make.bootstrap("w9", name="node-csr-a")).recheck_at is None


def test_a_forecast_never_ages_into_a_denial():
    assert World(HOST).outcome(make.serving("w1", "w2", age=9999), hypothetical=True) == "wait UnknownAddress"


def test_with_deny_off_every_denial_waits():
    world = World(HOST, policy={"deny": False})
    assert world.outcome(make.bootstrap("localhost")) == "wait Localhost"
    assert world.outcome(make.bootstrap("w9", age=9999)) == "wait NoHost"


@pytest.mark.parametrize("source", [MACHINES, "nodes", "api-service"])
def test_an_outage_neither_approves_nor_denies(source):
    world = World(HOST).fail(source)
    assert world.outcome(make.serving("w1", "192.0.2.1", age=9999)) == "wait SourceUnavailable"
    assert world.decide(make.serving("w1", "192.0.2.1")).message.endswith(": it is down")


def test_an_outage_does_not_delay_what_is_denied_at_once():
    assert World(HOST).fail(MACHINES).outcome(make.bootstrap("localhost")) == "deny Localhost"


def test_unreadable_nodes_are_not_reported_as_absent():
    assert World().fail("nodes").reasons(make.renewal("w1")) == ["SourceUnavailable"]


def test_a_loading_source_is_waited_for():
    world = World(HOST)
    world.index.apply(Loading(MACHINES))
    decision = world.decide(make.serving("w1", "w1"))
    assert (decision.reason, decision.needs) == ("SourceUnavailable", (Sync(MACHINES),))
    assert world.decide(make.bootstrap("localhost")).needs == ()


def test_machines_of_several_clusters_need_a_cluster_name():
    cluster = [make.machine("a", "w1", cluster="prod"), make.machine("b", "w2", cluster="test")]
    api = {"api": "cluster.x-k8s.io"}
    assert World(cluster, machines=[api]).outcome(make.bootstrap("w1")) == "wait SourceUnavailable"
    scoped = World(cluster, machines=[api | {"clusterName": "prod"}])
    assert [scoped.outcome(make.bootstrap(name)) for name in ("w1", "w2")] == ["approve HostVerified", "wait NoHost"]


def test_a_wait_on_a_host_without_provider_id_does_not_ripen_while_a_cloud_is_out():
    world = World(HOST, instances=[instance("i-1", "10.0.0.1")])
    csr = make.serving("w1", "192.0.2.9", age=9999)
    assert world.outcome(csr) == "deny UnknownAddress"
    assert world.fail(AWS_SOURCE).outcome(csr) == "wait UnknownAddress"


class TestRenewal:
    def test_needs_only_its_node(self):
        assert World(make.node("w1")).fail(MACHINES).outcome(make.renewal("w1")) == "approve NodeRenewed"
        assert World(make.machine("w1", "w1")).outcome(make.renewal("w1")) == "wait NodeNotFound"

    def test_does_not_depend_on_a_cloud(self):
        world = World(instances=[instance("i-1", "10.0.0.1")]).fail(AWS_SOURCE)
        assert world.outcome(make.renewal("w1", age=9999)) == "deny NodeNotFound"

    def test_survives_faults_of_the_inventory(self):
        twins = [make.machine(name, "w1", phase="Deleting") for name in "ab"]
        world = World(make.node("w1"), twins, policy={"requireMachine": True})
        assert world.outcome(make.renewal("w1")) == "approve NodeRenewed"

    def test_can_be_made_to_need_a_machine(self):
        policy = {"requireMachine": True}
        assert (
            World(make.node("w1"), hosts=[{"name": "w1"}], policy=policy).outcome(make.renewal("w1")) == "wait NoHost"
        )
        assert World(HOST, policy=policy).fail(MACHINES).outcome(make.renewal("w1")) == "wait SourceUnavailable"
