"""A good request's time beside each thing that could hold the event loop, and without it."""

import signal
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from multiprocessing import get_context
from multiprocessing.queues import Queue
from statistics import mean

from lab import clusters, objects, rubbish
from lab.bench import big_cluster, timing
from lab.bench.big_cluster import make
from lab.bench.results import Results, spread
from lab.daemon import Daemon
from lab.plane import ControlPlane
from lab.servers import endless_tls_server

_TURN_SECONDS = 3
_PORTS, _WAITING = 16, 10_000


def _mean_seconds(plane: ControlPlane) -> float:
    """Take the mean, which one long stall raises. The median would hide it."""
    times, deadline = [], time.monotonic() + _TURN_SECONDS
    while time.monotonic() < deadline:
        times += timing.one_by_one(plane.api, [big_cluster.request(0)])
        time.sleep(0.02)
    return mean(times)


def _compare(
    results: Results,
    rounds: int,
    plane: ControlPlane,
    what: str,
    nuisance: Callable[[], AbstractContextManager[object]],
) -> None:
    def beside() -> float:
        with nuisance():
            return _mean_seconds(plane)

    seconds = timing.in_turns({"beside": beside, "without": lambda: _mean_seconds(plane)}, rounds)
    results.note(f"A request beside {what}, and without", " and ".join(map(spread, seconds.values())))
    results.compare(f"The same for {what}, as a ratio", seconds["beside"], seconds["without"], 2)


def _serve_endlessly(port: "Queue[int]") -> None:
    with endless_tls_server() as number:
        port.put(number)
        signal.pause()


def _handshakes(results: Results, rounds: int) -> None:
    spawning = get_context("spawn")
    ports: Queue[int] = spawning.Queue()
    (server := spawning.Process(target=_serve_endlessly, args=(ports,), daemon=True)).start()
    with ExitStack() as stack:
        stack.callback(server.kill)
        plane, port = stack.enter_context(big_cluster.cluster(1)), ports.get(timeout=60)
        # With no address, the good Node is never dialled.
        plane.api.patch(make.node(big_cluster.name_of(0)), {"status": {"addresses": None}})
        stack.enter_context(timing.ours(plane, "--certificate-interval=1s"))

        @contextmanager
        def endless_ports() -> Iterator[None]:
            nodes = [make.node(f"endless-{number}", "127.0.0.1", port=port) for number in range(_PORTS)]
            plane.api.add(*nodes)
            yield
            for node in nodes:
                plane.api.delete(node)

        _compare(results, rounds, plane, "16 kubelet ports that never stop sending", endless_ports)


def _scrapes(results: Results, rounds: int) -> None:
    with big_cluster.cluster(100) as plane:
        plane.plant(make.bootstrap(f"junk-{number}", age=60) for number in range(_WAITING))
        with timing.ours(plane) as daemon:
            daemon.reaches("csr_approver_pending_csrs", _WAITING)
            _compare(results, rounds, plane, "scrapes of 10,000 waiting requests", lambda: _scraping(daemon))


@contextmanager
def _scraping(daemon: Daemon) -> Iterator[None]:
    stop = threading.Event()

    def scrape() -> None:
        while not stop.is_set():
            daemon.metrics()

    (thread := threading.Thread(target=scrape)).start()
    yield
    stop.set()
    thread.join()


def _unreadable(results: Results, rounds: int) -> None:
    with ControlPlane((*objects.MACHINE_CRDS, clusters.CRD)) as plane, rubbish.in_own_process(plane) as addresses:
        name, ip = big_cluster.name_of(0), big_cluster.ip_of(0)
        plane.api.add(make.node(name, ip), make.machine("m", name, ip, link=name, cluster="good", namespace="other"))
        plane.api.add(objects.binding("fleet", "cluster-admin", "User", "approver"))
        plane.api.add(clusters.secret("other", "good", plane), clusters.cluster("other", "good"))
        plane.api.add(clusters.secret("other", "bad", plane, server=addresses["unreadable"]))

        @contextmanager
        def bad_cluster() -> Iterator[None]:
            plane.api.add(clusters.cluster("other", "bad"))
            yield
            plane.api.delete(clusters.cluster("other", "bad"))

        with timing.ours(plane, "--fleet") as daemon:
            _compare(results, rounds, plane, "a cluster that streams unreadable events", bad_cluster)
            with bad_cluster():
                before = daemon.cpu_seconds()
                time.sleep(10)
                results.check(
                    "That cluster's share of a core, in its first 10 s", (daemon.cpu_seconds() - before) * 10, 20, "%"
                )


def measure(results: Results, rounds: int) -> None:
    for part in (_handshakes, _scrapes, _unreadable):
        part(results, rounds)
