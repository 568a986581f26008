"""Valid requests among junk."""

import signal
import threading
import time

from lab.api import CSRS, in_parallel
from lab.bench import fleet, timing
from lab.bench.fleet import make
from lab.bench.results import Results
from lab.plane import ControlPlane

JUNK = 10_000
_FLOOD_SECONDS = 15


def _slowest_valid(plane: ControlPlane, seconds: float) -> float:
    times, deadline = [], time.monotonic() + seconds
    while time.monotonic() < deadline:
        times += timing.one_by_one(plane.api, [fleet.request(len(times))])
        time.sleep(0.2)
    return max(times) * 1000


def _flood(plane: ControlPlane, stop: threading.Event) -> None:
    for _ in range(JUNK // 4):
        if not stop.is_set():
            plane.api.create(make.bootstrap("localhost"))


def measure(results: Results) -> None:
    with fleet.cluster(1000) as plane, timing.ours(plane) as daemon:
        at_rest, started = daemon.memory_mb("VmRSS"), time.monotonic()
        in_parallel(plane.api.create, [make.bootstrap(f"junk-{number}") for number in range(JUNK)])
        daemon.reaches("csr_approver_pending_csrs", JUNK)
        # Long enough to take in the moments when they are all logged, and when their Events fall due.
        results.check("A valid request with 10,000 junk ones waiting, slowest", _slowest_valid(plane, 15), 1000, "ms")

        stop = threading.Event()
        flooders = [threading.Thread(target=_flood, args=(plane, stop)) for _ in range(4)]
        daemon.child.send_signal(signal.SIGSTOP)
        in_parallel(plane.api.create, [make.bootstrap(f"{number}.localhost") for number in range(JUNK // 2)])
        daemon.child.send_signal(signal.SIGCONT)
        # The watch is in order, so this comes back once the backlog has been read. Its denials take far longer.
        (behind_backlog,) = timing.one_by_one(plane.api, [fleet.request(0)])
        results.note("A valid request filed just after 5,000 junk ones at once", f"{behind_backlog:.3g} s")
        for thread in flooders:
            thread.start()
        slowest = _slowest_valid(plane, _FLOOD_SECONDS)
        behind = daemon.metric("csr_approver_pending_csrs", reason="Localhost")
        stop.set()
        for thread in flooders:
            thread.join()
        results.check(f"A valid request in a steady flood, {behind:,.0f} denials behind, slowest", slowest, 1000, "ms")
        results.check("Events for all that junk", len(plane.api.events()), 51 + int(time.monotonic() - started) // 5)

        peak = daemon.memory_mb()
        while page := plane.api.items(f"{CSRS}?limit=1000"):
            in_parallel(plane.api.delete, page)
        time.sleep(25)
        after = daemon.memory_mb("VmRSS")
        results.note(
            "Memory before, at the peak of and after the junk", f"{at_rest:.0f}, {peak:.0f} and {after:.0f} MB"
        )
        results.check("Memory after the junk", after, 100, "MB")
