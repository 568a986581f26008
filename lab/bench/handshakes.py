"""First serving requests that handshakes prove, against the same with a node group. It runs in the sandbox."""

import multiprocessing
import time
from functools import partial
from statistics import median

from lab import kubelet
from lab.api import CSRS
from lab.bench import big_cluster, timing
from lab.bench.results import Results
from lab.objects import Json
from lab.plane import ControlPlane
from lab.servers import new_kubelets

_GROUP = {"nodeGroups": [{"name": "nodes", "nodes": ["node-*"], "networks": ["10.1.0.0/16"]}]}
_SILENT = range(timing.BURST, timing.BURST + 100)


def _requests(numbers: range) -> list[Json]:
    return [big_cluster.make.serving(f"node-{n}", f"node-{n}", big_cluster.ip_of(n)) for n in numbers]


def _be_the_kubelets() -> None:
    with new_kubelets("0.0.0.0", silent=set(map(big_cluster.ip_of, _SILENT))):
        time.sleep(3600)


def _burst(plane: ControlPlane, settings: Json) -> tuple[float, float]:
    with timing.ours(plane, settings=settings) as daemon:
        return timing.burst(plane.api, daemon, _requests(range(timing.BURST))).seconds, daemon.memory_mb()


def _beside(plane: ControlPlane, nuisance: range) -> float:
    with timing.ours(plane):
        plane.api.add(*_requests(nuisance))
        seconds = median(timing.one_by_one(plane.api, _requests(range(50))))
    plane.api.send("DELETE", CSRS)
    return seconds


def measure(results: Results, rounds: int) -> None:
    kubelet.add_address("10.1.0.1")
    multiprocessing.Process(target=_be_the_kubelets, daemon=True).start()
    with ControlPlane(crds=()) as plane:
        plane.plant(big_cluster.make.node(f"node-{n}", big_cluster.ip_of(n)) for n in range(_SILENT.stop))
        bursts = timing.in_turns({"ours": partial(_burst, plane, {}), "group": partial(_burst, plane, _GROUP)}, rounds)
        turns = {"silent": partial(_beside, plane, _SILENT), "alone": partial(_beside, plane, range(0))}
        single = timing.in_turns(turns, rounds)
    (seconds, memory), (group_seconds, group_memory) = (zip(*turns, strict=True) for turns in bursts.values())
    results.compare("A burst that handshakes prove, against a node group", seconds, group_seconds, 2)
    results.check("More peak memory for that", median(memory) - median(group_memory), 10, "MB")
    results.compare("One request beside 100 silent kubelets, against none", single["silent"], single["alone"], 1.25)
