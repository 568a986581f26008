"""The floor, us and any other approver, by turns on one cluster of 1,000 nodes."""

import shlex
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from statistics import median

from lab import objects
from lab.api import CSRS, in_parallel
from lab.bench import big_cluster, timing
from lab.bench.big_cluster import make
from lab.bench.results import Results, spread
from lab.plane import ControlPlane
from lab.processes import Process

NODES = 1000
_SINGLES = 40
_LATE_MACHINES = 10
_LATE_SECONDS = 20
_KEYS = ("single", "burst", "late", "calls", "lists")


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


def measure(results: Results, rounds: int, other: str | None) -> None:
    samples: dict[tuple[str, str], list[float]] = defaultdict(list)
    with big_cluster.cluster(NODES) as plane:
        plane.api.add(objects.binding("other", "cluster-admin", "User", "nobody"))
        floor = timing.Floor(plane)
        rivals = {"csr-approver": ("approver", partial(timing.ours, plane))}
        rivals |= {"other": ("nobody", partial(_other, plane, other))} if other else {}  # type: ignore[dict-item]
        for turn in range(rounds):
            samples["floor", "single"] += floor.one_by_one(big_cluster.requests(_SINGLES, NODES))
            samples["floor", "burst"].append(floor.burst(big_cluster.requests(timing.BURST, NODES)))
            plane.api.send("DELETE", CSRS)
            for who, (user, running) in rivals.items():
                with running() as approver:
                    try:
                        _turn(plane, approver, user, {key: samples[who, key] for key in _KEYS}, last=turn == rounds - 1)
                    except TimeoutError as error:
                        results.note(f"{who}, round {turn + 1}", str(error))
                        results.missed += [str(error)] if who == "csr-approver" else []
                    samples[who, "memory"].append(approver.memory_mb())
                plane.api.send("DELETE", CSRS)
        _bootstraps_and_heartbeats(results, plane)
    _report(results, samples)


def _turn(plane: ControlPlane, approver: Process, user: str, samples: dict[str, list[float]], *, last: bool) -> None:
    plane.forget_requests()
    samples["single"] += timing.one_by_one(plane.api, big_cluster.requests(_SINGLES, NODES))
    calls = _calls(plane, user)
    samples["calls"].append(len(calls) / _SINGLES)
    samples["burst"].append(timing.burst(plane.api, approver, big_cluster.requests(timing.BURST, NODES)))
    samples["lists"].append((calls + _calls(plane, user)).count("list"))
    if last:
        samples["late"] += _late_machines(plane, user)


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


def _report(results: Results, samples: dict[tuple[str, str], list[float]]) -> None:
    titles = {
        "burst": "Burst of 1,000 serving requests",
        "single": "One request",
        "late": "Machine ready until approved",
    }
    for key, title in titles.items():
        for who in ("floor", "csr-approver", "other"):
            if samples[who, key]:
                results.note(f"{title}, {who}", spread(samples[who, key]))
    for key, limit in (("burst", 1.3), ("single", 1.3)):
        ratio = median(samples["csr-approver", key]) / median(samples["floor", key])
        results.check(f"{titles[key]}, against the floor", ratio, limit, "times")
    results.check(titles["late"], median(samples["csr-approver", "late"]) * 1000, 25, "ms")
    results.check("API requests per serving approval", max(samples["csr-approver", "calls"]), 1)
    results.check("Lists in steady state", sum(samples["csr-approver", "lists"]), 0)
    results.check("Peak memory at 1,000 nodes", max(samples["csr-approver", "memory"]), 85, "MB")
    if samples["other", "calls"]:
        results.note("API requests per serving approval, other", f"{median(samples['other', 'calls']):.3g}")
        results.note("Peak memory at 1,000 nodes, other", f"{max(samples['other', 'memory']):.0f} MB")
