"""In each fault: no wrong verdict, no hot loop, and every valid request approved once it ends."""

import json
import signal
import sys
import time

import pytest

from lab import objects
from lab.api import CSRS, verdict_of
from lab.daemon import Daemon
from lab.objects import Objects
from lab.plane import APPROVER_ROLE
from lab.proxy import LoseAnswer, Refuse

make = Objects()
GONE = json.dumps({"type": "ERROR", "object": {"kind": "Status", "code": 410, "message": "too old"}}).encode() + b"\n"


class Load:
    """Valid requests, one that must wait and one that must be denied, with their hosts."""

    def __init__(self, api):
        self.api = api
        self.expected = {}

    def file(self, tag):
        self.api.add(*make.joined(f"old-{tag}"), make.machine(f"new-{tag}", f"new-{tag}"))
        for csr, verdict in (
            (make.serving(f"old-{tag}", f"old-{tag}"), ("Approved", "HostVerified")),
            (make.bootstrap(f"new-{tag}"), ("Approved", "HostVerified")),
            (make.serving(f"old-{tag}", "192.0.2.66"), None),
            (make.bootstrap("localhost"), ("Denied", "Localhost")),
        ):
            self.api.add(csr)
            self.expected[csr["metadata"]["name"]] = verdict

    def is_settled(self):
        actual = {csr["metadata"]["name"]: verdict_of(csr) for csr in self.api.items(CSRS)}
        assert all(verdict in (None, self.expected[name]) for name, verdict in actual.items())
        return actual == self.expected


@pytest.fixture
def load(api):
    return Load(api)


@pytest.fixture
def daemon(proxy, start, load):
    daemon = start(via=proxy)
    load.file("before")
    daemon.wait_until(load.is_settled, "settling the first requests")
    yield daemon
    assert daemon.probe("/healthz") == 200


def assert_backs_off(proxy, daemon, is_attempt):
    """Wait for four more attempts at one call. The three shortest pauses of a back-off add up to 1.2 s."""
    before = len(proxy.calls)

    def four_attempts():
        by_path = {}
        for call in filter(is_attempt, proxy.calls[before:]):
            by_path.setdefault(call.path, []).append(call.at)
        return next((times for times in by_path.values() if len(times) >= 4), None)

    times = daemon.wait_until(four_attempts, "trying again")
    assert times[3] - times[0] > 1


def lists_requests(call):
    return call.path.startswith(f"{CSRS}?limit=")


def test_a_dropped_watch_resumes_without_a_list(proxy, daemon, load):
    proxy.calls.clear()
    proxy.drop_watches()
    load.file("during")
    daemon.wait_until(load.is_settled, "settling")
    assert not [call for call in proxy.calls if "limit=" in call.path]


def test_a_silently_stalled_watch_is_noticed(proxy, daemon, load):
    proxy.stall_watches()
    load.file("during")
    daemon.wait_until(load.is_settled, "settling")
    assert "stopped answering" in daemon.logged("source unavailable", source="csrs")["error"]


@pytest.mark.parametrize(
    "mangle", [lambda data: data[: len(data) // 2], lambda _: GONE], ids=["cut in an event", "410"]
)
def test_broken_watch_events(proxy, daemon, load, mangle):
    proxy.mangle = lambda _, data: mangle(data)
    proxy.calls.clear()
    load.file("during")
    daemon.wait_until(lambda: load.is_settled() and any(map(lists_requests, proxy.calls)), "listing them instead")
    assert len(proxy.calls) < 100
    proxy.mangle = lambda _, data: data
    load.file("after")
    daemon.wait_until(load.is_settled, "settling")


@pytest.mark.parametrize("status", [410, 500, 503])
def test_every_call_failing(proxy, daemon, load, status):
    proxy.fault = lambda _: Refuse(status)
    proxy.drop_watches()
    load.file("during")
    assert_backs_off(proxy, daemon, lists_requests)
    assert (daemon.probe("/healthz"), daemon.probe("/readyz")) == (200, 503)
    proxy.fault = lambda _: None
    daemon.wait_until(load.is_settled, "settling")


def test_retry_after_is_honoured(proxy, daemon, load):
    attempts = {}

    def throttle(call):
        if call.is_verdict:
            attempts.setdefault(call.path, []).append(time.monotonic())
            return Refuse(429, retry_after=2) if len(attempts[call.path]) == 1 else None
        return None

    proxy.fault = throttle
    load.file("during")
    daemon.wait_until(load.is_settled, "settling")
    assert [second - first >= 2 for first, second in attempts.values()] == [True] * 3


def refusing_once(proxy):
    """Answer the first of each kind of read with 429, and return those that were refused."""
    refused = set()

    def throttle(call):
        kind = call.path.partition("?")[0], call.is_watch
        if call.method != "GET" or kind in refused:
            return None
        refused.add(kind)
        return Refuse(429, retry_after=1)

    proxy.fault = throttle
    return refused


def test_a_throttled_watch_resumes_without_a_list(proxy, daemon, load):
    refused = refusing_once(proxy)
    proxy.calls.clear()
    proxy.drop_watches()
    load.file("during")
    daemon.wait_until(load.is_settled, "settling")
    assert (CSRS, True) in refused
    assert ([call for call in proxy.calls if "limit=" in call.path], daemon.lines("source unavailable")) == ([], [])


def test_a_throttled_command_tries_again(proxy, live):
    refused = refusing_once(proxy)
    result = live("audit", via=proxy)
    assert (result.status, "Warning" in result.err, (CSRS, False) in refused) == (0, False, True)


def test_failing_writes_back_off_and_show_as_stuck(proxy, daemon, load):
    proxy.fault = lambda call: Refuse(500) if call.is_verdict else None
    load.file("during")
    assert_backs_off(proxy, daemon, lambda call: call.is_verdict)
    daemon.reaches("csr_approver_pending_csrs", 3, reason="WriteFailed")
    proxy.fault = lambda _: None
    daemon.wait_until(load.is_settled, "settling")


def test_a_write_whose_answer_is_lost_is_reported_once_and_still_takes_the_host(api, proxy, daemon, load):
    proxy.fault = lambda call: LoseAnswer() if call.is_verdict else None
    load.file("during")
    daemon.wait_until(load.is_settled, "settling")
    daemon.reaches("csr_approver_decisions_total", 4, verdict="approve")
    api.add(make.machine("m", "w1.corp"), first := make.bootstrap("w1.corp"))
    daemon.decided(first, "approve")
    api.add(second := make.bootstrap("w1"))
    daemon.decided(second, "wait", "HostTaken")
    assert len(daemon.lines("decision", verdict="approve")) == 5


def test_permissions_withdrawn_and_restored(api, proxy, daemon, load, stack):
    stack.callback(api.patch, APPROVER_ROLE, {"rules": APPROVER_ROLE["rules"]})
    api.patch(APPROVER_ROLE, {"rules": []})
    daemon.wait_until(lambda: proxy.drop_watches() or daemon.probe("/readyz") == 503, "becoming unready")
    load.file("during")
    assert_backs_off(proxy, daemon, lists_requests)
    daemon.wait_until(lambda: "is forbidden" in daemon.output(), "logging the refusal")
    api.patch(APPROVER_ROLE, {"rules": APPROVER_ROLE["rules"]})
    daemon.wait_until(load.is_settled, "settling")


def test_forbidden_machines_are_unavailable_and_not_empty(api, proxy, start):
    proxy.fault = lambda call: Refuse(403) if "/machines" in call.path else None
    daemon = start(via=proxy, settings={"policy": {"denyAfter": "0s"}})
    api.add(make.machine("m", "w1"), csr := make.bootstrap("w1"))
    daemon.decided(csr, "wait", "SourceUnavailable")
    proxy.fault = lambda _: None
    daemon.decided(csr, "approve")


def test_a_rotated_token(plane, api, proxy, start, load, stack, tmp_path):
    account = objects.plain("v1", "ServiceAccount", "rotating", "other")
    grant = objects.binding("rotating", "approver", "User", "system:serviceaccount:other:rotating")
    api.add(account, grant)
    for obj in (account, grant):
        stack.callback(api.delete, obj)
    token = tmp_path / "token"
    token.write_text(old := plane.account_token("other", "rotating"))
    daemon = start(via=proxy, user={"tokenFile": str(token)})
    api.delete(account)
    api.add(account)
    daemon.wait_until(lambda: time.sleep(1) or proxy.drop_watches() or "HTTP 401" in daemon.output(), "being refused")
    load.file("during")
    token.write_text(plane.account_token("other", "rotating"))
    daemon.wait_until(load.is_settled, "settling")
    assert old not in daemon.output()


def test_sigkill_in_mid_burst(plane, api, proxy, start):
    hosts = [make.machine(f"m{n}", f"w{n}.corp") for n in range(60)]
    plane.plant([*hosts, *(make.bootstrap(name) for n in range(60) for name in (f"w{n}", f"w{n}.corp"))])
    proxy.fault = lambda _: Refuse(500) if sum(call.is_verdict for call in proxy.calls) > 30 else None
    first = start(via=proxy, ready=False)
    first.wait_until(lambda: len(first.lines("decision", verdict="approve")) >= 20, "approving some")
    first.stop(signal.SIGKILL)
    second = start()
    second.reaches("csr_approver_pending_csrs", 60, reason="HostTaken")
    second.reaches("mapi_current_pending_csr", 60)
    assert second.lines("decision", verdict="approve")
    losers = [second.decided(csr, "wait", "HostTaken")["node"] for csr in api.items(CSRS) if not verdict_of(csr)]
    assert sorted(name.partition(".")[0] for name in losers) == sorted(f"w{n}" for n in range(60))
    assert sorted(filter(None, map(verdict_of, api.items(CSRS)))) == [("Approved", "HostVerified")] * 60


def with_bug(sabotage):
    return sys.executable, "-c", f"{sabotage}; from approver.cli.main import main; main()", "run"


def test_a_bug_in_a_watcher_is_logged_as_ours_and_makes_its_source_unavailable(plane, api, stack, tmp_path):
    program = with_bug("from approver.engine.wiring import follow; follow.FeedSink.changed = None")
    flags = ("--kubeconfig", plane.kubeconfig("approver"))
    daemon = stack.enter_context(Daemon(tmp_path / "log", *flags, program=program)).ready()
    api.add(make.node("w1"))
    assert "a bug in csr-approver (TypeError)" in daemon.logged("source unavailable", source="nodes")["error"]
    assert "watch.py" in daemon.logged("a bug in csr-approver")["exception"]
    daemon.logged("source available again", source="nodes")
    api.add(csr := make.renewal("w1"))
    daemon.decided(csr, "approve")


def test_a_bug_in_any_other_task_ends_the_process(plane, api, stack, tmp_path):
    program = with_bug("from approver.deciding import worker; worker.Worker._send = None")
    daemon = stack.enter_context(
        Daemon(tmp_path / "log", "--kubeconfig", plane.kubeconfig("approver"), program=program)
    )
    daemon.ready()
    api.add(make.node("w1"), csr := make.renewal("w1"))
    assert (daemon.child.wait(60), api.verdict(csr)) == (2, None)
    assert "TypeError" in daemon.logged("a task failed")["exception"]
