"""The HTTP side: health probes, and metrics with optional TLS and authentication."""

import hashlib
import socket
import socketserver
import ssl
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from http.server import BaseHTTPRequestHandler
from pathlib import Path
from typing import Any

from prometheus_client import CollectorRegistry, generate_latest

from approver.daemon.logs import log
from approver.errors import InputError, SourceError
from approver.kube.access import review_reader
from approver.kube.connection import Connection

Route = Callable[[str], tuple[int, bytes]]
"""From the Authorization header to a status and a body."""

_REVIEW_SECONDS = 60
_MAX_REVIEWS = 100


def probe(fault: Callable[[], str]) -> Route:
    """Serve a check that returns what is wrong, or nothing."""
    return lambda _: (503, f"{problem}\n".encode()) if (problem := fault()) else (200, b"ok\n")


class MetricsRoute:
    def __init__(self, registry: CollectorRegistry, reviewer: Connection | None) -> None:
        self._registry = registry
        self._reviewer = reviewer
        self._reviews: dict[bytes, tuple[int, float]] = {}
        self._one_review = threading.Lock()

    def __call__(self, authorization: str) -> tuple[int, bytes]:
        try:
            status = self._admit(self._reviewer, authorization) if self._reviewer else 200
            return status, generate_latest(self._registry) if status == 200 else b"not allowed\n"
        except SourceError as error:
            log.error("cannot authenticate a scrape", error=str(error))
        except TimeoutError:
            log.error("the controller did not answer a scrape in time")
        return 503, b"unavailable\n"

    def _admit(self, reviewer: Connection, authorization: str) -> int:
        scheme, _, token = authorization.partition(" ")
        if scheme.lower() != "bearer" or not token.strip():
            return 401
        digest = hashlib.sha256(token.encode()).digest()
        status, expires = self._reviews.get(digest, (0, 0))
        if expires < time.monotonic():
            # One at a time, so that strangers cannot flood the API server through us.
            with self._one_review:
                status = review_reader(reviewer, token.strip(), "/metrics")
                if len(self._reviews) >= _MAX_REVIEWS:
                    self._reviews.clear()
                if status == 200:
                    self._reviews[digest] = status, time.monotonic() + _REVIEW_SECONDS
        return status


class _Handler(BaseHTTPRequestHandler):
    server: "Server"

    def do_GET(self) -> None:
        route = self.server.routes.get(self.path.partition("?")[0])
        status, body = route(self.headers.get("Authorization", "")) if route else (404, b"not found\n")
        self.send_response(status)
        self.send_header("Content-Type", "text/plain; version=0.0.4; charset=utf-8")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_: Any) -> None:
        """Probes and scrapes are not worth a line."""


class Server(socketserver.ThreadingTCPServer):
    allow_reuse_address = True
    daemon_threads = True

    def __init__(
        self, address: tuple[str, int], routes: dict[str, Route], tls: tuple[Path, Path] | None = None
    ) -> None:
        self.routes = routes
        self._tls = tls
        self._context = _tls_context(*tls) if tls else None
        host, port = address
        if ":" in host or (not host and socket.has_dualstack_ipv6()):
            self.address_family = socket.AF_INET6
        try:
            super().__init__(address, _Handler)
        except OSError as error:
            raise InputError(
                f"Cannot serve {' and '.join(routes)} on {host}:{port}: {error.strerror}. "
                "Choose another bind address, or 0 for none."
            ) from error

    def server_bind(self) -> None:
        if self.address_family == socket.AF_INET6:
            self.socket.setsockopt(socket.IPPROTO_IPV6, socket.IPV6_V6ONLY, 0)
        super().server_bind()

    def finish_request(self, request: Any, client_address: Any) -> None:
        request.settimeout(10)
        if self._tls:
            with suppress(InputError):  # In the middle of a rotation, the last good pair serves.
                self._context = _tls_context(*self._tls)
        with suppress(OSError), self._context.wrap_socket(request, server_side=True) if self._context else request as s:
            super().finish_request(s, client_address)


def _tls_context(certificate: Path, key: Path) -> ssl.SSLContext:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    try:
        context.load_cert_chain(certificate, key)
    except OSError as error:
        raise InputError(f"{certificate} and {key} are not a readable certificate and key: {error}") from error
    return context
