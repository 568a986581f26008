"""The floor, us and any other approver, by turns on one cluster of 1,000 nodes."""

import shlex
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from functools import partial
from statistics import median

from prometheus_client.parser import text_string_to_metric_families

from lab import objects
from lab.api import in_parallel
from lab.bench import big_cluster, released, timing
from lab.bench.big_cluster import make
from lab.bench.floors import Floor
from lab.bench.results import Results, spread
from lab.plane import ControlPlane
from lab.processes import Process

NODES = 1000
_SINGLES = 40
_LATE_MACHINES = 10
_LATE_ROUNDS = 5
_LATE_SECONDS = 20
_CONNECTIONS = (8, 16, 32, 64)
_US = "csr-approver"

Samples = dict[str, float]


@contextmanager
def _other(plane: ControlPlane, command: str) -> Iterator[Process]:
    kubeconfig = str(plane.kubeconfig("nobody"))
    arguments = [word.replace("{kubeconfig}", kubeconfig) for word in shlex.split(command)]
    with Process(arguments, plane.folder / "other.log", {"KUBECONFIG": kubeconfig}) as approver:
        plane.api.add(first := big_cluster.request(0))
        approver.wait_until(lambda: plane.api.verdict(first), "judging a request")
        timing.wait_until_idle(approver)
        yield approver


def _calls(plane: ControlPlane, user: str) -> list[str]:
    """Return the verbs since the last time, but for watches, their timed freshness checks and looks at discovery."""
    calls = (event for event in plane.requests_by(user) if "objectRef" in event and event["verb"] != "watch")
    verbs = [event["verb"] for event in calls if "freshness-check" not in event["requestURI"]]
    plane.forget_requests()
    return verbs


def _late_machines(plane: ControlPlane, tag: str) -> list[float]:
    names = [f"late-{tag}-{number}" for number in range(_LATE_MACHINES)]
    requests = [make.bootstrap(name) for name in names]
    plane.api.add(*(make.machine(name, phase="Provisioning") for name in names), *requests)
    time.sleep(_LATE_SECONDS)
    ready = (make.machine(name, name, phase="Provisioned") for name in names)
    return [
        timing.time_until_approved(
            plane.api, [request], partial(plane.api.patch, machine, {"status": machine["status"]})
        )
        for request, machine in zip(requests, ready, strict=True)
    ]


def _turn(plane: ControlPlane, running: Callable[[], AbstractContextManager[Process]], user: str) -> Samples:
    with running() as approver:
        plane.forget_requests()
        single = median(timing.one_by_one(plane.api, big_cluster.requests(_SINGLES, NODES)))
        calls = _calls(plane, user)
        burst = timing.burst(plane.api, approver, big_cluster.requests(timing.BURST, NODES))
        return {
            "single": single,
            "burst": burst.seconds,
            "processor": burst.processor / timing.BURST,
            "calls": len(calls) / _SINGLES,
            "lists": (calls + _calls(plane, user)).count("list"),
            "memory": approver.memory_mb(),
        }


def _fastest_connections(floor: Floor) -> int:
    tries = {
        str(count): lambda count=count: floor.lean_burst(big_cluster.requests(timing.BURST, NODES), count)
        for count in _CONNECTIONS
    }
    times = timing.in_turns(tries, 3)
    return int(min(times, key=lambda count: median(times[count])))


def measure(results: Results, rounds: int, other: str | None) -> None:
    with big_cluster.cluster(NODES) as plane, released.checked_out() as old:
        plane.api.add(objects.binding("other", "cluster-admin", "User", "nobody"))
        floor = Floor(plane)
        connections = _fastest_connections(floor)
        results.note("Connections of the fastest lean client", str(connections))
        contestants: dict[str, Callable[[], Samples]] = {
            "floor": lambda: {
                "single": median(floor.one_by_one(big_cluster.requests(_SINGLES, NODES))),
                "burst": floor.burst(big_cluster.requests(timing.BURST, NODES)),
            },
            "lean floor": lambda: {"burst": floor.lean_burst(big_cluster.requests(timing.BURST, NODES), connections)},
            _US: partial(_turn, plane, partial(timing.ours, plane), "approver"),
            released.COMMIT: partial(_turn, plane, partial(timing.ours, plane, source=old), "approver"),
        }
        if other:
            contestants["other"] = partial(_turn, plane, partial(_other, plane, other), "nobody")
        turns = timing.in_turns(contestants, rounds)
        _report(results, {who: {key: [one[key] for one in each] for key in each[0]} for who, each in turns.items()})
        _machines_that_come_late(results, plane, floor)
        _bootstraps_and_heartbeats(results, plane)


def _machines_that_come_late(results: Results, plane: ControlPlane, floor: Floor) -> None:
    bare_write = median(floor.one_by_one(big_cluster.requests(_SINGLES, NODES)))
    with timing.ours(plane):
        times = [seconds for turn in range(_LATE_ROUNDS) for seconds in _late_machines(plane, str(turn))]
    results.note("Machine ready until approved", spread(times))
    results.check("The slowest of those, in bare writes", max(times) / bare_write, 10)


def _bootstraps_and_heartbeats(results: Results, plane: ControlPlane) -> None:
    api, names = plane.api, [f"new-{number}" for number in range(_SINGLES)]
    api.add(*(make.machine(name, name) for name in names))
    with timing.ours(plane) as daemon:
        plane.forget_requests()
        results.note("One bootstrap request, csr-approver", spread(timing.one_by_one(api, map(make.bootstrap, names))))
        results.check("API requests per bootstrap approval", len(_calls(plane, "approver")) / len(names), 3)
        in_parallel(api.create, [make.serving(big_cluster.name_of(number), "192.0.2.9") for number in range(NODES)])
        daemon.reaches("csr_approver_pending_csrs", NODES)
        before = daemon.metric("csr_approver_evaluations_total")
        heartbeat = {"status": {"conditions": make.node("any", heartbeat=-1)["status"]["conditions"]}}
        in_parallel(
            lambda number: api.patch(make.node(big_cluster.name_of(number)), heartbeat, "/status"), range(NODES)
        )
        timing.wait_until_idle(daemon)
        caused = daemon.metric("csr_approver_evaluations_total") - before
        results.check("Decisions caused by 1,000 heartbeats of waiting nodes", caused, 0)


def _report(results: Results, samples: dict[str, dict[str, list[float]]]) -> None:
    titles = {"burst": "Burst of 1,000", "single": "One request", "processor": "Processor time for each request"}
    for key, title in titles.items():
        for who in (who for who in samples if key in samples[who]):
            results.note(f"{title}, {who}", spread(samples[who][key]))
    ours = samples[_US]
    for key, against, limit in (
        ("burst", "floor", 1.2),
        ("burst", "lean floor", 1.4),
        ("burst", released.COMMIT, 1.1),
        ("processor", released.COMMIT, 1.05),
        ("single", released.COMMIT, 1.1),
        ("single", "floor", 1.2),
    ):
        results.compare(f"{titles[key]}, against {against}", ours[key], samples[against][key], limit)
    results.check("API requests per serving approval", max(ours["calls"]), 1)
    results.check("Lists in steady state", sum(ours["lists"]), 0)
    results.check("Peak memory at 1,000 nodes", max(ours["memory"]), 95, "MB")
    if other := samples.get("other"):
        results.compare("Burst of 1,000, against the other", ours["burst"], other["burst"], None)
        results.note("API requests per serving approval, other", f"{median(other['calls']):.3g}")
        results.note("Peak memory at 1,000 nodes, other", f"{max(other['memory']):.0f} MB")


def measure_workers(results: Results, rounds: int) -> None:
    """The default of --workers rests on this."""
    with big_cluster.cluster(NODES) as plane:

        def seconds(workers: int) -> float:
            with timing.ours(plane, f"--workers={workers}") as daemon:
                return timing.burst(plane.api, daemon, big_cluster.requests(timing.BURST, NODES)).seconds

        times = timing.in_turns({str(count): partial(seconds, count) for count in _CONNECTIONS}, rounds)
        for count in list(times)[1:]:
            results.compare(f"Burst with --workers {count}, against 8", times[count], times["8"], None)
        families = text_string_to_metric_families(plane.api.send("GET", "/metrics").decode())
        refused = (
            one.value for f in families if f.name == "apiserver_flowcontrol_rejected_requests" for one in f.samples
        )
        results.check("Calls that API Priority and Fairness refused", sum(refused), 0)
