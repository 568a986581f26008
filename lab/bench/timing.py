"""Time approvals from outside, through a watch, the same way for the floor and for any approver."""

import signal
import sys
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from functools import cache, partial
from multiprocessing import get_context
from pathlib import Path
from typing import Any

from lab.api import CSRS, Api, in_parallel, path_of, verdict_of
from lab.bench.released import ROOT
from lab.daemon import Daemon, save_settings
from lab.objects import Json
from lab.plane import ControlPlane
from lab.processes import Process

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


def burst(api: Api, approver: Process, requests: Sequence[Json]) -> float:
    approver.child.send_signal(signal.SIGSTOP)
    in_parallel(api.create, requests)
    return time_until_approved(api, requests, lambda: approver.child.send_signal(signal.SIGCONT))


def wait_until_idle(approver: Process) -> None:
    before = -1.0
    while (now := approver.cpu_seconds()) - before > 0.05:
        before = now
        time.sleep(1)


@contextmanager
def ours(
    plane: ControlPlane,
    *flags: str,
    settings: Json | None = None,
    env: Mapping[str, str] | None = None,
    source: Path = ROOT,
) -> Iterator[Daemon]:
    """Run the daemon whose code is in `source`."""
    env, program = {"PYTHONPATH": str(source), **(env or {})}, (sys.executable, "-P", "-m", "approver", "run")
    files = ("--kubeconfig", plane.kubeconfig("approver"), "--config", save_settings(plane.folder, settings or {}))
    with Daemon(plane.folder / f"daemon-{time.monotonic()}.log", *files, *flags, env=env, program=program) as daemon:
        wait_until_idle(daemon.ready())
        yield daemon


@cache
def _client(port: int, ca: Path, token: str) -> Api:
    return Api(port, ca, token)


def _write(api: Api, csr: Json) -> None:
    metadata = {key: csr["metadata"][key] for key in ("name", "uid", "resourceVersion")}
    conditions = [{"type": "Approved", "status": "True", "reason": "Floor"}]
    api.send("PUT", f"{path_of(csr)}/approval", {"metadata": metadata, "status": {"conditions": conditions}})


def _write_all(access: tuple[int, Path, str], csrs: list[Json]) -> None:
    in_parallel(lambda csr: _write(_client(*access), csr), csrs)


class Floor:
    """Bare approval writes. It is handed the requests, so it neither watches, reads nor checks anything."""

    def __init__(self, plane: ControlPlane) -> None:
        self._api = plane.api
        self._access = plane.port, plane.ca_file, plane.tokens["approver"]

    def one_by_one(self, requests: Iterable[Json]) -> list[float]:
        return one_by_one(self._api, requests, lambda csr: _write(_client(*self._access), self._api.create(csr)))

    def burst(self, requests: Sequence[Json]) -> float:
        created = in_parallel(self._api.create, requests)
        # In a process of its own, as an approver is: here it would share the interpreter with the watch.
        with ProcessPoolExecutor(1, get_context("spawn")) as writer:
            writer.submit(_write_all, self._access, []).result()
            return time_until_approved(self._api, requests, lambda: writer.submit(_write_all, self._access, created))
