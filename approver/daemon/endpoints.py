"""Serve the health probes and the metrics with aiohttp, on a bounded number of connections."""

import asyncio
import socket
import ssl
from collections.abc import Awaitable, Callable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from aiohttp import web

from approver.errors import InputError

Route = Callable[[str], Awaitable[tuple[int, bytes]]]
"""From the Authorization header to a status and a body."""

MAX_CONNECTIONS = 64
_HEADERS = {"Content-Type": "text/plain; version=0.0.4; charset=utf-8"}


def probe(fault: Callable[[], str]) -> Route:
    """Serve a check that returns what is wrong, or nothing."""

    async def route(_: str) -> tuple[int, bytes]:
        return (503, f"{problem}\n".encode()) if (problem := fault()) else (200, b"ok\n")

    return route


class Tls(NamedTuple):
    """A certificate and key to serve with."""

    certificate: Path
    key: Path
    only_1_3: bool = False

    def context(self) -> ssl.SSLContext:
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.minimum_version = ssl.TLSVersion.TLSv1_3 if self.only_1_3 else ssl.TLSVersion.TLSv1_2
        try:
            context.load_cert_chain(self.certificate, self.key, password="")
        except OSError as error:
            raise InputError(
                f"{self.certificate} and {self.key} are not a readable certificate and key: {error}"
            ) from error
        return context


class Endpoint:
    """One port. When it is full, the oldest connection makes room, so idle clients cannot keep a probe out."""

    def __init__(self, address: tuple[str, int], routes: Mapping[str, Route], tls: Tls | None = None) -> None:
        """Raises InputError."""
        self._routes = routes
        self._tls = tls
        self._context = tls.context() if tls else None
        host, port = address
        both = host in ("", "::") and socket.has_dualstack_ipv6()
        family = socket.AF_INET6 if both or ":" in host else socket.AF_INET
        try:
            self._listener = socket.create_server(address, family=family, dualstack_ipv6=both, backlog=1024)
        except OSError as error:
            raise InputError(
                f"Cannot serve {' and '.join(routes)} on {host}:{port}: {error.strerror}. "
                "Choose another bind address, or 0 for none."
            ) from error
        self._listener.setblocking(False)

    async def run(self) -> None:
        loop, server = asyncio.get_running_loop(), web.Server(self._answer, access_log=None, handler_cancellation=True)
        connections: list[socket.socket] = []
        async with asyncio.TaskGroup() as tasks:
            while True:
                try:
                    connection, _ = await loop.sock_accept(self._listener)
                except OSError:  # Out of descriptors, or the client has gone.
                    await asyncio.sleep(0.1)
                    continue
                connections = [*(connection for connection in connections if connection.fileno() >= 0), connection]
                if len(connections) > MAX_CONNECTIONS:
                    with suppress(OSError):
                        connections.pop(0).shutdown(socket.SHUT_RDWR)
                tasks.create_task(self._hand_over(server, connection))
                await asyncio.sleep(0)

    async def _hand_over(self, server: web.Server, connection: socket.socket) -> None:
        if self._tls:
            with suppress(InputError):  # In the middle of a rotation, the last good pair serves.
                self._context = self._tls.context()
        with suppress(OSError):
            await asyncio.get_running_loop().connect_accepted_socket(server, connection, ssl=self._context)

    async def _answer(self, request: web.BaseRequest) -> web.Response:
        route = self._routes.get(request.path)
        status, body = await route(request.headers.get("Authorization", "")) if route else (404, b"not found\n")
        response = web.Response(status=status, body=body, headers=_HEADERS)
        response.force_close()
        return response
