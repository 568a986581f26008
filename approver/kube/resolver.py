"""Look up one API server's name without waiting for any other's."""

import asyncio
import socket
from typing import Any

from aiohttp.abc import AbstractResolver, ResolveResult

from approver.threads import in_thread

_LOOKUP_SECONDS = 10


class Resolver(AbstractResolver):
    """The event loop's own resolver has a few threads, which one name that gets no answer can fill.

    This one has a thread for each name that is being looked up, and all its connections share that lookup.
    """

    def __init__(self) -> None:
        self._lookups: dict[tuple[str, int], asyncio.Future[list[ResolveResult]]] = {}

    async def resolve(self, host: str, port: int = 0, family: Any = socket.AF_INET) -> list[ResolveResult]:
        lookup = self._lookups.get((host, port))
        if lookup is None or lookup.done():
            lookup = self._lookups[host, port] = in_thread(lambda: _look_up(host, port, family))
        await asyncio.wait([lookup], timeout=_LOOKUP_SECONDS)
        if not (lookup.done() and lookup.result()):
            raise socket.gaierror
        return lookup.result()

    async def close(self) -> None:
        """A lookup cannot be stopped."""


def _look_up(host: str, port: int, family: int) -> list[ResolveResult]:
    try:
        answers = socket.getaddrinfo(host, port, family, socket.SOCK_STREAM)
    except (OSError, UnicodeError):
        return []
    flags = socket.AI_NUMERICHOST | socket.AI_NUMERICSERV
    return [
        ResolveResult(hostname=host, host=str(address[0]), port=port, family=found, proto=proto, flags=flags)
        for found, _, proto, _, address in answers
    ]
