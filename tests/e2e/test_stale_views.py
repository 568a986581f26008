"""Nothing is settled on a view that only looks current."""

import signal
import time

import pytest

from lab.daemon import Daemon
from lab.objects import Objects
from lab.plane import ControlPlane
from lab.proxy import Refuse

make = Objects()


def test_an_api_server_that_has_lost_etcd(plane, api, start, stack):
    server, relay = stack.enter_context(plane.second_api_server())
    api.add(doomed := make.machine("doomed", "doomed"), *make.joined("w1"))
    machines = [{"api": "machine.openshift.io", "kubeconfig": str(plane.kubeconfig("approver", server))}]
    daemon = start(settings={"machines": machines, "policy": {"denyAfter": "5s"}})
    daemon.reaches("csr_approver_source_up", 1, source="machine.openshift.io")
    relay.is_cut = True
    api.delete(doomed)
    api.add(make.machine("new", "new"), *(requests := [make.bootstrap("doomed"), make.bootstrap("new")]))
    api.add(renewal := make.renewal("w1"))
    daemon.decided(renewal, "approve")
    daemon.reaches("csr_approver_source_up", 0, source="machine.openshift.io")
    assert daemon.metric("csr_approver_source_age_seconds", source="machine.openshift.io") > 5
    assert [api.verdict(csr) for csr in requests] == [None, None]


def test_etcd_restored_from_a_backup(stack, tmp_path):
    plane = stack.enter_context(ControlPlane())
    plane.back_up_etcd()
    plane.api.add(*(obj for n in range(100) for obj in make.joined(f"lost-{n}")))
    flags = ("--kubeconfig", plane.kubeconfig("approver"))
    daemon = stack.enter_context(Daemon(tmp_path / "log", *flags)).ready()
    daemon.reaches("mapi_max_pending_csr", 200)
    time.sleep(2.5)
    # Frozen, it sees no refused connection, as behind a balancer: only that its watches have ended.
    daemon.child.send_signal(signal.SIGSTOP)
    plane.restore_etcd()
    daemon.child.send_signal(signal.SIGCONT)
    daemon.reaches("mapi_max_pending_csr", 100)
    plane.api.add(gone := make.renewal("lost-0"), make.machine("m", "w1"), new := make.bootstrap("w1"))
    daemon.decided(new, "approve")
    daemon.decided(gone, "wait", "NodeNotFound")


def test_a_new_leader_sees_what_the_last_one_approved(api, proxy, start):
    elect = ("--leader-elect", "--leader-elect-resource-namespace=other")
    leader = start(*elect)
    leader.logged("became the leader")
    standby = start(*elect, via=proxy)
    api.add(make.machine("m", "t2.corp"))
    proxy.mangle = lambda call, data: b"" if b'"csr-unseen"' in data else data
    api.add(unseen := make.bootstrap("t2", name="csr-unseen"))
    leader.decided(unseen, "approve")
    api.add(rival := make.bootstrap("t2.corp"))
    leader.decided(rival, "wait", "HostTaken")
    leader.stop()
    standby.decided(rival, "wait", "HostTaken")


@pytest.mark.parametrize("change", ["deleted", "failed"])
def test_a_machine_is_read_again_before_its_host_is_admitted(api, proxy, start, change):
    api.add(machine := make.machine("m", "w1"))
    daemon = start(via=proxy)
    proxy.mangle = lambda call, data: b"" if "/machines" in call.path else data
    api.delete(machine) if change == "deleted" else api.patch(machine, {"status": {"phase": "Failed"}})
    api.add(csr := make.bootstrap("w1"))
    daemon.decided(csr, "wait")
    assert api.verdict(csr) is None


def test_a_wait_is_not_denied_while_the_machines_cannot_be_shown_current(api, proxy, start):
    api.add(make.machine("other", "other"))
    daemon = start(via=proxy, settings={"policy": {"denyAfter": "2s"}})
    proxy.mangle = lambda call, data: b"" if "/machines" in call.path else data
    proxy.fault = lambda call: Refuse(504) if "/machines" in call.path and not call.is_watch else None
    api.add(make.machine("m", "w1"), csr := make.bootstrap("w1"))
    daemon.decided(csr, "wait", "SourceUnavailable")
    assert api.verdict(csr) is None
    proxy.fault, proxy.mangle = lambda _: None, lambda _, data: data
    daemon.decided(csr, "approve")


def test_the_freshness_check_asks_for_one_key_and_not_for_every_namespace(start, proxy):
    daemon = start(via=proxy, settings={"machines": [{"api": "cluster.x-k8s.io"}]})
    daemon.wait_until(lambda: any("/machines" in call.path and call.is_watch for call in proxy.calls), "watching")

    def checks():
        proxy.drop_watches()
        return [call.path for call in proxy.calls if "/machines" in call.path and "freshness-check" in call.path]

    assert "/namespaces/default/machines?" in daemon.wait_until(checks, "a freshness check")[0]
