"""Take in what the watch of CertificateSigningRequests shows."""

from collections.abc import AsyncIterable, Callable
from dataclasses import replace

from approver.clock import Clock
from approver.daemon.reporting.history import History
from approver.daemon.reporting.logs import log
from approver.daemon.requests.queue import Settlement
from approver.daemon.requests.worker import Worker
from approver.errors import InputError, cause_of
from approver.kube.csr import keep_for_writing, read_request, settled_by
from approver.kube.fields import Json, text
from approver.model.request import CLIENT_SIGNER, SERVING_SIGNER, Request, State
from approver.model.sources import Confirmed, Failed, Listed, Loading, Update
from approver.model.times import TIMELESS
from approver.policy.screening import matches
from approver.settings import Settings

CSR_SOURCE = "csrs"
MAX_NAME = 1024
MAX_KEPT_BYTES = 4096
"""A kubelet's request and metadata take under 1 kB each. Larger ones are not kept, but read again when judged."""


class CsrWatch:
    """The sink of that watch. It feeds the worker's queue, and the history of settled requests."""

    def __init__(
        self, worker: Worker, settings: Settings, nodes: tuple[str, ...], post: Callable[[Update], None], clock: Clock
    ) -> None:
        self.history = History(settings)
        self._worker = worker
        self._queue = worker.queue
        self._settings = settings
        self._nodes = nodes
        self._post = post
        self._clock = clock
        self._current_at = TIMELESS

    async def listed(self, batches: AsyncIterable[list[Json]], as_of: float) -> None:
        self.loading()
        term, history, missing = self._worker.leadership.term, History(self._settings), set(self._queue.pending)
        async for batch in batches:
            for obj in batch:
                missing.discard(text(obj, "metadata", "name"))
                self.take(obj, history, created_unseen=self._current_at - 1)
        for name in missing & self._queue.pending.keys():
            # It may have been approved before it went, so its claim is left to expire.
            self._queue.remove(self._queue.pending[name])
        self.history, self._current_at, self._worker.listed_in_term = history, as_of, term
        self._post(Listed(CSR_SOURCE, {}, as_of))

    def changed(self, obj: Json, *, deleted: bool) -> None:
        self._current_at = self._clock.now()
        request = self.take(obj, self.history)
        if request and deleted:
            self.history.note_deleted(request)
            if one := self._queue.pending.get(request.name):
                self._worker.ended(one, None)

    def take(self, obj: Json, history: History, created_unseen: float = TIMELESS) -> Request | None:
        """Take in one object. A settled one that was created after `created_unseen` is news to us."""
        try:
            request = _read(obj)
        except Exception as error:  # noqa: BLE001 - one object must not harm the others
            log.warning(
                "object set aside", source=CSR_SOURCE, name=text(obj, "metadata", "name")[:100], error=cause_of(error)
            )
            return None
        one = self._queue.pending.get(request.name)
        if one and one.request.uid != request.uid:
            self._queue.remove(one)
            one = None
        if request.state is State.PENDING:
            self._take_pending(request, obj)
            return request
        history.note(request)
        is_ours = request.signer in (CLIENT_SIGNER, SERVING_SIGNER)
        if one:
            self._worker.ended(one, Settlement(_decoded(request, obj, one.request), settled_by(obj)))
        elif is_ours and request.created >= created_unseen:
            self._worker.report_foreign(Settlement(read_request(obj, decode_settled=True), settled_by(obj)), None)
        self._worker.note_settled(request)
        return request

    def _take_pending(self, request: Request, obj: Json) -> None:
        kept = keep_for_writing(obj)
        if max(len(kept), len(text(obj, "spec", "request"))) > MAX_KEPT_BYTES:
            request, kept = replace(request, content=None, defect=""), ""
        if one := self._queue.pending.get(request.name):
            self._queue.update(one, request, kept)
        elif not self._nodes or matches(request.node or "", self._nodes):
            self._queue.add(request, kept, self._clock.now())

    def confirmed(self, as_of: float, skew: float) -> None:
        self._post(Confirmed(CSR_SOURCE, as_of, skew))

    def loading(self) -> None:
        self._post(Loading(CSR_SOURCE))

    def failed(self, error: str) -> None:
        self._post(Failed(CSR_SOURCE, error))


def _read(obj: Json) -> Request:
    request = read_request(obj)
    if request.state is State.PENDING and len(request.name) > MAX_NAME:
        raise InputError(f"its name is over {MAX_NAME} characters long")
    return request


def _decoded(settled: Request, obj: Json, before: Request) -> Request:
    if not before.is_decoded:
        return read_request(obj, decode_settled=True)
    return replace(settled, content=before.content, defect=before.defect, node=before.node)
