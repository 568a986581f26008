"""JSON requests to one API server, with its failures put into our own words."""

import json
import time
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, Self
from urllib.parse import urlencode

from approver.errors import SourceError
from approver.kube.fields import Json
from approver.model.sources import Meter, unmetered

if TYPE_CHECKING:
    from approver.kube.transport import Transport

TIMEOUT = 15


class ApiError(SourceError):
    """The server answered, with an error."""

    def __init__(self, status: int, message: str, retry_after: float = 0) -> None:
        super().__init__(f"{message} (HTTP {status})", retry_after)
        self.status = status


class StalledError(SourceError):
    """The server did not answer in time."""


@dataclass(frozen=True)
class Connection:
    transport: "Transport"
    meter: Meter = unmetered
    headers: dict[str, str] = field(default_factory=dict)

    def metered(self, meter: Meter) -> Self:
        return replace(self, meter=meter)

    def acting_as(self, user: str) -> Self:
        return replace(self, headers={"Impersonate-User": user})

    def get(self, path: str, query: dict[str, Any] | None = None, timeout: float = TIMEOUT) -> Json:
        return _decode(self.send("GET", f"{path}?{urlencode(query)}" if query else path, None, timeout))

    def find(self, path: str, timeout: float = TIMEOUT) -> Json | None:
        """Get an object, or None if it does not exist."""
        try:
            return self.get(path, timeout=timeout)
        except ApiError as error:
            if error.status == 404:
                return None
            raise

    def post(self, path: str, body: Json) -> Json:
        return _decode(self.send("POST", path, body))

    def send(self, method: str, path: str, body: Json | None, timeout: float = TIMEOUT) -> bytes:
        started, worked = time.monotonic(), False
        try:
            data = self.transport.exchange(method, path, body and json.dumps(body).encode(), self.headers, timeout)
            worked = True
        except ApiError as error:
            worked = error.status in (404, 409)
            raise
        finally:
            self.meter(time.monotonic() - started, worked)
        return data

    def watch(self, path: str, query: dict[str, Any], timeout: float) -> Iterator[Json]:
        """Open a watch. Failing to open it raises here, and a later break raises from the iterator."""
        started, worked = time.monotonic(), False
        try:
            chunks = self.transport.stream(f"{path}?{urlencode(query)}", self.headers, timeout)
            worked = True
        finally:
            self.meter(time.monotonic() - started, worked)
        return _events(chunks)


def connect(kubeconfig: str | None = None, context: str | None = None) -> Connection:
    from approver.kube.transport import Transport

    return Connection(Transport(kubeconfig, context))


def _events(chunks: Iterator[bytes]) -> Iterator[Json]:
    partial = b""
    for chunk in chunks:
        *lines, partial = (partial + chunk).split(b"\n")
        yield from map(_decode, filter(None, lines))
    if partial:
        raise SourceError("the watch was cut in the middle of an event")


def _decode(data: bytes) -> Json:
    try:
        value = json.loads(data)
    except (ValueError, RecursionError):
        value = None
    if not isinstance(value, dict):
        raise SourceError("the server's answer is not a JSON object; is this a Kubernetes API server?")
    return value
