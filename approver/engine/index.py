"""Everything that is known, by key. One thread owns it."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace

from approver.model import keys
from approver.model.decision import Key
from approver.model.evidence import Answer, Question, Sync
from approver.model.inventory import ApiService, Egress, Family, Item, KubeletCA, Node, Record
from approver.model.names import first_label
from approver.model.sources import Changed, Failed, Health, Listed, Loading, Source, Update


class Index:
    """The Facts that the rules read. Changes return the keys that they touched."""

    def __init__(self, sources: Iterable[Source], domains: tuple[str, ...]) -> None:
        self.all_sources = {source.name: source for source in sources}
        self.answers: dict[Question, Answer] = {}
        self.generation = 0
        """Grows with every change that could alter a verdict."""
        self._domains = domains
        self._families = {f: [source for source in self.all_sources.values() if source.family is f] for f in Family}
        self._tables: dict[str, dict[str, Item]] = {name: {} for name in self.all_sources}
        self._health = dict.fromkeys(self.all_sources, Health())
        self._clusters: dict[str, Counter[str]] = {name: Counter() for name in self.all_sources}
        self._by_key: dict[str, list[Item]] = {}
        self._unjoined: dict[int, Record] = {}
        self._unjoined_in_order: list[Record] | None = None
        self._approved: dict[str, float] = {}
        self._approving: dict[str, dict[str, float]] = {}

    def items(self, key: str) -> Sequence[Item]:
        return self._by_key.get(key, ())

    def sources(self, family: Family) -> Sequence[Source]:
        return self._families[family]

    def health(self, source: str) -> Health:
        return self._health[source]

    def clusters(self, source: str) -> Sequence[str]:
        return sorted(self._clusters[source])

    def claimed_at(self, node: str) -> float | None:
        times = [*self._approving.get(node, {}).values(), self._approved.get(node)]
        return max((time for time in times if time is not None), default=None)

    def answer(self, question: Question) -> Answer | None:
        return self.answers.get(question)

    def unjoined(self) -> Sequence[Record]:
        if self._unjoined_in_order is None:
            self._unjoined_in_order = sorted(self._unjoined.values(), key=lambda r: (-(r.started or 0), r.label))
        return self._unjoined_in_order

    def table(self, source: str) -> dict[str, Item]:
        return self._tables[source]

    def node(self, name: str) -> Node | None:
        return next((item for item in self.items(keys.node(name)) if isinstance(item, Node)), None)

    def nodes(self) -> list[Node]:
        return [item for item in self._tables[Family.NODES].values() if isinstance(item, Node)]

    def records(self, *families: Family) -> list[Record]:
        tables = (self._tables[source.name] for family in families for source in self._families[family])
        return [item for table in tables for item in table.values() if isinstance(item, Record)]

    def apply(self, update: Update) -> set[Key]:
        name = update.source
        before, clusters = self._health[name], set(self._clusters[name])
        touched: set[Key] = set()
        match update:
            case Changed():
                self._put(name, update.key, update.item, touched)
            case Listed():
                for key in self._tables[name].keys() | update.items.keys():
                    self._put(name, key, update.items.get(key), touched)
                self._health[name] = Health(loading=False, warning=update.warning, as_of=update.as_of)
            case Loading():
                self._health[name] = replace(before, loading=True)
            case Failed():
                self._health[name] = replace(before, loading=False, error=update.error)
        after, clusters_now = self._health[name], set(self._clusters[name])
        mixed = clusters != clusters_now and max(len(clusters), len(clusters_now)) > 1
        if mixed or (before.up, bool(before.error)) != (after.up, bool(after.error)):
            touched.add(keys.source(name))
        self.generation += bool(touched)
        if isinstance(update, Listed):
            touched.add(Sync(name))
        return touched

    def _put(self, source: str, key: str, item: Item | None, touched: set[Key]) -> None:
        table = self._tables[source]
        old = table.get(key)
        if old == item:
            return
        if old is not None:
            del table[key]
            touched.update(self._remove(old))
        if item is not None:
            table[key] = item
            touched.update(self._add(item))

    def _add(self, item: Item) -> set[str]:
        under = self._keys_of(item)
        for key in under:
            self._by_key.setdefault(key, []).append(item)
        if isinstance(item, Record):
            if item.cluster:
                self._clusters[item.source][item.cluster] += 1
            if item.is_machine and item.active and not item.link:
                self._unjoined[id(item)], self._unjoined_in_order = item, None
        return under

    def _remove(self, item: Item) -> set[str]:
        under = self._keys_of(item)
        for key in under:
            if others := [other for other in self._by_key.pop(key) if other is not item]:
                self._by_key[key] = others
        if isinstance(item, Record):
            self._clusters[item.source] -= Counter([item.cluster])
            if self._unjoined.pop(id(item), None):
                self._unjoined_in_order = None
        return under

    def _keys_of(self, item: Item) -> set[str]:
        match item:
            case Node():
                return {keys.node(item.name)}
            case ApiService():
                return {keys.API_SERVICE}
            case KubeletCA():
                return {keys.KUBELET_CA}
            case Egress():
                return {keys.egress(node) for node, _ in item.grants}
        under = set(map(keys.address, (*item.names, *item.aliases, *item.ips, *item.derivable(self._domains))))
        if item.instance:
            under.add(keys.instance(item.instance))
        if item.is_machine:
            under.add(keys.machine(item.object_name))
        if item.link:
            under.add(keys.link(item.link))
        if item.guest_hostname:
            under.add(keys.guest(first_label(item.guest_hostname)))
        return under

    def note_approved(self, node: str, when: float) -> None:
        """Record a bootstrap approval that the cluster shows."""
        self._approved[node] = max(when, self._approved.get(node, when))

    def claim(self, node: str, request: str, when: float) -> None:
        """Count a bootstrap approval of our own from the moment it is decided."""
        self._approving.setdefault(node, {})[request] = when

    def release(self, node: str, request: str) -> bool:
        """Take back a claim whose approval was certainly not written, and say whether there was one."""
        claims = self._approving.get(node, {})
        held = claims.pop(request, None) is not None
        if not claims:
            self._approving.pop(node, None)
        return held

    def forget(self, *, claims_before: float, answers_before: float) -> None:
        self._approved = {node: when for node, when in self._approved.items() if when >= claims_before}
        self._approving = {n: own for n, own in self._approving.items() if max(own.values()) >= claims_before}
        self.answers = {question: answer for question, answer in self.answers.items() if answer.at >= answers_before}
