"""Decode what the watch of CertificateSigningRequests shows, and hand it over."""

from collections.abc import AsyncIterable, Callable
from dataclasses import replace

from approver.deciding.listener import Settled
from approver.deciding.worker import Worker
from approver.errors import InputError, SourceError
from approver.kube import limits
from approver.kube.csr import keep_for_writing, read_request
from approver.kube.fields import Json, text
from approver.model.request import CSR_SOURCE, MAX_NAME, Request, State
from approver.model.sources import Confirmed, Failed, Listed, Loading, Update
from approver.sections.rules import Rules
from approver.sources.interface import OnOdd

MAX_KEPT_BYTES = 4096
"""A kubelet's request and metadata take under 1 kB each. Larger ones are not kept, but read again when judged."""


class RequestWatch:
    """The sink of that watch. The worker gets every request that can be read."""

    def __init__(self, worker: Worker, settings: Rules, post: Callable[[Update], None], set_aside: OnOdd) -> None:
        self._worker = worker
        self._settings = settings
        self._post = post
        self._set_aside = set_aside
        self._unreadable = 0

    async def listed(self, batches: AsyncIterable[list[Json]], as_of: float) -> None:
        self.loading()
        self._unreadable = 0
        self._worker.start_list()
        async for batch in batches:
            for obj in batch:
                if request := self._read_or_set_aside(obj):
                    self._hand_over(request, obj)
        self._worker.finish_list()
        self._post(Listed(CSR_SOURCE, {}, as_of))

    def changed(self, obj: Json, *, deleted: bool) -> None:
        if (request := self._read_or_set_aside(obj)) is None:
            return
        if deleted:
            self._worker.saw_deleted(request)
        else:
            self._hand_over(request, obj)

    def _hand_over(self, request: Request, obj: Json) -> None:
        if request.state is not State.PENDING:
            self._worker.saw_settled(Settled(request, obj))
            return
        kept = keep_for_writing(obj)
        if max(len(kept), len(text(obj, "spec", "request"))) > MAX_KEPT_BYTES:
            request, kept = replace(request, content=None, defect=""), ""
        self._worker.saw_pending(request, kept)

    def confirmed(self, as_of: float, skew: float) -> None:
        self._post(Confirmed(CSR_SOURCE, as_of, skew))

    def loading(self) -> None:
        self._post(Loading(CSR_SOURCE))

    def failed(self, error: str) -> None:
        self._post(Failed(CSR_SOURCE, error))

    def read(self, obj: Json) -> Request:
        """Raises whatever a hostile object can cause."""
        request = read_request(obj)
        if request.state is State.PENDING and len(request.name) > MAX_NAME:
            raise InputError(f"its name is over {MAX_NAME} characters long")
        if self._settings.workload_cluster and _requester_text(request) > limits.MOST_REQUESTER_TEXT:
            raise InputError(f"its requester and usages take over {limits.MOST_REQUESTER_TEXT} characters")
        return request

    def _read_or_set_aside(self, obj: Json) -> Request | None:
        try:
            return self.read(obj)
        except Exception as error:  # one object must not harm the others
            self._set_aside(obj, error)
            self._unreadable += 1
            if self._settings.workload_cluster and self._unreadable > limits.MOST_UNREADABLE:
                raise SourceError(f"over {limits.MOST_UNREADABLE:,} requests cannot be read") from error
            return None


def _requester_text(request: Request) -> int:
    values = (request.uid, request.signer, request.username, *request.groups, *request.usages)
    return sum(map(len, values)) + 8 * len(values)
