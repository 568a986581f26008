"""One daemon for 100 Clusters of 20 nodes. They point at two real API servers, and each has its own connections."""

import threading
import time
from collections.abc import Callable
from contextlib import ExitStack
from statistics import median

from lab import clusters, objects, rubbish
from lab.api import in_parallel
from lab.bench import big_cluster, timing
from lab.bench.big_cluster import ip_of, make, name_of
from lab.bench.results import Results, spread
from lab.daemon import Daemon
from lab.plane import ControlPlane
from lab.relay import Relay

CLUSTERS, MANY, NODES, DEAD, JUNK = 100, 500, 20, 20, 5000
_IDLE_SECONDS = 60
_ROUND_SECONDS = 12
"""Longer than the pause after which a refused cluster is tried again."""
_SETTINGS = {"hostsConfigMap": "kube-system/csr-approver-hosts"}


def _add_cluster(management: ControlPlane, name: str, workload: ControlPlane, server: str = "") -> None:
    machines = (
        make.machine(f"{name}-{n}", name_of(n), ip_of(n), link=name_of(n), cluster=name, namespace="other")
        for n in range(NODES)
    )
    management.plant(machines)
    management.api.add(clusters.secret("other", name, workload, server=server), clusters.cluster("other", name))


def _planes(stack: ExitStack) -> tuple[ControlPlane, ControlPlane, ControlPlane]:
    """Those that are timed or flooded have a server to themselves, or 98 reconcilers would race for each request."""
    management = stack.enter_context(ControlPlane((*objects.MACHINE_CRDS, clusters.CRD)))
    crowd, flooded = (stack.enter_context(ControlPlane(crds=())) for _ in range(2))
    management.api.add(objects.binding("fleet", "cluster-admin", "User", "approver"))
    for workload in (management, crowd, flooded):
        workload.plant(obj for obj in big_cluster.hosts(NODES) if obj["kind"] == "Node")
    _add_cluster(management, "timed", management, f"https://localhost:{management.port}")
    return management, crowd, flooded


def _idle(results: Results, daemon: Daemon, count: int) -> tuple[float, float]:
    """Return the share of a core in per cent, and the peak memory."""
    daemon.wait_until(lambda: len(daemon.lines("caches synced")) >= count, "reading every cluster", 300)
    time.sleep(10)
    before = daemon.cpu_seconds()
    time.sleep(_IDLE_SECONDS)
    share, memory = (daemon.cpu_seconds() - before) / _IDLE_SECONDS * 100, daemon.memory_mb()
    results.check(f"Of {count} idle clusters, those that are down", count - daemon.metric("csr_approver_cluster_up"), 0)
    return share, memory


def _requests_while(management: ControlPlane, goes_on: Callable[[], bool]) -> list[float]:
    times: list[float] = []
    while goes_on():
        times += timing.one_by_one(management.api, [big_cluster.request(len(times) % NODES)])
        time.sleep(0.2)
    return times


def measure(results: Results) -> None:
    with ExitStack() as stack:
        management, crowd, flooded = _planes(stack)
        relay = stack.enter_context(Relay(crowd.port))
        _add_cluster(management, "flooded", flooded)
        for number in range(CLUSTERS - 2):
            _add_cluster(management, f"c{number}", crowd, f"https://127.0.0.1:{relay.port}" if number < DEAD else "")
        daemon = stack.enter_context(timing.ours(management, "--fleet", settings=_SETTINGS, idle=False))
        share, memory = _idle(results, daemon, CLUSTERS)
        results.check("100 clusters idle, share of a core", share, 10, "%")
        results.check("Their peak memory", memory, 250, "MB")

        relay.is_cut = True
        relay.drop_connections()
        daemon.reaches("csr_approver_cluster_up", CLUSTERS - DEAD)
        junk = [make.bootstrap("localhost" if number % 2 else f"junk-{number}") for number in range(JUNK)]
        flood = threading.Thread(target=in_parallel, args=(flooded.api.create, junk, 4))
        flood.start()
        times = _requests_while(management, flood.is_alive)
        results.note("A request in a healthy cluster, with 20 dead and one flooded", spread(times))
        results.check("The same, slowest", max(times), 1, "s")
        results.note("Peak memory by then", f"{daemon.memory_mb():.0f} MB")


def measure_many(results: Results) -> None:
    with ExitStack() as stack:
        management, crowd, _ = _planes(stack)
        for number in range(MANY - 1):
            _add_cluster(management, f"c{number}", crowd)
        daemon = stack.enter_context(timing.ours(management, "--fleet", settings=_SETTINGS, idle=False))
        share, memory = _idle(results, daemon, MANY)
        results.note("500 clusters idle, share of a core and peak memory", f"{share:.0f}% and {memory:.0f} MB")


def measure_worst(results: Results, rounds: int) -> None:
    """Runs in the sandbox, for the resolver that never answers. The bad clusters are paused in every other turn."""
    with ExitStack() as stack:
        stack.enter_context(rubbish.silent_resolver())
        management, crowd, flooded = _planes(stack)
        flooded.plant(make.bootstrap(f"junk-{number}", age=600) for number in range(JUNK + 10))
        addresses = stack.enter_context(rubbish.in_own_process(crowd)) | {"silent": f"https://{rubbish.SILENT_NAME}"}
        for name, address in addresses.items():
            _add_cluster(management, name, crowd, address)
        _add_cluster(management, "flooded", flooded)
        bad = [*addresses, "flooded"]
        for number in range(CLUSTERS - len(bad) - 1):
            _add_cluster(management, f"c{number}", crowd)
        daemon = stack.enter_context(timing.ours(management, "--fleet", settings=_SETTINGS, idle=False))
        daemon.wait_until(lambda: daemon.metric("csr_approver_cluster_up") >= CLUSTERS - len(bad), "the good ones")

        def turn(*, paused: bool) -> list[float]:
            for name in bad:
                management.api.patch(clusters.cluster("other", name), {"spec": {"paused": paused}})
            deadline = time.monotonic() + _ROUND_SECONDS
            return _requests_while(management, lambda: time.monotonic() < deadline)

        turns = [(turn(paused=True), turn(paused=False)) for _ in range(rounds)]
        for title, pick, limit in (("median", median, 10), ("slowest", max, None)):
            well, worst = ([pick(times[side]) for times in turns] for side in (0, 1))
            results.note(
                f"A healthy cluster's {title} request, alone and among the worst", f"{spread(well)} and {spread(worst)}"
            )
            results.compare("The second against the first", worst, well, limit)
        results.check("Peak memory with the worst clusters among 100", daemon.memory_mb(), 350, "MB")
