"""Post Events off the decision path, limited for each node and overall."""

import asyncio

from approver.errors import cause_or_bug
from approver.kube.client import Client
from approver.kube.events import EVENTS, about_request
from approver.log import log
from approver.model.decision import Decision
from approver.model.request import Kind, Request
from approver.telling.reporting.adviser import Adviser
from approver.telling.reporting.allowance import Allowance

REPEAT_SECONDS = 300


class EventRecorder:
    """Queues Events, and posts them one at a time."""

    def __init__(self, client: Client, adviser: Adviser) -> None:
        self._client = client
        self._adviser = adviser
        self._queue: asyncio.Queue[tuple[Request, Decision, float]] = asyncio.Queue(200)
        self._unposted = 0
        self._recent: dict[tuple[str | None, ...], float] = {}
        # Junk under made-up names has an allowance of its own, so that it cannot silence real nodes.
        self._known, self._strangers = Allowance(100, 2), Allowance(50, 5)

    @property
    def is_idle(self) -> bool:
        return not self._unposted

    def record(self, request: Request, decision: Decision, now: float) -> bool:
        """Post an Event if the limits allow. Return False if it is worth trying again later."""
        key = request.node, decision.reason, decision.hold
        if now - self._recent.get(key, 0) < REPEAT_SECONDS:
            return True
        known = bool(decision.hosts) or decision.kind is not Kind.BOOTSTRAP
        if self._queue.full() or not (self._known if known else self._strangers).take(now):
            return not known
        self._recent[key] = now
        self._unposted += 1
        self._queue.put_nowait((request, decision, now))
        return True

    def forget(self, now: float) -> None:
        self._recent = {key: when for key, when in self._recent.items() if now - when < REPEAT_SECONDS}

    async def run(self) -> None:
        last_error = ""
        while True:
            (request, decision, now), error = await self._queue.get(), ""
            event = about_request(request, self._adviser.advise(request, decision), now)
            try:
                await self._client.send("POST", EVENTS.path(), event)
            except Exception as fault:  # noqa: BLE001 - the log has the same news
                if (error := cause_or_bug(fault)) != last_error:
                    log.warning("cannot post Events", error=error)
            last_error = error
            self._unposted -= 1
