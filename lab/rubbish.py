"""API servers that answer rubbish on purpose, as the administrator of one workload cluster could make theirs."""

import json
import signal
import socket
import ssl
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import count
from multiprocessing import get_context
from multiprocessing.queues import Queue
from pathlib import Path
from typing import Any
from urllib.parse import parse_qsl, urlsplit

from lab import kubelet
from lab.objects import Json, Objects, plain
from lab.plane import ControlPlane
from lab.processes import InThread

Answer = Callable[[dict[str, str]], Iterable[bytes] | None]
"""From a query to the pieces of the answer, or None for an ordinary empty one."""
SILENT_NAME = "api.silent.test"
_REQUESTS = "certificatesigningrequests"


def _page(items: Iterable[Json] = (), token: str = "") -> list[bytes]:
    return [json.dumps({"metadata": {"resourceVersion": "1", "continue": token}, "items": list(items)}).encode()]


def _hosts(content: str) -> Answer:
    page = _page([plain("v1", "ConfigMap", "csr-approver-hosts", "kube-system", data={"hosts.yaml": content})])
    return lambda query: None if "watch" in query else page


def _huge_event(query: dict[str, str]) -> Iterable[bytes] | None:
    return (b'{"type":"ADDED","object":{"a":[', *[b"{}," * 100_000] * 80, b"{}]}}\n") if "watch" in query else None


def _unreadable_events(query: dict[str, str]) -> Iterable[bytes] | None:
    event = b'{"type":"MODIFIED","object":{"metadata":{"name":"r%d","creationTimestamp":"never"}}}\n'
    return (event % number for number in count()) if "watch" in query else None


def _wide_nodes() -> Answer:
    node = Objects().node("NAME")
    node["status"]["addresses"] = [{"type": "InternalDNS", "address": f"NAME-{n}.example"} for n in range(25_000)]
    model = json.dumps(node).encode()

    def pieces(first: int, limit: int) -> Iterator[bytes]:
        yield b'{"metadata":{"resourceVersion":"1","continue":"%d"},"items":[' % (first + limit)
        yield from (b"," * (n > first) + model.replace(b"NAME", b"n%d" % n) for n in range(first, first + limit))
        yield b"]}"

    return lambda query: pieces(int(query.get("continue", 0)), int(query["limit"])) if "limit" in query else None


def kinds() -> dict[str, tuple[str, Answer]]:
    """By a cluster's name, the resource that its server is wrong about, and what it answers."""
    aliases = "- &a {name: a, addresses: [192.0.2.1]}\n" + "- *a\n" * 198_000
    return {
        "aliases": ("configmaps", _hosts(aliases)),
        "names": ("configmaps", _hosts("".join(f"- host-{number}\n" for number in range(65_000)))),
        "huge-event": (_REQUESTS, _huge_event),
        "endless": (_REQUESTS, lambda query: _page(token=str(time.monotonic()))),
        "unreadable": (_REQUESTS, _unreadable_events),
        "wide-nodes": ("nodes", _wide_nodes()),
    }


class Rubbish(InThread, ThreadingHTTPServer):
    """Shows the certificate in a real control plane's folder, so that its kubeconfig fits."""

    request_queue_size = 128

    def __init__(self, folder: Path, plural: str, answer: Answer) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(folder / "server.crt", folder / "server.key")
        self.socket = context.wrap_socket(self.socket, server_side=True, do_handshake_on_connect=False)
        self.url = f"https://127.0.0.1:{self.server_port}"
        self.plural, self.answer = plural, answer
        self.calls = 0


class _Handler(BaseHTTPRequestHandler):
    server: Rubbish
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self) -> None:
        with suppress(OSError):
            super().handle()

    def do_GET(self) -> None:
        self.server.calls += 1
        address = urlsplit(self.path)
        query = {key: value for key, value in parse_qsl(address.query) if key != "timeout"}
        pieces = self.server.answer(query) if address.path.endswith(self.server.plural) else None
        self.send_response(200 if query else 404)
        self.send_header("Transfer-Encoding", "chunked")
        self.end_headers()
        if pieces is None and "watch" in query:
            time.sleep(int(query["timeoutSeconds"]))
            pieces = ()
        for piece in _page() if pieces is None else pieces:
            self.wfile.write(b"%x\r\n%s\r\n" % (len(piece), piece))
        self.wfile.write(b"0\r\n\r\n")

    def log_message(self, *_: Any) -> None:
        """Only their number matters."""


def _serve_all(folder: Path, addresses: "Queue[dict[str, str]]") -> None:
    with ExitStack() as stack:
        addresses.put({name: stack.enter_context(Rubbish(folder, *how)).url for name, how in kinds().items()})
        signal.pause()


@contextmanager
def in_own_process(plane: ControlPlane) -> Iterator[dict[str, str]]:
    """Yield each kind's address. In the benchmark's process, they would slow the timing itself."""
    spawning = get_context("spawn")
    addresses: Queue[dict[str, str]] = spawning.Queue()
    (process := spawning.Process(target=_serve_all, args=(plane.folder, addresses), daemon=True)).start()
    try:
        yield addresses.get(timeout=60)
    finally:
        process.kill()


@contextmanager
def silent_resolver() -> Iterator[None]:
    """In the sandbox, make every name but localhost wait for a DNS server that never answers."""
    resolver = "nameserver 127.0.0.1\noptions timeout:30 attempts:5\n"
    kubelet.replace_etc(
        {"resolv.conf": resolver, "hosts": "127.0.0.1 localhost\n", "nsswitch.conf": "hosts: files dns\n"}
    )
    with socket.socket(type=socket.SOCK_DGRAM) as server:
        server.bind(("127.0.0.1", 53))
        yield
