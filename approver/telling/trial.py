"""Run the rules on a cluster with a proposed change, to check a fix before it is offered."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self, cast

from approver.model import keys
from approver.model.decision import Decision, Verdict
from approver.model.evidence import (
    Addresses,
    Answer,
    Certificate,
    Handshake,
    Inconclusive,
    Lookup,
    Question,
    Sans,
    ServerCertificate,
)
from approver.model.inventory import Item, Node, Record
from approver.model.names import is_ip
from approver.model.request import NODE_PREFIX, Request
from approver.model.sources import Health, Source
from approver.model.text import listing
from approver.model.times import TIMELESS
from approver.policy.facts import Facts
from approver.policy.hosts.assembly import Hosts
from approver.policy.hosts.owners import Owners
from approver.policy.inquiry import Inquiry
from approver.policy.verdict import judge
from approver.sections.rules import Rules
from approver.telling.forecast import next_request


def would_approve(decision: Decision) -> bool:
    """Say whether it is approved, or is a join that only waits for its last fresh reads."""
    return decision.verdict is Verdict.APPROVE or decision.admission is not None


class _Changed:
    """Facts that answer as the real ones do, except where a subclass says otherwise."""

    def __init__(self, facts: Facts) -> None:
        self._facts = facts

    def __getattr__(self, name: str) -> Any:
        return getattr(self._facts, name)


class _WithRecord(_Changed):
    def __init__(
        self, facts: Facts, source: Source, new: Record | None, old: Record | None, domains: tuple[str, ...]
    ) -> None:
        super().__init__(facts)
        self._source, self._old = source, old
        self._new = dict.fromkeys(keys.of_record(new, domains), (new,)) if new else {}

    def items(self, key: str) -> Sequence[Item]:
        return [*self._new.get(key, ()), *(item for item in self._facts.items(key) if item is not self._old)]

    def source(self, name: str) -> Source:
        return self._source if name == self._source.name else self._facts.source(name)

    def clusters(self, source: str) -> Sequence[str]:
        return () if source == self._source.name else self._facts.clusters(source)

    def health(self, source: str) -> Health:
        return Health(loading=False) if source == self._source.name else self._facts.health(source)


class _WithNode(_Changed):
    def __init__(self, facts: Facts, name: str, node: Node | None) -> None:
        super().__init__(facts)
        self._key, self._nodes = keys.node(name), [node] if node else []

    def items(self, key: str) -> Sequence[Item]:
        return self._nodes if key == self._key else self._facts.items(key)


class _WithDomain(_Changed):
    """The facts as they would be with one more domain in policy.domains."""

    def __init__(self, facts: Facts, domain: str) -> None:
        super().__init__(facts)
        self._suffix = f".{domain}"

    def items(self, key: str) -> Sequence[Item]:
        found, bare = self._facts.items(key), key.removesuffix(self._suffix)
        if bare == key or "." in bare or not key.startswith((keys.address(""), keys.provisional(""))):
            return found
        return [*found, *(item for item in self._facts.items(bare) if item not in found)]


class _Hoping(_Changed):
    """Answers never get old here, and what was not asked, or could not be from here, turns out well.

    With `certificate`, every handshake shows that. With `ip`, DNS has every name there.
    """

    def __init__(self, facts: Facts, certificate: Certificate | None = None, ip: str = "") -> None:
        super().__init__(facts)
        self._certificate, self._ip = certificate, ip

    def answer(self, question: Question) -> Answer | None:
        if self._certificate and isinstance(question, Handshake):
            return Answer(self._certificate)
        known = self._facts.answer(question)
        if known is None or isinstance(known.result, Inconclusive):
            if isinstance(question, ServerCertificate):
                return Answer(Sans(()))
            if self._ip and isinstance(question, Lookup):
                return Answer(Addresses((self._ip,)))
        return known and Answer(known.result)


@dataclass(frozen=True)
class Trial:
    """The facts and the settings, as they are or as a change would leave them."""

    facts: Facts
    settings: Rules
    now: float

    @cached_property
    def inquiry(self) -> Inquiry:
        """Return a separate inquiry, so that what a fix consults does not wake the request."""
        return Inquiry(self.facts, self.settings, self.now, waive_age=True)

    def with_record(self, source: Source, new: Record | None, in_place_of: Record | None) -> Self:
        changed = _WithRecord(self.facts, source, new, in_place_of, self.settings.policy.domains)
        return replace(self, facts=cast(Facts, changed))

    def with_node(self, name: str, sans: Sequence[str] = ()) -> Self:
        """Return it as it is once the node has joined, and lists these names and IPs too."""
        node = self.inquiry.node(name) or Node(name)
        node = replace(
            node, addresses=(*node.addresses, *(("InternalIP" if is_ip(san) else "InternalDNS", san) for san in sans))
        )
        return replace(self, facts=cast(Facts, _WithNode(self.facts, name, node)))

    def with_kubelet_of(self, request: Request) -> Self:
        """Return it as it is if the node's kubelet shows a certificate with all that the request asks for."""
        sans = request.content.sans if request.content else ()
        certificate = Certificate(f"{NODE_PREFIX}{request.node}", sans, 0, TIMELESS)
        return replace(self, facts=cast(Facts, _Hoping(self.facts, certificate)))

    def with_names_at(self, ip: str = "") -> Self:
        """Return it as it is if the names that nobody has looked up yet resolve to this IP."""
        return replace(self, facts=cast(Facts, _Hoping(self.facts, ip=ip)))

    def without_node(self, name: str) -> Self:
        return replace(self, facts=cast(Facts, _WithNode(self.facts, name, None)))

    def with_domain(self, domain: str) -> Self:
        changed = self.with_policy(domains=(*self.settings.policy.domains, domain))
        return replace(changed, facts=cast(Facts, _WithDomain(self.facts, domain)))

    def with_policy(self, **changes: Any) -> Self:
        return replace(self, settings=self.settings.with_policy(**changes))

    def with_settings(self, **changes: Any) -> Self:
        return replace(self, settings=self.settings.model_copy(update=changes))

    def judge(self, request: Request) -> Decision:
        return judge(replace(request, hypothetical=True), self.facts, self.settings, self.now)

    def exposes_api_server(self, name: str, before: "Trial") -> str:
        """Say which of the API server's addresses the change would bring within a worker's reach, if any."""
        old, new = (Owners(Hosts(trial.inquiry), name) for trial in (before, self))
        was_its_own = {value for value in old.reach() if not old.api_server_against(value)}
        is_new = (v for v in sorted(new.reach() - was_its_own) if v not in old.reach() or not new.api_server_against(v))
        exposed = [] if new.is_control_plane(name) else list(filter(new.api_server, is_new))
        return f"it would get {listing(exposed)}, which belongs to the API server" if exposed else ""

    def harms(self, name: str, before: "Trial") -> bool:
        """Say whether the node's next serving request would fail here, although it passes without the change."""
        if (node := self.inquiry.node(name)) is None:
            return False
        request = next_request(node, self.now)
        return would_approve(before.judge(request)) and not would_approve(self.judge(request))
