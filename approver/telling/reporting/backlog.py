"""Log and review the requests that were settled before this process started, perhaps while no replica ran.

There can be 100,000. To review them during the first list would hold every approval up, and to keep them for later
would take too much memory. So they are listed a second time, in the background.
"""

import asyncio
from collections.abc import Callable

from approver.deciding.listener import Settled
from approver.errors import SourceError, cause_of
from approver.kube.client import Client
from approver.kube.fields import Json
from approver.kube.listing import list_all
from approver.kube.resources import Resource
from approver.log import log
from approver.model.request import Request, State

_POLL_SECONDS = 0.1
_RETRY_SECONDS = 30


class Backlog:
    def __init__(self) -> None:
        self._newest_revision = 0
        self._unsigned: set[str] = set()
        """These get a newer revision when they are signed, so they are known by their uid."""

    def add(self, request: Request) -> None:
        self._newest_revision = max(self._newest_revision, request.revision)
        if not request.signed:
            self._unsigned.add(request.uid)

    async def review(
        self,
        client: Client,
        requests: Resource,
        read: Callable[[Json], Request],
        may_go_on: Callable[[], bool],
        report: Callable[[Settled], None],
    ) -> None:
        async def wait_for_its_turn() -> None:
            await asyncio.sleep(0)
            while not may_go_on():
                await asyncio.sleep(_POLL_SECONDS)

        await wait_for_its_turn()
        while self._newest_revision:
            try:
                async for obj in list_all(client, requests):
                    await wait_for_its_turn()
                    try:
                        request = read(obj)
                    except Exception:  # noqa: BLE001, S112 - the watch has logged it
                        continue
                    is_old = request.revision <= self._newest_revision or request.uid in self._unsigned
                    if is_old and request.state is not State.PENDING:
                        report(Settled(request, obj))
                self._newest_revision, self._unsigned = 0, set()
            except SourceError as error:
                log.error("cannot review earlier requests", error=cause_of(error))
                await asyncio.sleep(_RETRY_SECONDS)
