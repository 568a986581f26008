"""A burst that a node group vouches for, against one that Machines do."""

from lab.bench import big_cluster, timing
from lab.bench.results import Results
from lab.objects import Json
from lab.plane import ControlPlane

_GROUP = {
    "machines": [],
    "nodeGroups": [{"name": "nodes", "nodes": ["node-*.corp.example"], "networks": ["10.1.0.0/16"]}],
}
"""The glob spells out the domain, as `init` does. Otherwise every name would be looked up in DNS."""


def _cost(plane: ControlPlane, nodes: int, settings: Json) -> float:
    with timing.ours(plane, settings=settings) as daemon:
        return timing.burst(plane.api, daemon, big_cluster.requests(timing.BURST, nodes)).processor


def measure(results: Results, rounds: int) -> None:
    with big_cluster.cluster(500) as small, big_cluster.cluster(5000) as large:
        turns = [(_cost(small, 500, {}), _cost(small, 500, _GROUP), _cost(large, 5000, _GROUP)) for _ in range(rounds)]
    machines, few, many = zip(*turns, strict=True)
    results.compare("Processor time for a burst that a group vouches for, against Machines", few, machines, 1.2)
    results.compare("The same at 5,000 nodes, against 500", many, few, 1.25)
