"""The watchers' side of the controller's inbox. Objects are decoded here, on the watchers' own threads."""

import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field

from approver.daemon.ledger import Ledger
from approver.engine.judging import admitted_node
from approver.kube.csr import keep_for_writing, read_request
from approver.kube.fields import Json
from approver.model.request import Request, State
from approver.model.sources import Failed, Loading, Update
from approver.model.times import TIMELESS
from approver.policy.identity import CLAIM_SECONDS
from approver.settings import Settings
from approver.sources.feed import Feed

CSR_SOURCE = "csrs"


@dataclass(frozen=True, slots=True)
class CsrChanged:
    request: Request
    kept: str
    deleted: bool
    seen: float


@dataclass
class CsrsListed:
    ledger: Ledger
    pending: list[CsrChanged] = field(default_factory=list)
    admitted: dict[str, float] = field(default_factory=dict)
    settled_unseen: list[Request] = field(default_factory=list)
    """Those that were settled while the watch was down."""


class FeedSink:
    def __init__(self, feed: Feed, post: Callable[[Update], None]) -> None:
        self._feed = feed
        self._post = post

    def listed(self, objects: Iterable[Json]) -> None:
        self._post(self._feed.listed(objects))

    def changed(self, obj: Json, *, deleted: bool) -> None:
        self._post(self._feed.changed(obj, deleted=deleted))

    def loading(self) -> None:
        self._post(Loading(self._feed.source.name))

    def failed(self, error: str) -> None:
        self._post(Failed(self._feed.source.name, error))


class CsrSink:
    def __init__(self, settings: Settings, post: Callable[[CsrsListed | CsrChanged | Loading | Failed], None]) -> None:
        self._settings = settings
        self._post = post
        self._current_at = TIMELESS

    def listed(self, objects: Iterable[Json]) -> None:
        started, result = time.time(), CsrsListed(Ledger(self._settings))
        for obj in objects:
            request = read_request(obj)
            if request.state is State.PENDING:
                result.pending.append(CsrChanged(request, keep_for_writing(obj), deleted=False, seen=started))
                continue
            result.ledger.note(request)
            if request.settled_at > started - CLAIM_SECONDS and (node := admitted_node(request, self._settings)):
                result.admitted[node] = max(request.settled_at, result.admitted.get(node, 0))
            if request.settled_at >= self._current_at - 1:
                result.settled_unseen.append(read_request(obj, decode_settled=True))
        self._current_at = started
        self._post(result)

    def changed(self, obj: Json, *, deleted: bool) -> None:
        self._current_at = time.time()
        request = read_request(obj)
        kept = keep_for_writing(obj) if request.state is State.PENDING else ""
        self._post(CsrChanged(request, kept, deleted, self._current_at))

    def loading(self) -> None:
        self._post(Loading(CSR_SOURCE))

    def failed(self, error: str) -> None:
        self._post(Failed(CSR_SOURCE, error))
