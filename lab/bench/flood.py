"""Valid requests among junk."""

import signal
import threading
import time
from collections.abc import Iterator

from lab import pki
from lab.api import in_parallel
from lab.bench import big_cluster, timing
from lab.bench.big_cluster import make
from lab.bench.results import Results
from lab.objects import Json
from lab.plane import ControlPlane

JUNK = 10_000
_FLOOD_SECONDS = 15


def _slowest_valid(plane: ControlPlane, seconds: float) -> float:
    times, deadline = [], time.monotonic() + seconds
    while time.monotonic() < deadline:
        times += timing.one_by_one(plane.api, [big_cluster.request(len(times))])
        time.sleep(0.2)
    return max(times) * 1000


def _flood(plane: ControlPlane, stop: threading.Event) -> None:
    for _ in range(JUNK // 4):
        if not stop.is_set():
            plane.api.create(make.bootstrap("localhost"))


def measure(results: Results) -> None:
    with big_cluster.cluster(1000) as plane, timing.ours(plane) as daemon:
        at_rest, started = daemon.memory_mb("VmRSS"), time.monotonic()
        in_parallel(plane.api.create, [make.bootstrap(f"junk-{number}") for number in range(JUNK)])
        filed = time.monotonic()
        daemon.metrics()
        results.note("A scrape while 10,000 new junk requests are judged", f"{time.monotonic() - filed:.3g} s")
        daemon.reaches("csr_approver_pending_csrs", JUNK)
        # Long enough to take in the moments when they are all logged, and when their Events fall due.
        results.check("A valid request with 10,000 junk ones waiting, slowest", _slowest_valid(plane, 15), 1000, "ms")

        stop = threading.Event()
        flooders = [threading.Thread(target=_flood, args=(plane, stop)) for _ in range(4)]
        daemon.child.send_signal(signal.SIGSTOP)
        in_parallel(plane.api.create, [make.bootstrap(f"{number}.localhost") for number in range(JUNK // 2)])
        daemon.child.send_signal(signal.SIGCONT)
        # The watch is in order, so this comes back once the backlog has been read. Its denials take far longer.
        (behind_backlog,) = timing.one_by_one(plane.api, [big_cluster.request(0)])
        results.note("A valid request filed just after 5,000 junk ones at once", f"{behind_backlog:.3g} s")
        verdicts = [line["verdict"] for line in daemon.lines("decision")]
        approved_at = len(verdicts) - verdicts[::-1].index("approve")
        results.check("Of those, denied before it", 100 * verdicts[:approved_at].count("deny") / (JUNK // 2), 25, "%")
        for thread in flooders:
            thread.start()
        slowest = _slowest_valid(plane, _FLOOD_SECONDS)
        behind = daemon.metric("csr_approver_pending_csrs", reason="Localhost")
        stop.set()
        for thread in flooders:
            thread.join()
        results.check(f"A valid request in a steady flood, {behind:,.0f} denials behind, slowest", slowest, 1000, "ms")
        results.check("Events for all that junk", len(plane.api.events()), 51 + int(time.monotonic() - started) // 5)
        results.note("Memory before the junk, and at its peak", f"{at_rest:.0f} and {daemon.memory_mb():.0f} MB")


def _large_junk() -> Iterator[Json]:
    node = big_cluster.name_of(0)
    for number in range(800):
        yield make.serving(node, *(f"san-{number}-{san}.junk.example" for san in range(1024)))
    for _ in range(120):
        yield make.serving(node, pem=b"x" * 1_000_000 + b"\n" + pki.request_pem(pki.node_subject(node), [node]))


def measure_large(results: Results) -> None:
    """800 requests of 1,024 SANs and 120 of 1 MB. With denials off, all stay pending for the second start."""
    with big_cluster.cluster(1000) as plane:
        for when in ("live", "when starting on that backlog"):
            with timing.ours(plane, settings={"policy": {"deny": False}}) as daemon:
                if when == "live":
                    in_parallel(plane.api.create, _large_junk())
                (seconds,) = timing.one_by_one(plane.api, [big_cluster.request(1)])
                daemon.wait_until(lambda: len(daemon.lines("decision", verdict="wait")) == 920, "judging all", 300)
                results.check(f"Peak memory with large junk, {when}", daemon.memory_mb(), 300, "MB")
                results.note(f"A valid request behind it, {when}", f"{seconds:.3g} s")
