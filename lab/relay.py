"""A TCP relay on loopback that can be cut, as a network partition would: connections stay open and silent."""

import socket
import socketserver
import threading
from contextlib import suppress

from lab.processes import InThread


class Relay(InThread, socketserver.ThreadingTCPServer):
    daemon_threads = True
    request_queue_size = 256

    def __init__(self, port: int) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.port = self.server_address[1]
        self.upstream_port = port
        self.is_cut = False
        self.clients: list[socket.socket] = []

    def drop_connections(self) -> None:
        for client in self.clients:
            with suppress(OSError):
                client.shutdown(socket.SHUT_RDWR)


class _Handler(socketserver.BaseRequestHandler):
    server: Relay

    def handle(self) -> None:
        self.server.clients.append(self.request)
        with suppress(OSError), socket.create_connection(("127.0.0.1", self.server.upstream_port)) as upstream:
            threading.Thread(target=self._pump, args=(upstream, self.request), daemon=True).start()
            self._pump(self.request, upstream)

    def _pump(self, source: socket.socket, sink: socket.socket) -> None:
        with suppress(OSError):
            sink.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            while data := source.recv(1 << 16):
                if not self.server.is_cut:
                    sink.sendall(data)
            sink.shutdown(socket.SHUT_RDWR)
