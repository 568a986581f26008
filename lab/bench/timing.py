"""Time approvals from outside, through a watch, the same way for the floor and for any approver."""

import signal
import sys
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from lab.api import CSRS, Api, in_parallel, verdict_of
from lab.bench.released import ROOT
from lab.daemon import Daemon, save_settings
from lab.objects import Json
from lab.plane import ControlPlane
from lab.processes import Process

T = TypeVar("T")
BURST = 1000
GIVE_UP_SECONDS = 100


def _time(changes: Iterator[Json], requests: Sequence[Json], trigger: Callable[[], Any]) -> float:
    waiting = {request["metadata"]["name"] for request in requests}
    started = time.perf_counter()
    trigger()
    for csr in changes:
        if (verdict := verdict_of(csr)) and verdict[0] == "Approved":
            waiting.discard(csr["metadata"]["name"])
        if not waiting:
            return time.perf_counter() - started
    raise TimeoutError(f"{len(requests) - len(waiting)} of {len(requests)} done after {GIVE_UP_SECONDS} s")


def time_until_approved(api: Api, requests: Sequence[Json], trigger: Callable[[], Any]) -> float:
    """Return the seconds from the trigger to the last approval. Raises TimeoutError, saying how far it got."""
    return _time(api.watch(CSRS, GIVE_UP_SECONDS), requests, trigger)


def one_by_one(api: Api, requests: Iterable[Json], file: Callable[[Json], Any] | None = None) -> list[float]:
    """Time each from its filing to its approval. They share a watch, as opening one would disturb the server."""
    changes = api.watch(CSRS, GIVE_UP_SECONDS)
    return [_time(changes, [request], partial(file or api.create, request)) for request in requests]


class Burst(NamedTuple):
    seconds: float
    processor: float
    """The approver's processor seconds."""


def burst(api: Api, approver: Process, requests: Sequence[Json]) -> Burst:
    """File requests while the approver is paused, time them from its resumption, and delete them again."""
    approver.child.send_signal(signal.SIGSTOP)
    in_parallel(api.create, requests)
    before = approver.cpu_seconds()
    seconds = time_until_approved(api, requests, lambda: approver.child.send_signal(signal.SIGCONT))
    measured = Burst(seconds, approver.cpu_seconds() - before)
    api.send("DELETE", CSRS)
    return measured


def in_turns(contestants: Mapping[str, Callable[[], T]], rounds: int) -> dict[str, list[T]]:
    """Run each once in every round. The order is reversed every other round, so that none always comes first."""
    results: dict[str, list[T]] = {name: [] for name in contestants}
    for turn in range(rounds):
        for name in list(contestants)[:: -1 if turn % 2 else 1]:
            results[name].append(contestants[name]())
    return results


def wait_until_idle(approver: Process) -> None:
    before = -1.0
    while (now := approver.cpu_seconds()) - before > 0.025:
        before = now
        time.sleep(0.5)


@contextmanager
def ours(
    plane: ControlPlane,
    *flags: str,
    settings: Json | None = None,
    env: Mapping[str, str] | None = None,
    source: Path = ROOT,
    idle: bool = True,
) -> Iterator[Daemon]:
    """Run the daemon whose code is in `source`, by default until it has nothing left to do."""
    env, program = {"PYTHONPATH": str(source), **(env or {})}, (sys.executable, "-P", "-m", "approver", "run")
    files = ("--kubeconfig", plane.kubeconfig("approver"), "--config", save_settings(plane.folder, settings or {}))
    with Daemon(plane.folder / f"daemon-{time.monotonic()}.log", *files, *flags, env=env, program=program) as daemon:
        daemon.ready()
        if idle:
            wait_until_idle(daemon)
        yield daemon
