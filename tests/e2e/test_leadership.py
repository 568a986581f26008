import signal

import pytest

from approver.model.times import parse_time
from lab.objects import Objects
from lab.processes import wait_for
from lab.proxy import Refuse

make = Objects()
LEASE = "/apis/coordination.k8s.io/v1/namespaces/other/leases/csr-approver"
ELECT = ("--leader-elect", "--leader-elect-resource-namespace=other")
QUICK = (
    *ELECT,
    "--leader-elect-lease-duration=6s",
    "--leader-elect-renew-deadline=4s",
    "--leader-elect-retry-period=1s",
)


def approved_by(daemon, api):
    api.add(csr := make.serving("w1", "w1"))
    return daemon.decided(csr, "approve")


@pytest.fixture(autouse=True)
def _host(api):
    api.add(*make.joined("w1"))


def test_sigterm_releases_the_lease_to_a_warm_standby(api, start):
    # So long that only a release can explain the handover.
    leader = start(*ELECT, "--leader-elect-lease-duration=1h")
    leader.logged("became the leader")
    standby = start(*ELECT)
    approved_by(leader, api)
    assert (leader.metric("csr_approver_leader"), standby.metric("csr_approver_leader")) == (1, 0)
    assert (standby.logged("settled")["settled_as"], standby.lines("decision")) == ("HostVerified", [])
    assert leader.stop() == 0
    approved_by(standby, api)
    spec = api.get(LEASE)["spec"]
    assert (spec["holderIdentity"], spec["leaseTransitions"]) == (standby.logged("became the leader")["identity"], 1)


@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGSTOP], ids=["killed", "frozen"])
def test_the_standby_takes_over_once_the_lease_has_run_out(api, proxy, start, how):
    leader = start(*QUICK, via=proxy)
    leader.logged("became the leader")
    standby = start(*QUICK)
    leader.child.send_signal(how)
    last_renewal = api.get(LEASE)["spec"]["renewTime"]
    approved_by(standby, api)
    assert parse_time(api.get(LEASE)["spec"]["acquireTime"]) - parse_time(last_renewal) >= 6
    if how is signal.SIGSTOP:
        leader.child.send_signal(signal.SIGCONT)
        leader.logged("no longer the leader")
        approved_by(standby, api)
        assert not [call for call in proxy.calls if call.is_verdict]


def test_a_leader_that_cannot_renew_stops_writing_and_later_resumes(api, proxy, start):
    leader = start(*QUICK, via=proxy)
    approved_by(leader, api)
    proxy.fault = lambda call: Refuse(500) if "/leases/" in call.path else None
    leader.logged("no longer the leader")
    api.add(csr := make.serving("w1", "w1"))
    leader.reaches("mapi_current_pending_csr", 1)
    attempts = len(proxy.calls)
    leader.wait_until(lambda: sum("/leases/" in call.path for call in proxy.calls[attempts:]) >= 2, "two more tries")
    assert api.verdict(csr) is None
    proxy.fault = lambda _: None
    leader.decided(csr, "approve")


def holder_after_a_whole_lease(api):
    """Wait for a renewal that is later than any candidate needs to take a Lease that it thinks expired."""

    def renewed():
        return parse_time(api.get(LEASE)["spec"]["renewTime"])

    first = renewed()
    wait_for(lambda: renewed() > first + 7, "renewals", step=0.5)
    return api.get(LEASE)["spec"]["holderIdentity"]


def test_client_gos_elector_and_ours_respect_each_other(plane, api, start):
    ours = start(*QUICK)
    identity = ours.logged("became the leader")["identity"]
    flags = ("--leader-elect=true", "--leader-elect-resource-name=csr-approver", *QUICK[1:])
    with plane.signer(*flags) as theirs:
        theirs.wait_until(lambda: "attempting to acquire" in theirs.output().lower(), "standing by")
        assert holder_after_a_whole_lease(api) == identity
        ours.stop()
        theirs.wait_until(lambda: "successfully acquired" in theirs.output().lower(), "taking over")
        again = start(*QUICK)
        assert holder_after_a_whole_lease(api) != identity
        assert not again.lines("became the leader")
    again.logged("became the leader")


def test_a_refused_lease_names_the_rule(proxy, start):
    proxy.fault = lambda call: Refuse(403) if "/leases" in call.path else None
    daemon = start(*ELECT, via=proxy, ready=False)
    error = daemon.logged("leader election failed")["error"]
    assert (
        '"resources": ["leases"], "verbs": ["get", "update"], "resourceNames": ["csr-approver"]} in a Role in other'
        in error
    )
    daemon.logged("caches synced")
    assert daemon.probe("/readyz") == 503
