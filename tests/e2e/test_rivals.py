"""One host gets one name, whoever else decides."""

import threading
from collections import Counter

from lab.api import CSRS, in_parallel, verdict_of
from lab.objects import Objects
from lab.proxy import LoseAnswer

make = Objects()
HOSTS = 40


def names_per_host(api):
    return Counter(csr["metadata"]["name"].partition(".")[0] for csr in api.items(CSRS) if verdict_of(csr))


def wait_until_both_passes_are_seen(api, daemon):
    """A pass gives a join a new revision. If the watch froze before it showed that, no approval could land."""
    daemon.wait_until(lambda: all("annotations" in csr["metadata"] for csr in api.items(CSRS)), "answering both")
    api.add(make.serving("seen-after-the-passes", "seen-after-the-passes"))
    daemon.reaches("csr_approver_pending_csrs", 3)


def test_two_daemons_without_a_lease(api, start):
    daemons = [start(), start()]
    requests = [make.bootstrap(name, name=name) for n in range(HOSTS) for name in (f"t{n}", f"t{n}.corp.example")]
    machines = [make.machine(f"m{n}", f"t{n}.corp.example") for n in range(HOSTS)]
    # Half of the hosts come after their requests, and half before.
    api.add(*machines[: HOSTS // 2])
    in_parallel(api.create, requests)
    api.add(*machines[HOSTS // 2 :])
    for daemon in daemons:
        daemon.reaches("csr_approver_pending_csrs", HOSTS, reason="HostTaken")
        daemon.reaches("mapi_current_pending_csr", HOSTS)
    assert list(names_per_host(api).values()) == [1] * HOSTS


def test_a_conflict_with_a_persons_approval_keeps_the_host_taken(api, proxy, start):
    arrived, released = threading.Event(), threading.Event()
    proxy.fault = lambda call: (arrived.set() or released.wait(60)) and None if call.is_verdict else None
    daemon = start(via=proxy)
    api.add(make.machine("m", "t1.corp"), first := make.bootstrap("t1", name="t1"))
    assert arrived.wait(60)
    api.add(second := make.bootstrap("t1.corp", name="t1.corp"))
    daemon.decided(second, "wait", "HostTaken")
    proxy.mangle = lambda call, data: b"" if "certificatesigningrequests" in call.path else data
    api.approve(first)
    released.set()
    daemon.wait_until(lambda: sum(call.is_verdict for call in proxy.calls) >= 3, "trying again")
    assert names_per_host(api) == {"t1": 1}


def test_a_rival_that_a_person_approved_behind_a_lagging_watch(api, proxy, start):
    daemon = start(via=proxy)
    api.add(older := make.bootstrap("t1", name="t1.z"), newer := make.bootstrap("t1.corp", name="t1.corp"))
    wait_until_both_passes_are_seen(api, daemon)
    proxy.mangle = lambda call, data: b"" if "certificatesigningrequests" in call.path else data
    api.approve(older)
    api.add(make.machine("m", "t1.corp"))
    daemon.decided(newer, "wait", "HostTaken")
    assert names_per_host(api) == {"t1": 1}


def test_a_lost_answer_behind_a_lagging_watch(api, proxy, start):
    daemon = start(via=proxy)
    api.add(*(make.bootstrap(name, name=name) for name in ("t1", "t1.corp")))
    wait_until_both_passes_are_seen(api, daemon)
    proxy.mangle = lambda call, data: b"" if "certificatesigningrequests" in call.path else data
    proxy.calls.clear()  # The passes went to the same address as verdicts do.
    proxy.fault = lambda call: LoseAnswer() if call.is_verdict and not names_per_host(api) else None
    api.add(make.machine("m", "t1.corp"))
    daemon.wait_until(lambda: sum(call.is_verdict for call in proxy.calls) >= 3, "trying again")
    assert names_per_host(api) == {"t1": 1}
