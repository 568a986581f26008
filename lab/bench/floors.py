"""Bare approval writes. A floor is handed the requests, so it neither watches, reads nor checks anything."""

import asyncio
import json
import re
import ssl
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ProcessPoolExecutor
from functools import cache, partial
from multiprocessing import get_context
from pathlib import Path

import uvloop

from lab.api import CSRS, Api, in_parallel, path_of
from lab.bench import timing
from lab.objects import Json
from lab.plane import ControlPlane

Access = tuple[int, Path, str]
"""The port, the CA and a token."""


def _approval(csr: Json) -> Json:
    metadata = {key: csr["metadata"][key] for key in ("name", "uid", "resourceVersion")}
    return {"metadata": metadata, "status": {"conditions": [{"type": "Approved", "status": "True", "reason": "Floor"}]}}


@cache
def _client(access: Access) -> Api:
    return Api(*access)


def _write(access: Access, csr: Json) -> None:
    _client(access).send("PUT", f"{path_of(csr)}/approval", _approval(csr))


def _from_threads(access: Access, csrs: list[Json]) -> None:
    in_parallel(partial(_write, access), csrs)


def _from_sockets(connections: int, access: Access, csrs: list[Json]) -> None:
    """Speak just enough HTTP, so that next to nothing is the client's own time."""
    (port, ca, token), left = access, iter(csrs)
    context = ssl.create_default_context(cafile=ca)

    async def write() -> None:
        reader, writer = await asyncio.open_connection("127.0.0.1", port, ssl=context)
        for csr in left:
            body = json.dumps(_approval(csr))
            headers = f"Host: lab\r\nAuthorization: Bearer {token}\r\nContent-Length: {len(body)}"
            writer.write(f"PUT {path_of(csr)}/approval HTTP/1.1\r\n{headers}\r\n\r\n{body}".encode())
            length = re.search(rb"Content-Length: (\d+)", await reader.readuntil(b"\r\n\r\n"))
            await (reader.readexactly(int(length[1])) if length else reader.readuntil(b"\r\n0\r\n\r\n"))
        writer.close()

    async def write_all() -> None:
        await asyncio.gather(*(write() for _ in range(connections)))

    uvloop.run(write_all())


class Floor:
    def __init__(self, plane: ControlPlane) -> None:
        self._api = plane.api
        self._access = plane.port, plane.ca_file, plane.tokens["approver"]

    def one_by_one(self, requests: Iterable[Json]) -> list[float]:
        return timing.one_by_one(self._api, requests, lambda csr: _write(self._access, self._api.create(csr)))

    def burst(self, requests: Sequence[Json]) -> float:
        """From 8 threads."""
        return self._time(_from_threads, requests)

    def lean_burst(self, requests: Sequence[Json], connections: int) -> float:
        return self._time(partial(_from_sockets, connections), requests)

    def _time(self, write: Callable[[Access, list[Json]], None], requests: Sequence[Json]) -> float:
        # In a process of its own, as an approver is: here it would share the interpreter with the watch.
        with ProcessPoolExecutor(1, get_context("spawn")) as writer:
            writer.submit(_from_threads, self._access, []).result()
            created = in_parallel(self._api.create, requests)
            seconds = timing.time_until_approved(
                self._api, requests, lambda: writer.submit(write, self._access, created)
            )
        self._api.send("DELETE", CSRS)
        return seconds
