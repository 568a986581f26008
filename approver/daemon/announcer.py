"""Post Events off the decision path, limited for each node and overall."""

import time
from functools import partial

from approver.daemon.logs import log
from approver.engine.workers import Workers
from approver.errors import SourceError
from approver.kube.connection import Connection
from approver.kube.events import post_event
from approver.model.decision import Decision
from approver.model.request import Kind, Request

REPEAT_SECONDS = 300


class _Bucket:
    def __init__(self, size: int, seconds_each: float) -> None:
        self._size = size
        self._seconds_each = seconds_each
        self._empty_at = 0.0

    def take(self, now: float) -> bool:
        empty_at = max(self._empty_at, now - self._size * self._seconds_each) + self._seconds_each
        if empty_at <= now:
            self._empty_at = empty_at
        return empty_at <= now


class Announcer:
    def __init__(self, connection: Connection) -> None:
        self.workers = Workers("events", 1)
        self._connection = connection
        self._recent: dict[tuple[str | None, str], float] = {}
        # Junk under made-up names has a bucket of its own, so that it cannot silence real nodes.
        self._known, self._strangers = _Bucket(100, 2), _Bucket(50, 5)
        self._queued = self._posted = 0
        self._last_error = ""

    @property
    def is_idle(self) -> bool:
        return self._queued == self._posted

    def announce(self, request: Request, decision: Decision, now: float) -> bool:
        """Post an Event if the limits allow. Return False if it is worth trying again later."""
        key = request.node, decision.reason
        if now - self._recent.get(key, 0) < REPEAT_SECONDS:
            return True
        known = bool(decision.hosts) or decision.kind is not Kind.BOOTSTRAP
        if not (self._known if known else self._strangers).take(now):
            return not known
        self._recent[key] = now
        self._queued += 1
        self.workers.submit(partial(self._post, request, decision))
        return True

    def forget(self, now: float) -> None:
        self._recent = {key: when for key, when in self._recent.items() if now - when < REPEAT_SECONDS}

    def _post(self, request: Request, decision: Decision) -> None:
        try:
            post_event(self._connection, request, decision, time.time())
            self._last_error = ""
        except SourceError as error:
            if str(error) != self._last_error:
                log.warning("cannot post Events", error=str(error))
            self._last_error = str(error)
        self._posted += 1
