"""Fetch evidence on demand, each kind in a bounded pool of its own so that a slow one holds up no other."""

import time
from collections.abc import Callable
from functools import partial

from approver.engine.workers import Workers
from approver.errors import SourceError
from approver.kube.connection import Connection
from approver.model.evidence import Failure, Handshake, Lookup, NodeRead, Question, Result
from approver.model.sources import Meter, unmetered
from approver.settings import Settings
from approver.sources import cluster, kubelet

Delivery = Callable[[Question, Result], None]


class Fetcher:
    def __init__(
        self, connection: Connection, settings: Settings, meter: Callable[[str], Meter] = lambda _: unmetered
    ) -> None:
        self.pools = {NodeRead: Workers("read", 8), Handshake: Workers("handshake", 16), Lookup: Workers("dns", 16)}
        self._connection = connection
        self._nameservers = settings.dns.nameservers if settings.dns else ()
        self._meter = meter

    def start(self, question: Question, deliver: Delivery) -> None:
        """`deliver` is called on a worker's thread."""
        self.pools[type(question)].submit(partial(self._answer, question, deliver))

    def _answer(self, question: Question, deliver: Delivery) -> None:
        started = time.monotonic()
        try:
            result = self._fetch(question)
        except SourceError as error:
            result = Failure(str(error))
        except Exception as error:  # noqa: BLE001 - the peer is the requester's choice, and must not end a worker
            result = Failure(f"the answer could not be read ({type(error).__name__})")
        name = {NodeRead: "nodes", Handshake: "kubelet", Lookup: "dns"}[type(question)]
        self._meter(name)(time.monotonic() - started, not isinstance(result, Failure))
        deliver(question, result)

    def _fetch(self, question: Question) -> Result:
        match question:
            case NodeRead():
                return cluster.fetch_node(self._connection, question)
            case Handshake():
                return kubelet.shake_hands(question)
            case Lookup():
                from approver.sources import dns

                return dns.resolve(self._nameservers, question)
