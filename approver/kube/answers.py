"""Read an API server's answer, and put a failure into our own words."""

import json
import os
import socket
import ssl
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

import aiohttp

from approver.documents import without_deep_values
from approver.errors import ApiError, SourceError, TooLargeError
from approver.kube.fields import Json, text
from approver.model.text import printable

_MAX_RETRY_AFTER = 60


@asynccontextmanager
async def hanging_up(response: aiohttp.ClientResponse) -> AsyncIterator[aiohttp.ClientResponse]:
    """Cut off an answer that we leave unread. A polite close of TLS would read on for as long as the server sends."""
    async with response:
        try:
            yield response
        finally:
            if response.connection and response.connection.transport and not response.content.is_eof():
                response.connection.transport.abort()


async def read(response: aiohttp.ClientResponse, max_bytes: int) -> bytes:
    chunks, size = [], 0
    while chunk := await response.content.readany():
        chunks.append(chunk)
        if (size := size + len(chunk)) > max_bytes:
            raise TooLargeError(f"the server's answer is over {max_bytes >> 20} MiB")
    return b"".join(chunks)


def decode(data: bytes | bytearray) -> Json:
    content = data.decode(errors="replace")
    try:
        try:
            value = json.loads(content)
        except RecursionError:
            value = json.loads(without_deep_values(content))
    except (ValueError, RecursionError):
        value = None
    if not isinstance(value, dict):
        raise SourceError("the server's answer is not a JSON object; is this a Kubernetes API server?")
    return value


def cause(error: Exception, is_secret: bool) -> str:
    """Leave out aiohttp's own text, which can quote a proxy's password or a header."""
    if isinstance(error, aiohttp.ClientHttpProxyError):
        return f"the proxy answered with HTTP {error.status}"
    inner = error.__cause__ or error
    if isinstance(inner, socket.gaierror):
        return "its name does not resolve"
    if isinstance(inner, ssl.SSLError):
        return str(inner.reason) if is_secret else printable(str(inner), 200)
    number = inner.errno if isinstance(inner, OSError) else None
    return os.strerror(number) if number and number > 0 else type(error).__name__


def refusal(response: aiohttp.ClientResponse, body: bytes) -> ApiError:
    try:
        message = text(decode(body), "message")
    except SourceError:
        message = ""
    wait = response.headers.get("Retry-After", "")[:9]
    retry_after = min(int(wait), _MAX_RETRY_AFTER) if wait.isdecimal() else 0
    return ApiError(response.status, printable(message or response.reason or "refused", 500), retry_after)
