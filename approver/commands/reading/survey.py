"""A cluster at one moment, whether read live or from files, and the verdicts on it."""

from collections.abc import Collection
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, NamedTuple

from approver.engine.claims import admitted_node
from approver.engine.index import Index
from approver.engine.judging import Answerer, Judgement, settle
from approver.kube.csr import read_request
from approver.kube.fields import Json
from approver.kube.issued import Issued, read_issued
from approver.model.inventory import Node, Record
from approver.model.request import RETRY_SECONDS, Request, State
from approver.model.sources import Listed, Update
from approver.model.text import listing
from approver.policy.advice.trial import Trial
from approver.policy.inquiry import Inquiry
from approver.policy.review.diagnosis import Diagnosis, diagnose, if_filed_at_all
from approver.policy.review.forecast import next_request
from approver.settings.schema import Settings

if TYPE_CHECKING:
    from approver.kube.client import Client


@dataclass
class Survey:
    settings: Settings
    index: Index
    now: float
    answerer: Answerer
    warnings: list[str] = field(default_factory=list)
    source_warnings: list[str] = field(default_factory=list)
    """Those of the warnings that are about what a source listed."""
    withheld: Collection[str] = ()
    """The sources that the daemon reads and this command chose not to."""
    client: "Client | None" = None
    """None for a dump."""
    every_machine: list[Record] = field(default_factory=list)
    """In scope or not. Only `explain` asks for them."""
    requests: dict[str, Request] = field(default_factory=dict)
    object_warnings: dict[tuple[str, str], list[str]] = field(default_factory=dict)
    """By source and warning, the objects of which their source has that to say."""
    _settled: dict[str, Json] = field(default_factory=dict)

    def apply(self, update: Update) -> None:
        self.index.apply(update)
        health = self.index.health(update.source)
        gap = health.gap and f"Cannot read all of {self.index.source(update.source).scope}: {health.gap}"
        if isinstance(update, Listed):
            warnings = list(filter(None, (health.warning, gap, *update.doubts, *update.set_aside)))
            self.warnings += warnings
            self.source_warnings += warnings
        if health.error:
            self.warnings.append(f"Cannot read {self.index.source(update.source).scope}: {health.error}.")

    def inquiry(self) -> Inquiry:
        return Inquiry(self.index, self.settings, self.now, waive_age=True)

    def trial(self) -> Trial:
        return Trial(self.index, self.settings, self.now)

    def warnings_about(self, source: str) -> list[str]:
        return [
            f"{listing(names)}: {warning}" for (name, warning), names in self.object_warnings.items() if name == source
        ]

    def add_request(self, obj: Json) -> None:
        request = read_request(obj)
        self.requests[request.name] = request
        if request.state is not State.PENDING:
            self._settled[request.name] = obj
        self.index.note_served(request)
        if node := admitted_node(request):
            self.index.note_approved(node, request.approved_at(self.now))

    def decoded(self, request: Request) -> Request:
        settled = self._settled.get(request.name)
        return request if settled is None or request.is_decoded else read_request(settled, decode_settled=True)

    def issued(self, request: Request) -> Issued | None:
        return read_issued(self._settled.get(request.name, {}))

    def in_state(self, state: State) -> list[Request]:
        return [request for request in self.requests.values() if request.state is state]

    def judge(self, requests: list[Request]) -> list[Judgement]:
        return settle(map(self.decoded, requests), self.index, self.settings, self.now, self.answerer)

    def audit(self) -> list[Judgement]:
        """Judge what is pending, and each node's newest request if it was just denied: its kubelet will ask again."""
        in_order = sorted(self.requests.values(), key=lambda request: (request.created, request.revision, request.name))
        newest = {request.node: request for request in in_order if request.node}
        recent = self.now - RETRY_SECONDS
        denied = [r for r in newest.values() if r.state is State.DENIED and r.settled_at >= recent]
        return self.judge(self.in_state(State.PENDING) + denied)

    def forecast(self) -> list[Judgement]:
        return sorted(self.next_requests(self.index.nodes()), key=lambda judgement: judgement.request.name)

    def next_requests(self, nodes: list[Node]) -> list[Judgement]:
        """Judge the serving request that each Node would file next."""
        judged = self.judge([next_request(node, self.now) for node in nodes])
        return [Judgement(request, if_filed_at_all(request, decision)) for request, decision in judged]

    def diagnoses(self, only: str | None = None) -> list[Diagnosis]:
        """Diagnose every node that has a Node or a request, or only one."""
        by_node: dict[str, list[Request]] = {node.name: [] for node in self.index.nodes()}
        for request in self.requests.values():
            if request.node:
                by_node.setdefault(request.node, []).append(request)
        self.next_requests([node for node in self.index.nodes() if only in (None, node.name)])  # For the handshakes.
        denied = [r for r in self.in_state(State.DENIED) if r.settled_at >= self.now - RETRY_SECONDS]
        decisions = {request.name: decision for request, decision in self.judge(self.in_state(State.PENDING) + denied)}
        return [
            diagnose(name, by_node[name], decisions, self.trial()) for name in ([only] if only else sorted(by_node))
        ]


class Reading(NamedTuple):
    """One cluster, as far as a command could read it."""

    cluster: str
    """NAMESPACE/NAME with --all-clusters, and otherwise empty."""
    survey: Survey | None
    error: str = ""
    """Why there is no survey."""

    @property
    def fault(self) -> str:
        return f"The cluster cannot be read: {self.error}"
