"""First serving requests that handshakes prove, against the same with a node group. It runs in the sandbox."""

import multiprocessing
import time
from functools import partial
from pathlib import Path
from statistics import median

from lab import kubelet
from lab.api import CSRS
from lab.bench import big_cluster, released, timing
from lab.bench.results import Results
from lab.objects import Json
from lab.plane import ControlPlane
from lab.servers import dns_server, new_kubelets

_GROUP = {"nodeGroups": [{"name": "nodes", "nodes": ["node-*"], "networks": ["10.1.0.0/16"]}]}
_IN_A_DEAD_ZONE = 300
_SILENT = range(timing.BURST, timing.BURST + 100)


def _requests(numbers: range) -> list[Json]:
    return [big_cluster.make.serving(f"node-{n}", f"node-{n}", big_cluster.ip_of(n)) for n in numbers]


def _be_the_kubelets() -> None:
    with new_kubelets("0.0.0.0", silent=set(map(big_cluster.ip_of, _SILENT))):
        time.sleep(3600)


def _burst(plane: ControlPlane, settings: Json, source: Path = released.ROOT) -> tuple[float, float]:
    with timing.ours(plane, settings=settings, source=source) as daemon:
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
    with ControlPlane(crds=()) as plane, released.checked_out() as old:
        plane.plant(big_cluster.make.node(f"node-{n}", big_cluster.ip_of(n)) for n in range(_SILENT.stop))
        contestants = {
            "ours": partial(_burst, plane, {}),
            "released": partial(_burst, plane, {}, old),
            "group": partial(_burst, plane, _GROUP),
            "released group": partial(_burst, plane, _GROUP, old),
        }
        bursts = timing.in_turns(contestants, rounds)
        turns = {"silent": partial(_beside, plane, _SILENT), "alone": partial(_beside, plane, range(0))}
        single = timing.in_turns(turns, rounds)
    seconds = {who: [one for one, _ in turns] for who, turns in bursts.items()}
    memory = {who: median(one for _, one in turns) for who, turns in bursts.items()}
    results.compare("A burst that handshakes prove, against a node group", seconds["ours"], seconds["group"], 2)
    results.check("More peak memory for that", memory["ours"] - memory["group"], 10, "MB")
    results.compare(f"That burst, against {released.COMMIT}", seconds["ours"], seconds["released"], 1.1)
    results.compare(f"The group's burst, against {released.COMMIT}", seconds["group"], seconds["released group"], 1.1)
    results.compare("One request beside 100 silent kubelets, against none", single["silent"], single["alone"], 1.25)


def measure_dead_zone(results: Results, _rounds: int) -> None:
    kubelet.add_address("10.1.0.1")
    kubelet.replace_etc({"resolv.conf": "nameserver 127.0.0.1\n"})
    multiprocessing.Process(target=_be_the_kubelets, daemon=True).start()
    names = [f"n{n}.dead.example" for n in range(_IN_A_DEAD_ZONE)] + [f"n{n}.live.example" for n in range(5)]
    make, ips = big_cluster.make, list(map(big_cluster.ip_of, range(len(names))))
    requests = [make.serving(name, name, ip) for name, ip in zip(names, ips, strict=True)]
    with ControlPlane(crds=()) as plane, dns_server({"*.dead.example": "silent"}, port=53):
        plane.plant(map(make.node, names, ips))
        with timing.ours(plane):
            plane.api.add(*requests[:_IN_A_DEAD_ZONE])
            seconds = max(timing.one_by_one(plane.api, requests[_IN_A_DEAD_ZONE:]))
    results.check(f"A node beside {_IN_A_DEAD_ZONE} in a DNS zone that does not answer, slowest", seconds, 5, "s")
