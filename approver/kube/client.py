"""JSON requests to one API server. The commands and the daemon share this client."""

import asyncio
import json
import ssl
from collections.abc import AsyncIterator, Iterator
from contextlib import AbstractContextManager, aclosing, asynccontextmanager, contextmanager, nullcontext
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache, partial
from typing import Any, Self
from urllib.parse import urlencode

import aiohttp
from cryptography import x509
from yarl import URL

from approver import __version__
from approver.clock import SYSTEM_CLOCK
from approver.errors import ApiError, SourceError, StalledError, TooLargeError
from approver.kube import answers, limits
from approver.kube.fields import Json
from approver.kube.issued import sans_of
from approver.kube.kubeconfig import find_target
from approver.kube.login import Login
from approver.kube.resolver import Resolver
from approver.model.sources import Meter, unmetered

TIMEOUT = 15
MAX_OBJECT_BYTES = 24 << 20
"""The server takes 3 MiB, which escaping can make six times as long."""
_CONNECT_TIMEOUT = 5
_RETRIES = 10
_MOST_REFUSAL_BYTES = 1 << 20
PROGRAM = "csr-approver"
"""The API server takes this from the User-Agent, and notes it on what we write."""
_HEADERS = {
    "Accept": "application/json",
    "Accept-Encoding": "identity",
    "Content-Type": "application/json",
    "User-Agent": f"{PROGRAM}/{__version__}",
}


class _Pool:
    """Connections, opened on first use."""

    def __init__(self, size: int, resolver: Resolver | None = None) -> None:
        self._size = size
        self.resolver = resolver or Resolver()

    @cached_property
    def session(self) -> aiohttp.ClientSession:
        connector = aiohttp.TCPConnector(limit=self._size, keepalive_timeout=60, resolver=self.resolver)
        jar = aiohttp.DummyCookieJar()
        return aiohttp.ClientSession(connector=connector, headers=_HEADERS, cookie_jar=jar, auto_decompress=False)

    async def close(self) -> None:
        if session := self.__dict__.pop("session", None):
            await session.close()


@dataclass(frozen=True)
class Client:
    login: Login
    meter: Meter = unmetered
    impersonated: str = ""
    impersonated_groups: tuple[str, ...] = ()
    is_patient: bool = True
    pool: _Pool = field(default_factory=partial(_Pool, 100))
    share: limits.TimeShare | None = None
    """Set for a workload cluster, which is held to the `limits`."""

    @property
    def server(self) -> str:
        """Name the server, for messages."""
        return "the cluster's API server" if self.login.target.is_secret else self.login.server

    @property
    def skew(self) -> float:
        """Return how far the server's clock was ahead of ours at its last answer."""
        return self.login.skew

    def metered(self, meter: Meter) -> Self:
        return replace(self, meter=meter)

    def without_retries(self) -> Self:
        """Return a client for a caller that has deadlines and a loop of its own."""
        return replace(self, is_patient=False)

    def acting_as(self, user: str, *groups: str) -> Self:
        return replace(self, impersonated=user, impersonated_groups=groups)

    def on_one_connection(self) -> Self:
        """Return a client whose calls all reach the same server behind a balancer. Close it after use."""
        return replace(self, pool=_Pool(1, self.pool.resolver))

    def counting(self) -> AbstractContextManager[None]:
        """Count some work toward this cluster's share of the processor."""
        return self.share.counting() if self.share else nullcontext()

    async def keep_to_share(self) -> None:
        if self.share:
            await self.share.pause()

    @property
    def most_bytes(self) -> int:
        return limits.MOST_BYTES if self.share else MAX_OBJECT_BYTES

    def decode(self, data: bytes | bytearray) -> Json:
        if self.share is None:
            return answers.decode(data)
        with self.share.counting():
            limits.check_values(data)
            return answers.decode(data)

    async def aclose(self) -> None:
        await self.pool.close()

    async def server_addresses(self) -> tuple[str, ...]:
        """Return the names and IPs in the certificate that the server shows us now. Raises SourceError."""
        async with aclosing(self.on_one_connection()) as new_connection:
            await new_connection.send_ignoring((401, 403, 404), "GET", "/version", None)
        if not self.login.server.startswith("https:"):
            return ()
        if (presented := self.login.tls.last_presented) is None:
            raise SourceError("the credentials changed while the server's certificate was read")
        return sans_of(x509.load_der_x509_certificate(presented))

    async def log_in(self) -> None:
        """Have credentials ready, so that the next call starts at once. Raises SourceError."""
        await self.login.headers()

    async def get(
        self, path: str, query: Json | None = None, timeout: float = TIMEOUT, max_bytes: int = MAX_OBJECT_BYTES
    ) -> Json:
        return self.decode(
            await self.send("GET", f"{path}?{urlencode(query)}" if query else path, None, timeout, max_bytes)
        )

    async def find(self, path: str, timeout: float = TIMEOUT) -> Json | None:
        """Get an object, or None if it does not exist."""
        try:
            return await self.get(path, timeout=timeout)
        except ApiError as error:
            if error.status == 404:
                return None
            raise

    async def delete(self, path: str) -> None:
        """An object that is already gone counts as deleted."""
        await self.send_ignoring((404,), "DELETE", path, None)

    async def send_ignoring(self, statuses: tuple[int, ...], method: str, path: str, body: Json | None) -> None:
        try:
            await self.send(method, path, body)
        except ApiError as error:
            if error.status not in statuses:
                raise

    async def post(self, path: str, body: Json) -> Json:
        return self.decode(await self.send("POST", path, body))

    async def send(
        self,
        method: str,
        path: str,
        body: Json | bytes | None,
        timeout: float = TIMEOUT,
        max_bytes: int = MAX_OBJECT_BYTES,
        *,
        retry: bool = True,
    ) -> bytes:
        """As client-go does, try again up to 10 times when the server is throttling or names a time to come back."""
        retries = _RETRIES if retry and self.is_patient else 0
        # A busy server queues a call for a quarter of its timeout, by default 15 s, before it answers 429.
        path += f"{'&' if '?' in path else '?'}timeout={timeout:g}s"
        while True:
            try:
                with self._measured(), self._translated():
                    async with answers.hanging_up(await self._open(method, path, body, timeout)) as response:
                        return await answers.read(response, min(max_bytes, self.most_bytes))
            except ApiError as error:
                if not (retries and (error.status == 429 or (error.status >= 500 and error.retry_after))):
                    raise
                retries -= 1
                await asyncio.sleep(error.retry_after or 1)

    @asynccontextmanager
    async def watch(self, path: str, query: Json, timeout: float) -> AsyncIterator[AsyncIterator[Json]]:
        """Open a watch. Its events end early if the connection is dropped, which loses nothing."""
        with self._measured(), self._translated():
            response = await self._open("GET", f"{path}?{urlencode(query)}", None, timeout)
        async with answers.hanging_up(response):
            yield _Events(response.content, self)

    async def _open(self, method: str, path: str, body: Json | bytes | None, timeout: float) -> aiohttp.ClientResponse:
        login = self.login
        headers = await login.headers()
        if self.impersonated:
            headers = [header for header in headers if not header[0].startswith("Impersonate-")]
            headers.append(("Impersonate-User", self.impersonated))
            headers += [("Impersonate-Group", group) for group in self.impersonated_groups]
        if method == "PATCH":
            headers = [*headers, ("Content-Type", "application/merge-patch+json")]
        response = await self.pool.session.request(
            method,
            URL(login.server + path, encoded=True),
            data=json.dumps(body).encode() if isinstance(body, dict) else body,
            headers=headers,
            allow_redirects=False,
            proxy=login.proxy,
            ssl=login.tls,
            server_hostname=login.target.cluster.tls_server_name or None,
            timeout=_timeout(timeout),
            middlewares=() if method == "GET" else (self._send_once,),
        )
        login.note_date(response.headers.get("Date", ""))
        if response.status < 300:
            return response
        if response.status == 401:
            login.refused()
        async with answers.hanging_up(response):
            raise answers.refusal(response, await answers.read(response, _MOST_REFUSAL_BYTES))

    async def _send_once(self, request: aiohttp.ClientRequest, send: Any) -> aiohttp.ClientResponse:
        """Keep aiohttp from repeating a write whose answer was lost, which would then look like a conflict."""
        with self._translated():
            response: aiohttp.ClientResponse = await send(request)
            return response

    @contextmanager
    def _measured(self) -> Iterator[None]:
        started = SYSTEM_CLOCK.elapsed()
        try:
            yield
        except SourceError as error:
            worked = isinstance(error, TooLargeError) or (isinstance(error, ApiError) and error.status in (404, 409))
            self.meter(SYSTEM_CLOCK.elapsed() - started, worked)
            raise
        self.meter(SYSTEM_CLOCK.elapsed() - started, True)

    @contextmanager
    def _translated(self) -> Iterator[None]:
        try:
            yield
        except TimeoutError as error:
            raise StalledError(f"{self.server} stopped answering") from error
        except (aiohttp.ClientError, OSError, ValueError) as error:
            if isinstance(error, ssl.SSLError) or isinstance(error.__cause__, ssl.SSLError):
                self.login.refused()
            raise SourceError(
                f"the connection to {self.server} failed: {answers.cause(error, self.login.target.is_secret)}"
            ) from error


@lru_cache(maxsize=32)
def _timeout(total: float) -> aiohttp.ClientTimeout:
    return aiohttp.ClientTimeout(total=total, sock_connect=_CONNECT_TIMEOUT)


def connect(kubeconfig: str | None = None, context: str | None = None, *, pod_first: bool = False) -> Client:
    """Raises InputError. No connection is opened yet."""
    return Client(Login(partial(find_target, kubeconfig, context, pod_first=pod_first)))


class _Events:
    def __init__(self, stream: aiohttp.StreamReader, client: Client) -> None:
        self._stream = stream
        self._client = client
        self._buffer = bytearray()

    def __aiter__(self) -> Self:
        return self

    async def __anext__(self) -> Json:
        """Cancelling this loses nothing."""
        searched = 0
        while (end := self._buffer.find(b"\n", searched)) < 0:
            if (searched := len(self._buffer)) > self._client.most_bytes:
                self._buffer.clear()
                raise TooLargeError(f"a watch event is over {self._client.most_bytes >> 20} MiB")
            try:
                chunk = await self._stream.readany()
            except TimeoutError as error:
                raise StalledError(f"{self._client.server} stopped answering") from error
            except (aiohttp.ClientError, OSError):
                chunk = b""
            if not chunk:
                raise StopAsyncIteration
            self._buffer += chunk
        line = self._buffer[:end]
        del self._buffer[: end + 1]
        return self._client.decode(line)
