import threading

import pytest

from lab import objects, pki
from lab.api import in_parallel, path_of
from lab.daemon import Daemon, save_settings
from lab.objects import Objects
from lab.plane import ControlPlane

make = Objects()


def test_verdicts_reach_the_condition_the_log_and_events(api, start):
    daemon = start()
    good, local = make.serving("w1", "w1", "192.0.2.1"), make.bootstrap("localhost")
    good["metadata"] |= {"labels": {"team": "a"}, "annotations": {"note": "keep"}}
    api.add(*make.joined("w1", "192.0.2.1"), good, local)
    line, denial = daemon.decided(good, "approve"), daemon.decided(local, "deny")
    stored = api.get(path_of(good))
    (condition,) = stored["status"]["conditions"]
    assert (condition["type"], condition["reason"], condition["message"]) == (
        "Approved",
        "HostVerified",
        line["message"],
    )
    assert (line["node"], line["kind"]) == ("w1", "serving")
    assert (stored["metadata"]["labels"], stored["metadata"]["annotations"]) == ({"team": "a"}, {"note": "keep"})
    assert api.verdict(local) == ("Denied", "Localhost")
    (event,) = daemon.wait_until(api.events, "an Event")
    assert (event["involvedObject"]["name"], event["reason"]) == (local["metadata"]["name"], "Localhost")
    assert event["message"].endswith(f"node localhost was denied: {denial['message']}. {denial['hint']}")
    assert daemon.stop() == 0


def test_a_wait_is_logged_once_announced_after_ten_seconds_and_ended_by_a_late_machine(api, start):
    daemon, first, second = start(), make.bootstrap("w1"), make.bootstrap("w1")
    ten_seconds_on = make.ago(-10)
    api.add(make.machine("w1", phase="Provisioning"), first, second)
    (event,) = daemon.wait_until(api.events, "an Event")
    assert event["lastTimestamp"] >= ten_seconds_on
    assert "node w1 is waiting: No host is named w1" in event["message"]
    api.patch(make.machine("w1"), {"status": {"addresses": [{"type": "InternalDNS", "address": "w1"}]}})
    daemon.decided(first, "approve")
    daemon.decided(second, "approve")
    assert len(daemon.lines("decision")) == 4
    assert len(api.events()) == 1


def test_a_retry_with_the_same_reason_is_not_logged_and_a_heartbeat_is_not_judged(api, start):
    node, machine = make.joined("w1")
    csr = make.serving("w1", "192.0.2.9")
    api.add(node, machine, csr)
    daemon = start()
    daemon.decided(csr, "wait")
    api.patch(
        node,
        {"status": {"conditions": [{"type": "Ready", "status": "True", "lastHeartbeatTime": make.ago(-9)}]}},
        "/status",
    )
    api.add(make.node("seen-after-the-heartbeat"))
    daemon.reaches("mapi_max_pending_csr", 102)
    assert daemon.metric("csr_approver_evaluations_total") == 1
    api.patch(machine, {"status": {"phase": "Provisioned"}})
    daemon.reaches("csr_approver_evaluations_total", 2)
    assert len(daemon.lines("decision")) == 1


def test_requests_pending_at_start_are_handled_newest_first_and_after_the_caches_sync(plane, start):
    requests = [make.serving("w1", "w1", name=f"csr-{age}", age=age) for age in (7200, 5, 9000, 60)]
    plane.plant([*requests, *make.joined("w1")])
    daemon = start("--workers=1")
    daemon.decided(requests[2], "approve")
    assert [line["csr"] for line in daemon.lines("decision")] == ["csr-5", "csr-60", "csr-7200", "csr-9000"]


def test_no_number_of_waiting_or_broken_requests_blocks_a_good_one(plane, api, start):
    broken = make.bootstrap("x", pem=pki.request_pem(pki.node_subject("x")) * 2)
    plane.plant([broken, *(make.bootstrap(f"junk-{n}") for n in range(1200)), *make.joined("w1")])
    daemon = start()
    api.add(good := make.serving("w1", "w1"))
    daemon.decided(good, "approve")
    daemon.reaches("csr_approver_pending_csrs", 1200, reason="NoHost")
    assert daemon.decided(broken, "deny")["reason"] == "Malformed"


def hold_back_writes(proxy):
    arrived, released = threading.Event(), threading.Event()

    def hold(call):
        if call.is_verdict:
            arrived.set()
            released.wait(60)

    proxy.fault = hold
    return arrived, released


def test_a_request_that_someone_else_approves_meanwhile_is_left_alone(api, proxy, start):
    arrived, released = hold_back_writes(proxy)
    daemon = start(via=proxy)
    api.add(*make.joined("w1"), csr := make.serving("w1", "w1"))
    assert arrived.wait(60)
    api.approve(csr)
    released.set()
    api.add(later := make.serving("w1", "w1"))
    daemon.decided(later, "approve")
    assert [c["reason"] for c in api.get(path_of(csr))["status"]["conditions"]] == ["ByHand"]
    assert '"error"' not in daemon.output()


def test_an_approval_does_not_land_on_a_new_request_of_the_same_name(api, proxy, start):
    arrived, released = hold_back_writes(proxy)
    daemon = start(via=proxy)
    api.add(*make.joined("w1"), csr := make.serving("w1", "w1", name="csr-same"))
    assert arrived.wait(60)
    api.delete(csr)
    api.add(make.serving("w1", "w1", "192.0.2.66", name="csr-same"))
    released.set()
    daemon.decided(csr, "wait", "UnknownAddress")
    daemon.reaches("csr_approver_source_call_seconds_count", 3, source="csrs")
    assert api.verdict(csr) is None
    assert not daemon.lines("decision", verdict="approve")


def test_a_request_that_is_relabelled_meanwhile_is_approved_with_its_new_label(api, proxy, start):
    arrived, released = hold_back_writes(proxy)
    daemon = start(via=proxy)
    api.add(*make.joined("w1"), csr := make.serving("w1", "w1"))
    assert arrived.wait(60)
    api.patch(csr, {"metadata": {"labels": {"late": "yes"}}})
    released.set()
    daemon.decided(csr, "approve")
    assert api.get(path_of(csr))["metadata"]["labels"] == {"late": "yes"}


def test_of_two_names_racing_for_one_host_only_one_gets_it_even_after_a_restart(api, start):
    daemon = start()
    api.add(make.machine("m", "w1.corp", "192.0.2.1"))
    racers = [make.bootstrap(name) for name in ("w1.corp", "w1", "192.0.2.1")]
    in_parallel(api.create, racers)
    daemon.reaches("csr_approver_pending_csrs", 2, reason="HostTaken")
    daemon.logged("decision", verdict="approve")
    daemon.stop()
    start().reaches("csr_approver_pending_csrs", 2, reason="HostTaken")
    assert sum(api.verdict(csr) is not None for csr in racers) == 1


def test_a_wait_is_denied_when_it_grows_old(api, start):
    daemon = start(settings={"policy": {"denyAfter": "3s"}, "hosts": [{"name": "w2"}]})
    api.add(csr := make.bootstrap("w1"))
    daemon.decided(csr, "deny")
    assert api.verdict(csr) == ("Denied", "NoHost")


@pytest.mark.parametrize("log_format", ["json", "text"])
def test_hostile_names_stay_text(api, start, log_format):
    name = "-x $(id) ?a=b#c\x1b[2J\n\u202e"
    daemon = start("--log-format", log_format)
    api.add(csr := make.bootstrap("w1", pem=pki.request_pem(pki.node_subject('a"\n\x1b[31m')), name=name))
    assert daemon.wait_until(lambda: api.verdict(csr), "the denial") == ("Denied", "BadSubject")
    (event,) = daemon.wait_until(api.events, "an Event")
    assert event["message"].isprintable()
    assert all(line.isprintable() and line.startswith(("{", "time=")) for line in daemon.output().splitlines())
    assert daemon.series("csr_approver_node_stuck_seconds", node="(invalid)")


def test_a_dry_run_decides_and_writes_nothing(plane, api, start):
    daemon = start("--dry-run", "--leader-elect")
    api.add(*make.joined("w1"), good := make.serving("w1", "w1"), local := make.bootstrap("localhost"))
    assert daemon.decided(good, "approve")["dry_run"]
    daemon.decided(local, "deny")
    assert daemon.metric("csr_approver_decisions_total", verdict="approve") == 1
    assert daemon.stop() == 0
    assert {request["verb"] for request in plane.requests_by("approver")} == {"get", "list", "watch"}


def test_once_settles_what_is_pending_and_exits_as_audit_does(api, live):
    good, waiting, other = make.bootstrap("w1"), make.bootstrap("w2"), make.bootstrap("localhost")
    api.add(make.machine("m", "w1"), good, waiting, other)
    result = live("run", "--once", "--node", "w*", user="approver")
    assert result.status == 1
    assert "Summary: 1 approve, 1 wait, 0 deny, 0 ignore" in result.out
    assert [api.verdict(csr) for csr in (good, waiting, other)] == [("Approved", "HostVerified"), None, None]
    assert live("run", "--once", "--node", "w1", user="approver")[:2] == (0, "No request is pending.\n")


def test_once_fails_clearly_without_rights(live):
    result = live("run", "--once", user="nobody")
    assert result.status == 2
    assert "Error: Cannot read CertificateSigningRequests" in result.err


def test_a_host_list_is_reloaded_and_a_broken_edit_keeps_the_last_good_one(api, start, tmp_path):
    hosts = tmp_path / "hosts.yaml"
    hosts.write_text("- name: w1\n")
    daemon = start(settings={"hostsFile": "hosts.yaml"})
    hosts.write_text("- nam: w2\n")
    assert "nearest known key is name" in daemon.logged("source not reloaded")["error"]
    api.add(first := make.bootstrap("w1"), second := make.bootstrap("w2"))
    daemon.decided(first, "approve")
    daemon.decided(second, "wait")
    assert daemon.metric("csr_approver_source_up", source="static") == 0
    hosts.write_text("- name: w2\n")
    daemon.decided(second, "approve")
    assert daemon.metric("csr_approver_source_up", source="static") == 1


@pytest.mark.parametrize("version", ["", "/v1beta1", "/v1beta2"])
def test_cluster_api_machines_count_only_in_scope(api, start, version):
    api.add(make.machine("a", "ours", cluster="prod", namespace="other"))
    api.add(make.machine("b", "other-cluster", cluster="test", namespace="other"))
    api.add(make.machine("c", "other-namespace", cluster="prod"), make.machine("d", "other-api"))
    names = ("ours", "other-cluster", "other-namespace", "other-api")
    api.add(*(requests := [make.bootstrap(name) for name in names]))
    entry = {"api": f"cluster.x-k8s.io{version}", "namespace": "other", "clusterName": "prod"}
    daemon = start(settings={"machines": [entry]})
    daemon.decided(requests[0], "approve")
    assert daemon.reaches("csr_approver_pending_csrs", 3, reason="NoHost")


def test_a_workload_cluster_with_a_late_crd_a_management_cluster_and_a_restart(plane, stack, tmp_path):
    workload = stack.enter_context(ControlPlane(crds=()))
    apis = [
        {"api": "machine.openshift.io"},
        {"api": "cluster.x-k8s.io", "kubeconfig": str(plane.kubeconfig("approver"))},
    ]
    flags = ("--kubeconfig", workload.kubeconfig("approver"), "--config", save_settings(tmp_path, {"machines": apis}))
    daemon = stack.enter_context(Daemon(tmp_path / "log", *flags)).ready()

    plane.api.add(make.machine("a", "managed", cluster="prod"))
    workload.api.add(managed := make.bootstrap("managed"), make.node("late"), late := make.serving("late", "late"))
    daemon.decided(managed, "approve")
    daemon.decided(late, "wait", "NoHost")

    workload.api.install(objects.MACHINE_CRDS[0])
    workload.api.add(make.machine("b", "late"), *make.joined("w1"))
    daemon.wait_until(lambda: workload.api.verdict(late), "the CRD being picked up", timeout=30)

    workload.stop_api_server()
    daemon.wait_until(lambda: daemon.probe("/readyz") == 503, "becoming unready")
    assert daemon.probe("/healthz") == 200
    workload.start_api_server()
    workload.api.add(after := make.serving("w1", "w1"))
    daemon.decided(after, "approve")
    assert not daemon.lines("decision", verdict="deny")


def test_requests_per_approval_and_no_lists_in_steady_state(plane, api, start):
    api.add(*make.joined("w1"), make.machine("m", "w2"))
    daemon = start()
    daemon.wait_until(lambda: sum(r["verb"] == "watch" for r in plane.requests_by("approver")) == 12, "all watches")
    plane.forget_requests()
    api.add(serving := make.serving("w1", "w1"))
    daemon.decided(serving, "approve")
    api.add(bootstrap := make.bootstrap("w2"))
    daemon.decided(bootstrap, "approve")
    calls = [(r["verb"], r["objectRef"]) for r in plane.requests_by("approver") if r["verb"] != "watch"]
    assert sorted((verb, target["name"]) for verb, target in calls) == sorted(
        [
            ("update", serving["metadata"]["name"]),
            ("get", "w2"),
            ("list", "m"),
            ("update", bootstrap["metadata"]["name"]),
        ]
    )


def test_every_call_but_a_watch_tells_the_server_how_long_we_wait(api, proxy, start, live):
    api.add(make.machine("m", "w1"), join := make.bootstrap("w1"))
    start("--leader-elect", "--leader-elect-resource-namespace=other", via=proxy).decided(join, "approve")
    live("doctor", via=proxy, user="admin")
    assert {call.method for call in proxy.calls} == {"GET", "POST", "PUT"}
    assert [call.path for call in proxy.calls if call.path.count("timeout=") != int(not call.is_watch)] == []
