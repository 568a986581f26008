"""The head start, with the real kube-controller-manager: what it costs a good join, and what it takes to beat it."""

import signal
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from statistics import median
from uuid import uuid4

from lab import kubeadm
from lab.api import CSRS, in_parallel, verdict_of
from lab.bench import timing
from lab.bench.results import Results, spread
from lab.daemon import Daemon
from lab.objects import Json, Objects
from lab.plane import ControlPlane
from lab.release import Release, wait_for_the_head_start

make = Objects()
_GOOD = 20
_HELD = 300
_FLOOD = 3000
_HEAD_START = 20
_BACKED_OFF_SECONDS = 330
"""kube-controller-manager retries each held join with growing pauses. Until then, the retries fill its one queue."""


@contextmanager
def _cluster(replicas: int, flags: tuple[str, ...] = ()) -> Iterator[tuple[ControlPlane, list[Daemon]]]:
    """Yield the control plane and the chart's replicas, the leader first. With none, nothing is installed."""
    with ControlPlane(crds=()) as plane, ExitStack() as stack:
        plane.api.add(*kubeadm.AUTO_APPROVAL, make.node("cp"))
        daemons = []
        if replicas:
            release = stack.enter_context(Release(plane, {}))
            wait_for_the_head_start(plane)
            daemons = [stack.enter_context(release.run(plane.folder / str(n), *flags)).ready() for n in range(replicas)]
        plane.signer(approving=True)
        timing.one_by_one(plane.api, [make.bootstrap("first")])
        yield plane, daemons


def _good_joins(plane: ControlPlane, count: int) -> list[float]:
    """They come a second apart, as kube-controller-manager limits its own calls."""
    times = []
    for _ in range(count):
        times += timing.one_by_one(plane.api, [make.bootstrap(f"good-{uuid4().hex[:8]}")])
        time.sleep(1)
    return times


def _bad_joins(count: int) -> list[Json]:
    model = make.bootstrap("cp")
    return [model | {"metadata": {"name": f"bad-{uuid4().hex[:10]}"}} for _ in range(count)]


def _until_held(changes: Iterator[Json], joins: list[Json]) -> tuple[float, int]:
    """Return the longest that the watch showed one of them unheld, and how many were approved instead."""
    waiting, seen, longest, approved = {join["metadata"]["name"] for join in joins}, {}, 0.0, 0
    for csr in changes:
        name, now = csr["metadata"]["name"], time.perf_counter()
        since = seen.setdefault(name, now)
        if name in waiting and ("annotations" in csr["metadata"] or verdict_of(csr)):
            waiting.remove(name)
            longest, approved = max(longest, now - since), approved + bool(verdict_of(csr))
        if not waiting:
            return longest, approved
    raise TimeoutError(f"{len(waiting)} joins were not held")


def _hold_all(plane: ControlPlane, joins: list[Json]) -> tuple[float, float, int]:
    """Return the seconds that filing them took, and what `_until_held` does."""
    changes, started = plane.api.watch(CSRS, timing.GIVE_UP_SECONDS), time.perf_counter()
    with ThreadPoolExecutor(1) as watcher:
        outcome = watcher.submit(_until_held, changes, joins)
        in_parallel(plane.api.create, joins)
        return time.perf_counter() - started, *outcome.result()


def measure_good(results: Results) -> None:
    with _cluster(replicas=0) as (plane, _):
        results.note("A good join with no policy", spread(bare := _good_joins(plane, _GOOD)))

    def check(measure: str, times: list[float]) -> None:
        results.check(f"{measure}, above that", median(times) - median(bare), 0.2, "s")

    with _cluster(replicas=2) as (plane, _):
        check("A good join with the head start", _good_joins(plane, _GOOD))
        _hold_all(plane, _bad_joins(_HELD))
        held_at = time.monotonic()
        check(f"One just after {_HELD} joins were held", _good_joins(plane, 1))
        time.sleep(max(0, held_at + _BACKED_OFF_SECONDS - time.monotonic()))
        check(f"One beside those, {_BACKED_OFF_SECONDS} s later", _good_joins(plane, _GOOD))


def measure_bad(results: Results) -> None:
    with _cluster(replicas=2) as (plane, _):
        filed, longest, approved = _hold_all(plane, _bad_joins(_FLOOD))
        results.check(f"{_FLOOD:,} bad joins, filed in {filed:.1f} s: the latest hold", longest, _HEAD_START / 2, "s")
        results.check("Of those, approved", approved, 0)
    with _cluster(replicas=2) as (plane, (leader, _)):
        leader.stop(signal.SIGKILL)
        _, longest, approved = _hold_all(plane, _bad_joins(44))
        results.check("Joins filed as the leader is killed: the latest hold", longest, _HEAD_START - 1, "s")
        results.check("Of those, approved", approved, 0)
    # With no Lease, so that the pause costs the daemon no election.
    with _cluster(replicas=1, flags=("--leader-elect=false",)) as (plane, (daemon,)):
        daemon.child.send_signal(signal.SIGSTOP)
        in_parallel(plane.api.create, backlog := _bad_joins(_FLOOD))
        changes, started = plane.api.watch(CSRS, timing.GIVE_UP_SECONDS), time.perf_counter()
        daemon.child.send_signal(signal.SIGCONT)
        _until_held(changes, backlog)
        results.note("Holds in a second, working off a backlog", f"{_FLOOD / (time.perf_counter() - started):.0f}")
