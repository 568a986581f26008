"""Cost and memory as the cluster grows."""

from base64 import b64encode
from collections.abc import Callable, Iterator
from functools import partial
from uuid import uuid4

from lab import pki
from lab.api import in_parallel
from lab.bench import big_cluster, timing
from lab.bench.big_cluster import make
from lab.bench.results import Results
from lab.objects import Json
from lab.plane import ControlPlane

FINISHED = 100_000


def _turn(plane: ControlPlane, nodes: int) -> tuple[float, float]:
    """Return processor milliseconds per request, and peak memory."""
    with timing.ours(plane) as daemon:
        burst = timing.burst(plane.api, daemon, big_cluster.requests(timing.BURST, nodes))
        return burst.processor * 1000 / timing.BURST, daemon.memory_mb()


def _finished(nodes: int) -> Iterator[Json]:
    issued = b64encode(pki.issue(pki.authority(), "any", ["any"]).pem.encode()).decode()
    models = [make.settled(big_cluster.request(number), "Approved", age=600) for number in range(nodes)]
    for number in range(FINISHED):
        model = models[number % nodes]
        metadata = {"name": f"done-{number}", "uid": str(uuid4()), "creationTimestamp": make.ago(600 + number % 3000)}
        yield model | {"metadata": metadata, "status": model["status"] | {"certificate": issued}}


def measure(results: Results, rounds: int) -> None:
    with big_cluster.cluster(500) as small, big_cluster.cluster(5000) as large:
        turns = [(_turn(small, 500), _turn(large, 5000)) for _ in range(rounds)]
    few, many = ([turn[size][0] for turn in turns] for size in (0, 1))
    results.compare("Processor time for a request at 5,000 nodes, against 500", many, few, 1.25)
    results.check("Peak memory at 5,000 nodes", max(turn[1][1] for turn in turns), 150, "MB")


def measure_finished(results: Results) -> None:
    for nodes, limit in ((1000, 100), (5000, 150)):
        with big_cluster.cluster(nodes) as plane:
            plane.plant(_finished(nodes))
            with timing.ours(plane) as daemon:
                timing.one_by_one(plane.api, [big_cluster.request(0)])
                results.check(
                    f"Peak memory at {nodes:,} nodes with 100,000 finished CSRs", daemon.memory_mb(), limit, "MB"
                )


def _cost_of_asking(nodes: int, bridge: Callable[[int], str]) -> float:
    """Return the processor seconds for Machines that gain an address while their nodes wait for it."""
    names = [big_cluster.name_of(number) for number in range(nodes)]
    with ControlPlane() as plane:
        plane.plant(obj for name in names for obj in make.joined(name))
        with timing.ours(plane) as daemon:
            before = daemon.cpu_seconds()
            in_parallel(plane.api.create, [make.serving(name, name, bridge(n)) for n, name in enumerate(names)])
            machines = [make.machine(name, name, bridge(n), link=name) for n, name in enumerate(names)]
            in_parallel(lambda machine: plane.api.patch(machine, {"status": machine["status"]}), machines)
            in_parallel(plane.api.create, [make.serving(name, name, bridge(n)) for n, name in enumerate(names)])
            timing.wait_until_idle(daemon)
            return daemon.cpu_seconds() - before


def measure_shared(results: Results, rounds: int) -> None:
    cases = {
        "own": (500, big_cluster.ip_of),
        "shared": (500, lambda _: "172.17.0.1"),
        "many": (5000, lambda _: "172.17.0.1"),
    }
    costs = timing.in_turns({name: partial(_cost_of_asking, *case) for name, case in cases.items()}, rounds)
    results.compare(
        "Processor time when 500 Machines share an address, against their own", costs["shared"], costs["own"], 2
    )
    each = [cost / 10 for cost in costs["many"]]
    results.compare("The same for each Machine, 5,000 against 500", each, costs["shared"], 1.25)
