"""A cluster at one moment, whether read live or from files, and the verdicts on it."""

from dataclasses import dataclass, field
from functools import partial
from itertools import starmap
from typing import NamedTuple

from approver.commands.reading.judging import settle
from approver.commands.reading.origin import Origin
from approver.engine.claims import admitted_node
from approver.engine.index import Index
from approver.kube.csr import read_request
from approver.kube.fields import Json, text
from approver.kube.issued import Issued, read_issued
from approver.model.decision import Decision, Judgement
from approver.model.evidence import Answer
from approver.model.inventory import Node
from approver.model.request import RETRY_SECONDS, Request, State
from approver.model.sources import Listed, Update
from approver.policy.inquiry import Inquiry
from approver.settings.schema import Settings
from approver.telling.forecast import next_request
from approver.telling.review.conditions import Diagnosis
from approver.telling.review.daemons_view import may_have_an_event, with_the_daemons_view
from approver.telling.review.diagnosis import diagnose, look_at_its_kubelet
from approver.telling.review.risk import if_filed_at_all
from approver.telling.trial import Trial


@dataclass
class Survey:
    origin: Origin
    index: Index
    now: float = 0
    warnings: list[str] = field(default_factory=list)
    object_warnings: dict[str, list[str]] = field(default_factory=dict)
    """By warning, the objects of which their source has that to say. Only `doctor` shows these."""
    objects: dict[str, list[Json]] = field(default_factory=dict)
    """If the command asked for them: by source, what it needs of each object."""
    requests: dict[str, Request] = field(default_factory=dict)
    request_objects: dict[str, Json] = field(default_factory=dict)
    events: dict[str, Json] = field(default_factory=dict)
    """The daemon's last Event about each request that has one."""
    is_a_trial: bool = False
    """The settings are the operator's own, and may not be the daemon's."""

    @property
    def settings(self) -> Settings:
        return self.origin.settings

    def apply(self, update: Update) -> None:
        self.index.apply(update)
        health = self.index.health(update.source)
        gap = health.gap and f"Cannot read all of {self.index.source(update.source).scope}: {health.gap}"
        if isinstance(update, Listed):
            self.warnings += filter(None, (health.warning, gap, *update.doubts, *update.set_aside))

    def outages(self) -> list[str]:
        errors = ((source, self.index.health(name).error) for name, source in self.index.all_sources.items())
        return [f"Cannot read {source.scope}: {error}." for source, error in errors if error]

    def inquiry(self) -> Inquiry:
        return Inquiry(self.index, self.settings, self.now, waive_age=True)

    def trial(self) -> Trial:
        return Trial(self.index, self.settings, self.now)

    def add_request(self, obj: Json) -> None:
        request = read_request(obj)
        self.requests[request.name], self.request_objects[request.name] = request, obj
        self.index.note_served(request)
        if node := admitted_node(request):
            self.index.note_approved(node, request.approved_at(self.now))

    def decoded(self, request: Request) -> Request:
        if request.state is State.PENDING or request.is_decoded:
            return request
        return read_request(self.request_objects[request.name], decode_settled=True)

    def issued(self, request: Request) -> Issued | None:
        return read_issued(self.request_objects.get(request.name, {}))

    def in_state(self, state: State) -> list[Request]:
        return [request for request in self.requests.values() if request.state is state]

    def judge(self, requests: list[Request]) -> list[Judgement]:
        return settle(
            map(self.decoded, requests), self.index, self.settings, self.now, partial(self.origin.answer, self.index)
        )

    def judge_beside_the_daemon(self, requests: list[Request]) -> list[Judgement]:
        def compare(request: Request, decision: Decision) -> Judgement:
            if (event := self.events.get(request.name)) and may_have_an_event(request, decision, self.now):
                reason, message = text(event, "reason"), text(event, "message")
                decision = with_the_daemons_view(decision, reason, message, self.index, is_a_trial=self.is_a_trial)
            return Judgement(request, decision)

        return list(starmap(compare, self.judge(requests)))

    def audit(self) -> list[Judgement]:
        """Judge what is pending, and each node's newest request if it was just denied: its kubelet will ask again."""
        in_order = sorted(self.requests.values(), key=lambda request: (request.created, request.revision, request.name))
        newest = {request.node: request for request in in_order if request.node}
        recent = self.now - RETRY_SECONDS
        denied = [r for r in newest.values() if r.state is State.DENIED and r.settled_at >= recent]
        return self.judge_beside_the_daemon(self.in_state(State.PENDING) + denied)

    def forecast(self) -> list[Judgement]:
        return sorted(self.next_requests(self.index.nodes()), key=lambda judgement: judgement.request.name)

    def next_requests(self, nodes: list[Node]) -> list[Judgement]:
        """Judge the serving request that each Node would file next."""
        judged = self.judge([next_request(node, self.now) for node in nodes])
        return [Judgement(request, if_filed_at_all(request, decision)) for request, decision in judged]

    def _look_at(self, node: Node) -> None:
        """Under most settings no rule makes a handshake, and only that shows a kubelet that never asks."""
        if (question := look_at_its_kubelet(node, self.index)) and not self.index.answer(question):
            self.index.answers[question] = Answer(self.origin.answer(self.index, {question})[question])

    def diagnoses(self, only: str | None = None) -> list[Diagnosis]:
        """Diagnose every node that has a Node or a request, or only one."""
        by_node: dict[str, list[Request]] = {node.name: [] for node in self.index.nodes()}
        for request in self.requests.values():
            if (name := request.node or request.poses_as) and only in (None, name):
                by_node.setdefault(name, []).append(self.decoded(request))
        self.next_requests([node for node in self.index.nodes() if only in (None, node.name)])  # For the handshakes.
        if only and (node := self.index.node(only)) and not any(r.state is State.PENDING for r in by_node[only]):
            self._look_at(node)
        denied = [r for r in self.in_state(State.DENIED) if r.settled_at >= self.now - RETRY_SECONDS]
        judged = self.judge_beside_the_daemon(self.in_state(State.PENDING) + denied)
        decisions = {request.name: decision for request, decision in judged}
        return [
            diagnose(name, by_node.get(name, ()), decisions, self.trial())
            for name in ([only] if only else sorted(by_node))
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
