"""One daemon for 100 Clusters of 20 nodes. They point at two real API servers, and each has its own connections."""

import threading
import time
from contextlib import ExitStack

from lab import clusters, objects
from lab.api import in_parallel
from lab.bench import big_cluster, timing
from lab.bench.big_cluster import ip_of, make, name_of
from lab.bench.results import Results, spread
from lab.plane import ControlPlane
from lab.relay import Relay

CLUSTERS, NODES, DEAD, JUNK = 100, 20, 20, 5000
_IDLE_SECONDS = 60


def _add_cluster(management: ControlPlane, name: str, workload: ControlPlane, server: str = "") -> None:
    machines = (
        make.machine(f"{name}-{n}", name_of(n), ip_of(n), link=name_of(n), cluster=name, namespace="other")
        for n in range(NODES)
    )
    management.plant(machines)
    management.api.add(clusters.secret("other", name, workload, server=server), clusters.cluster("other", name))


def measure(results: Results) -> None:
    with ExitStack() as stack:
        management = stack.enter_context(ControlPlane((*objects.MACHINE_CRDS, clusters.CRD)))
        crowd, flooded = (stack.enter_context(ControlPlane(crds=())) for _ in range(2))
        relay = stack.enter_context(Relay(crowd.port))
        management.api.add(objects.binding("fleet", "cluster-admin", "User", "approver"))
        for workload in (management, crowd, flooded):
            workload.plant(obj for obj in big_cluster.hosts(NODES) if obj["kind"] == "Node")
        # Those that are timed or flooded have a server to themselves, or 98 reconcilers would race for each request.
        _add_cluster(management, "timed", management)
        _add_cluster(management, "flooded", flooded)
        for number in range(CLUSTERS - 2):
            _add_cluster(management, f"c{number}", crowd, f"https://127.0.0.1:{relay.port}" if number < DEAD else "")

        daemon = stack.enter_context(timing.ours(management, "--fleet", settings={"hostsConfigMap": "other/hosts"}))
        daemon.reaches("csr_approver_cluster_up", CLUSTERS)
        timing.wait_until_idle(daemon)
        before = daemon.cpu_seconds()
        time.sleep(_IDLE_SECONDS)
        results.check(
            "100 clusters idle, share of a core", (daemon.cpu_seconds() - before) / _IDLE_SECONDS * 100, 10, "%"
        )
        results.check("Their peak memory", daemon.memory_mb(), 250, "MB")

        relay.is_cut = True
        relay.drop_connections()
        daemon.reaches("csr_approver_cluster_up", CLUSTERS - DEAD)
        junk = [make.bootstrap("localhost" if number % 2 else f"junk-{number}") for number in range(JUNK)]
        flood = threading.Thread(target=in_parallel, args=(flooded.api.create, junk, 4))
        flood.start()
        times = []
        while flood.is_alive():
            times += timing.one_by_one(management.api, [big_cluster.request(len(times) % NODES)])
            time.sleep(0.2)
        results.note("A request in a healthy cluster, with 20 dead and one flooded", spread(times))
        results.check("The same, slowest", max(times), 1, "s")
        results.note("Peak memory by then", f"{daemon.memory_mb():.0f} MB")
