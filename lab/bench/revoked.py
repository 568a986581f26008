"""What a full list of revoked nodes costs every other node's writes."""

import time
from statistics import median

from lab.api import Api, RefusedError, path_of
from lab.bench import timing
from lab.bench.big_cluster import make
from lab.bench.results import Results, spread
from lab.daemon import run_command
from lab.plane import ControlPlane
from lab.processes import wait_for

_NAMES = [f"ip-10-0-{number // 250}-{number % 250}.ap-southeast-2.compute.internal" for number in range(5000)]
_OTHER = "ip-10-0-5-251.ap-southeast-2.compute.internal"
_WRITES = 300


def _heartbeat_seconds(kubelet: Api) -> float:
    seconds = []
    for number in range(_WRITES):
        lease, started = make.lease(_OTHER, number), time.perf_counter()
        kubelet.patch(lease, {"spec": lease["spec"]})
        seconds.append(time.perf_counter() - started)
    return median(seconds)


def _is_refused(kubelet: Api) -> bool:
    try:
        return not kubelet.send("POST", "/api/v1/nodes?dryRun=All", make.node(_NAMES[0]))
    except RefusedError as error:
        return "revoked" in str(error)


def measure(results: Results, rounds: int) -> None:
    with ControlPlane(crds=()) as plane:
        plane.api.add(make.node(_OTHER), make.lease(_OTHER, 0))
        run_command("revoke", *_NAMES, "--yes", "--kubeconfig", plane.kubeconfig("admin")).check_returncode()
        (binding,) = plane.api.items("/apis/admissionregistration.k8s.io/v1/validatingadmissionpolicybindings")
        binding["metadata"] = {"name": binding["metadata"]["name"]}
        other, listed = plane.as_node(_OTHER), plane.as_node(_NAMES[0])

        def with_list(*, is_bound: bool) -> float:
            if plane.api.exists(path_of(binding)) != is_bound:
                (plane.api.create if is_bound else plane.api.delete)(binding)
            wait_for(lambda: _is_refused(listed) == is_bound, "the policy to follow")
            return _heartbeat_seconds(other)

        turns = {"with": lambda: with_list(is_bound=True), "without": lambda: with_list(is_bound=False)}
        seconds = timing.in_turns(turns, rounds)
    results.note("A node's write, with and without 5,000 revoked names", " and ".join(map(spread, seconds.values())))
    results.compare("The same, as a ratio", seconds["with"], seconds["without"], 1.1)
