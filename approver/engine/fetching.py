"""Fetch evidence on demand. Each kind has its own limit, so that a slow one holds up no other."""

import asyncio
from collections.abc import Awaitable, Callable, Iterable
from contextlib import AbstractAsyncContextManager, nullcontext
from weakref import WeakValueDictionary

from approver.clock import SYSTEM_CLOCK
from approver.engine import kubelets
from approver.errors import cause_or_bug
from approver.kube.client import Client
from approver.kube.fields import moment
from approver.kube.resources import NODE_LEASES, NODES
from approver.model.evidence import (
    Failure,
    Handshake,
    Inconclusive,
    Lookup,
    NoCertificateYet,
    NodeRead,
    NodeStatus,
    ObjectRead,
    Question,
    Reread,
    Result,
    Sans,
    ServerCertificate,
)
from approver.model.inventory import Family, Item
from approver.model.sources import Meter, unmetered
from approver.settings.schema import Settings
from approver.sources.cluster.nodes import read_node
from approver.sources.probes import handshake

_READ_SECONDS = 10
Rereader = Callable[[ObjectRead], Awaitable[Item | None]]

_AT_ONCE = 16
_HANDSHAKES_AT_ONCE = 256
"""A silent kubelet keeps its place for seconds and costs only a socket, so many must fit beside those that answer."""
_LOOKUPS_AT_ONCE = 192
"""One domain gets only _AT_ONCE of these, so that a zone that does not answer leaves room for the others."""
_METERED_AS = {NodeRead: Family.NODES.value, Handshake: "kubelet", Lookup: "dns"}


def _is_an_answer(result: Result) -> bool:
    return isinstance(result, NoCertificateYet) or not isinstance(result, Failure)


async def _never_stale(question: ObjectRead) -> Item | None:
    raise NotImplementedError("only a running watch is read again")


class Fetcher:
    """Answers questions. Any error is returned as a Failure."""

    def __init__(
        self,
        client: Client,
        settings: Settings,
        reread: Rereader = _never_stale,
        meter: Callable[[str], Meter] = lambda _: unmetered,
        *,
        is_command: bool = False,
    ) -> None:
        self._is_command = is_command
        self._published_ca: asyncio.Task[kubelets.Authority] | None = None
        self._client = client
        self._nameservers = settings.dns.nameservers if settings.dns else ()
        self._reread = reread
        self._meter = meter
        self._limits: dict[type, asyncio.Semaphore] = {
            kind: asyncio.Semaphore(_AT_ONCE) for kind in (NodeRead, ObjectRead, ServerCertificate)
        }
        self._limits[Handshake] = asyncio.Semaphore(_HANDSHAKES_AT_ONCE)
        self._limits[Lookup] = asyncio.Semaphore(_LOOKUPS_AT_ONCE)
        self._zones = WeakValueDictionary[str, asyncio.Semaphore]()
        self._starting = asyncio.Lock()

    async def answer_all(self, questions: Iterable[Question]) -> dict[Question, Result]:
        questions = list(questions)
        return dict(zip(questions, await asyncio.gather(*map(self._answer, questions)), strict=True))

    async def _answer(self, question: Question) -> Result:
        async with self._limit_of_its_zone(question), self._limits[type(question)]:
            started = SYSTEM_CLOCK.elapsed()
            try:
                result = await self._fetch(question)
            except Exception as error:  # noqa: BLE001 - the peer may be the requester's choice
                result = Failure(cause_or_bug(error))
        if name := _METERED_AS.get(type(question)):
            self._meter(name)(SYSTEM_CLOCK.elapsed() - started, _is_an_answer(result))
        return result

    def _limit_of_its_zone(self, question: Question) -> AbstractAsyncContextManager[None]:
        if not isinstance(question, Lookup):
            return nullcontext()
        return self._zones.setdefault(question.name.partition(".")[2], asyncio.Semaphore(_AT_ONCE))

    async def _fetch(self, question: Question) -> Result:
        match question:
            case NodeRead():
                return await _fetch_node(self._client, question)
            case ObjectRead():
                return Reread(await self._reread(question))
            case Handshake():
                return await self._shake_hands(question)
            case ServerCertificate():
                return Sans(await self._client.server_addresses())
            case Lookup():
                from approver.sources.probes import dns

                return await dns.resolve(self._nameservers, question)

    async def _shake_hands(self, question: Handshake) -> Result:
        # An open handshake takes about 100 KB. If they start one by one, most have ended before many are open.
        async with self._starting:
            await asyncio.sleep(0)
        try:
            return await handshake.shake_hands(question.ip, question.port, question.ca or await self._cluster_ca())
        except handshake.HandshakeError as error:
            if self._is_command and not error.could_connect:
                return Inconclusive(f"this computer cannot reach {question.ip} port {question.port}")
            return error.failure

    async def _cluster_ca(self) -> str:
        if not self._is_command:
            return kubelets.connection_authority(self._client).pem
        self._published_ca = self._published_ca or asyncio.create_task(kubelets.published_authority(self._client))
        return (await self._published_ca).pem


async def _fetch_node(client: Client, question: NodeRead) -> NodeStatus:
    """Read a Node and its Lease past the watch, which may lag."""
    node = await client.find(NODES.path(question.node), _READ_SECONDS)
    lease = await client.find(NODE_LEASES.path(question.node), _READ_SECONDS) if question.with_lease else None
    return NodeStatus(read_node(node) if node else None, moment(lease, "spec", "renewTime"))
