"""A proxy on loopback that passes requests to a real server, and breaks those that it is told to."""

import http.client
import json
import socket
import ssl
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

from lab.processes import InThread

_OWN_HEADERS = {"connection", "content-length", "transfer-encoding", "host", "date", "server"}


@dataclass(frozen=True)
class Call:
    method: str
    path: str
    body: bytes
    at: float = field(default_factory=time.monotonic, compare=False)

    @property
    def is_watch(self) -> bool:
        return "watch=1" in self.path

    @property
    def is_verdict(self) -> bool:
        return self.method == "PUT" and self.path.partition("?")[0].endswith("/approval")


@dataclass(frozen=True)
class Refuse:
    """Answer in the server's place."""

    status: int
    retry_after: int = 0
    body: bytes = b""


class LoseAnswer:
    """Let the server act, and hang up."""


Fault = Refuse | LoseAnswer | None


class Proxy(InThread, ThreadingHTTPServer):
    request_queue_size = 128

    def __init__(self, port: int, ca: Path | None = None) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"{'https' if ca else 'http'}://127.0.0.1:{self.server_port}"
        if ca:  # A client sends its token only over TLS, so this shows the API server's own certificate.
            own = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            own.load_cert_chain(ca.with_name("server.crt"), ca.with_name("server.key"))
            self.socket = own.wrap_socket(self.socket, server_side=True, do_handshake_on_connect=False)
        self.calls: list[Call] = []
        self.fault: Callable[[Call], Fault] = lambda _: None
        """Asked before each call is passed on. It may block, to hold the call back."""
        self.mangle: Callable[[Call, bytes], bytes] = lambda _, data: data
        """Applied to each piece of a watch. If it is changed but not emptied, the watch is cut after it."""
        self.watches: dict[_Handler, Call] = {}
        self._port = port
        self._context = ssl.create_default_context(cafile=ca) if ca else None

    def server_close(self) -> None:
        self.drop_watches()
        super().server_close()

    def upstream(self) -> http.client.HTTPConnection:
        if self._context:
            return http.client.HTTPSConnection("127.0.0.1", self._port, context=self._context)
        return http.client.HTTPConnection("127.0.0.1", self._port)

    def drop_watches(self) -> None:
        for handler in list(self.watches):
            with suppress(OSError):
                socket.socket.shutdown(handler.connection, socket.SHUT_RDWR)

    def stall_watches(self) -> None:
        """Keep the open watches open and silent for good, as a load balancer that lost its state does."""
        for handler in list(self.watches):
            handler.stalled = True


class _Handler(BaseHTTPRequestHandler):
    server: Proxy
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    stalled = False

    def handle(self) -> None:
        self._upstream = self.server.upstream()
        with suppress(OSError, http.client.HTTPException):
            super().handle()
        self._upstream.close()
        self.server.watches.pop(self, None)

    def _relay(self) -> None:
        call = Call(self.command, self.path, self.rfile.read(int(self.headers.get("Content-Length", 0))))
        self.server.calls.append(call)
        fault = self.server.fault(call)
        if isinstance(fault, Refuse):
            body = fault.body or json.dumps({"kind": "Status", "message": "injected", "code": fault.status}).encode()
            self._answer(fault.status, [("Retry-After", str(fault.retry_after))] if fault.retry_after else [], body)
            return
        headers = {key: value for key, value in self.headers.items() if key.lower() not in _OWN_HEADERS}
        self._upstream.request(call.method, call.path, call.body, headers)
        response = self._upstream.getresponse()
        if isinstance(fault, LoseAnswer):
            response.read()
            self.close_connection = True
        elif call.is_watch and response.status == 200:
            self._stream(call, response)
        else:
            self._answer(response.status, response.getheaders(), response.read())

    do_GET = do_PUT = do_POST = do_DELETE = _relay  # noqa: N815 - the names that http.server looks for

    def _answer(self, status: int, headers: list[tuple[str, str]], body: bytes) -> None:
        self.send_response(status)
        for key, value in headers:
            if key.lower() not in _OWN_HEADERS:
                self.send_header(key, value)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def _stream(self, call: Call, response: http.client.HTTPResponse) -> None:
        self.server.watches[self] = call
        self.close_connection = True
        self.send_response(200)
        self.send_header("Transfer-Encoding", "chunked")
        self.end_headers()
        while (data := response.read1(1 << 16)) and not self.stalled:
            if sent := self.server.mangle(call, data):
                self.wfile.write(b"%x\r\n%s\r\n" % (len(sent), sent))
                if sent != data:
                    return
        if self.stalled:
            self.rfile.read()
        else:
            self.wfile.write(b"0\r\n\r\n")

    def log_message(self, *_: Any) -> None:
        """The calls are in `calls`."""
