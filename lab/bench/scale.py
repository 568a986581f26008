"""Cost and memory as the cluster grows."""

from base64 import b64encode
from collections.abc import Iterator
from statistics import median
from uuid import uuid4

from lab import pki
from lab.api import CSRS
from lab.bench import fleet, timing
from lab.bench.fleet import make
from lab.bench.results import Results
from lab.objects import Json
from lab.plane import ControlPlane

FINISHED = 100_000


def _turn(plane: ControlPlane, nodes: int) -> tuple[float, float]:
    """Return processor milliseconds per request, and peak memory."""
    with timing.ours(plane) as daemon:
        before = daemon.cpu_seconds()
        timing.burst(plane.api, daemon, fleet.requests(timing.BURST, nodes))
        figures = (daemon.cpu_seconds() - before) * 1000 / timing.BURST, daemon.memory_mb()
    plane.api.send("DELETE", CSRS)
    return figures


def _finished(nodes: int) -> Iterator[Json]:
    issued = b64encode(pki.issue(pki.authority(), "any", ["any"]).pem.encode()).decode()
    models = [make.settled(fleet.request(number), "Approved", age=600) for number in range(nodes)]
    for number in range(FINISHED):
        model = models[number % nodes]
        metadata = {"name": f"done-{number}", "uid": str(uuid4()), "creationTimestamp": make.ago(600 + number % 3000)}
        yield model | {"metadata": metadata, "status": model["status"] | {"certificate": issued}}


def measure(results: Results, rounds: int) -> None:
    with fleet.cluster(500) as small, fleet.cluster(5000) as large:
        turns = [(_turn(small, 500), _turn(large, 5000)) for _ in range(rounds)]
    few, many = (median(turn[size][0] for turn in turns) for size in (0, 1))
    results.note("Processor time per request at 500 and 5,000 nodes", f"{few:.2f} and {many:.2f} ms")
    results.check("The same, 5,000 against 500", many / few, 1.25, "times")
    results.check("Peak memory at 5,000 nodes", max(turn[1][1] for turn in turns), 150, "MB")


def measure_finished(results: Results) -> None:
    for nodes, limit in ((1000, 100), (5000, 150)):
        with fleet.cluster(nodes) as plane:
            plane.plant(_finished(nodes))
            with timing.ours(plane) as daemon:
                timing.one_by_one(plane.api, [fleet.request(0)])
                results.check(
                    f"Peak memory at {nodes:,} nodes with 100,000 finished CSRs", daemon.memory_mb(), limit, "MB"
                )
