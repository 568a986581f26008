"""What one decision has read, which sources it found out of order, and what it still needs."""

from typing import TypeVar

from approver.errors import is_forbidden
from approver.model import keys
from approver.model.decision import Key
from approver.model.evidence import Failure, Need, Question, Sync
from approver.model.inventory import Family, Node, Revocation, Role
from approver.model.sources import Source
from approver.model.text import listing, show
from approver.model.times import TIMELESS
from approver.policy.facts import Facts
from approver.sections.rules import Rules

MAX_DATA_AGE = 60
CLAIM_SECONDS = 15 * 60
"""An approved join holds its name for this long, while its Node is yet to appear."""
_ASK_DOCTOR = "Run `csr-approver doctor` to check access to the source."
T = TypeVar("T")


class Inquiry:
    def __init__(self, facts: Facts, settings: Rules, now: float, *, waive_age: bool = False) -> None:
        self.facts = facts
        self.settings = settings
        self.policy = settings.policy
        self.now = now
        """By our own clock, which stamps what we read."""
        self.outages: list[tuple[str, str]] = []
        """What could not be read, each with a hint."""
        self.unread: set[str] = set()
        """The families of the sources among those. Any other outage is noted as an empty text."""
        self.keys: set[Key] = set()
        self.needs: set[Need] = set()
        self.polls: set[str] = set()
        self.recheck_at = TIMELESS
        self.unsure = False
        """A source that it consulted was unavailable, so a wait must not become a denial."""
        self._seen_at: dict[Sync | Question, float] = {}
        self._oldest_usable = -TIMELESS if waive_age else now - MAX_DATA_AGE

    @property
    def server_now(self) -> float:
        """Return the time by the API server's clock, to compare with any time in an API object."""
        return self.now + self.facts.health(Family.NODES).skew

    def has_passed(self, server_time: float) -> bool:
        """Say whether the API server's clock has reached a time. If not, the request is judged again when it has."""
        moment = server_time - self.facts.health(Family.NODES).skew
        if self.now < moment:
            self.recheck(moment)
        return self.now >= moment

    def just_admitted(self, name: str) -> float | None:
        """Return when a join was approved for this name, if that still holds the name."""
        claimed = self.facts.claimed_at(name)
        return None if claimed is None or self.has_passed(claimed + CLAIM_SECONDS) else claimed

    def recheck(self, moment: float) -> None:
        self.recheck_at = min(self.recheck_at, moment)

    def read(self, key: str, kind: type[T]) -> list[T]:
        self.keys.add(key)
        return [item for item in self.facts.items(key) if isinstance(item, kind)]

    def node(self, name: str) -> Node | None:
        return next(iter(self.read(keys.node(name), Node)), None)

    def revocation(self, name: str) -> Revocation | None:
        return next(iter(self.read(keys.revoked(name), Revocation)), None)

    def verifies_by_handshake(self) -> bool:
        """Unless the settings say, the proof by handshake is on only while there is no other evidence."""
        if self.policy.verify_by_handshake is not None:
            return self.policy.verify_by_handshake
        if self.settings.names_evidence or self.settings.workload_cluster:
            return False
        self.keys.add(keys.ANY_MACHINE)
        return all(not self.facts.table(source.name) and self.working(source) for source in self.in_role(Role.MACHINE))

    def sources(self, *families: str) -> list[Source]:
        return [source for family in families for source in self.facts.sources(family)]

    def in_role(self, *roles: Role) -> list[Source]:
        return [source for role in roles for source in self.facts.in_role(role)]

    def working(self, source: Source) -> bool:
        """Say whether a source's data is current, without making it a condition of approval."""
        self.keys.add(keys.source(source.name))
        if source.polled:
            self.polls.add(source.name)
        health = self.facts.health(source.name)
        if health.up and health.as_of >= self._oldest_usable:
            self._seen_at[Sync(source.name)] = health.as_of
            return True
        self.keys.add(Sync(source.name))
        self.unsure = True
        return False

    def require(self, sources: list[Source]) -> bool:
        """Hold the request back unless all these sources work."""
        results = [self._require(source) for source in sources]
        return all(results)

    def require_whole(self, sources: list[Source]) -> None:
        """Require sources that were read completely, for a check that relies on a host being absent from them."""
        self.require(sources)
        for source in sources:
            if gap := self.facts.health(source.name).gap:
                self.unavailable(f"Cannot read all of {source.scope}: {gap}")

    def _require(self, source: Source) -> bool:
        if not self.working(source):
            error = self.facts.health(source.name).error
            if not error:
                self.needs.add(Sync(source.name))
            hint = f"Add this rule: {source.rbac_rule}." if source.rbac_rule and is_forbidden(error) else _ASK_DOCTOR
            self.unavailable(
                f"Cannot read {source.scope}: {error or 'no current data has arrived yet'}", hint, source.family
            )
            return False
        if fault := self.scope_fault(source):
            self.unavailable(*fault)
        return fault is None

    def scope_fault(self, source: Source) -> tuple[str, str] | None:
        """Say why a source may show records that are not this cluster's, and what to set."""
        if len(clusters := self.facts.clusters(source.name)) > 1:
            message = f"{source.scope} should be of one cluster, but are of {listing(clusters)}"
            return message, f"Set clusterName and namespace for this entry of `{source.section}`."
        if source.needs_one_namespace and len(namespaces := self.facts.namespaces(source.name)) > 1:
            message = f"{source.scope} should lie in one namespace, but lie in {listing(map(show, namespaces))}"
            # A tenant could have the most objects, so we do not choose for the operator.
            lines = " or ".join(f"`namespace: {show(name)}`" for name in namespaces[:3])
            hint = f"Whoever can write there can admit a node. Add yours to this entry of `{source.section}`: {lines}."
            return message, f"{hint} If you trust every namespace, add `allNamespaces: true` instead."
        return None

    def unavailable(self, message: str, hint: str = _ASK_DOCTOR, family: str = "") -> None:
        self.unsure = True
        self.unread.add(family)
        self.outages.append((message, hint))

    def just_read(self, question: Question, kind: type[T], *, max_age: float) -> T | None:
        """Return an answer that is fresh, without having the request judged again when it gets old."""
        self.keys.add(question)
        answer = self.facts.answer(question)
        return answer.result if answer and isinstance(answer.result, kind) and self.now < answer.at + max_age else None

    def ask(self, question: Question, kind: type[T], *, max_age: float, retry: float = 5) -> T | Failure | None:
        """Return fetched evidence, or None after noting that it is needed. A failure stands for `retry` seconds."""
        self.keys.add(question)
        answer = self.facts.answer(question)
        if answer and isinstance(answer.result, (kind, Failure)):
            expires = answer.at + (retry if isinstance(answer.result, Failure) else max_age)
            if self.now < expires:
                self.recheck(expires)
                self._seen_at[question] = answer.at
                return answer.result
        self.needs.add(question)
        return None

    def need_newer_than(self, moment: float) -> None:
        """Ask for a refresh of everything that was consulted and is older than this moment."""
        older = [need for need, seen_at in self._seen_at.items() if seen_at < moment]
        self.needs.update(older)
        self.keys.update(older)
