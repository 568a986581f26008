"""Everything that is known of one cluster, by key."""

from bisect import bisect_left, insort
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

from approver.engine import machines
from approver.engine.claims import Claims
from approver.engine.deleted_nodes import DeletedNodes
from approver.engine.names import NameSet
from approver.model import keys
from approver.model.decision import Key
from approver.model.evidence import Answer, ObjectRead, Question, Sync
from approver.model.inventory import (
    HOST_ROLES,
    BootstrapTokens,
    Deletion,
    Family,
    InfrastructureMachine,
    Instance,
    Item,
    MachinePool,
    Node,
    Place,
    Record,
    ReplacedToken,
    Role,
    parse_provider_id,
)
from approver.model.names import within
from approver.model.sources import Changed, Confirmed, Failed, Health, Listed, Loading, Rejected, Source, Update
from approver.sections.groups import NodeGroup, members_of

REPLACED_TOKEN_SECONDS = 15 * 60


def _order(item: Item) -> tuple[bool, str, str, str]:
    if isinstance(item, Record):
        return item.has_only_guest_ips, item.label, item.source, item.key
    return False, item.name if isinstance(item, Node) else "", "", ""


class Index(Claims):
    """The Facts that the rules read. Changes return the keys that they touched."""

    def __init__(self, sources: Iterable[Source], domains: tuple[str, ...]) -> None:
        super().__init__()
        self.all_sources = {source.name: source for source in sources}
        self.answers: dict[Question, Answer] = {}
        self.generation = 0
        """Grows with every change that could alter a verdict."""
        self.node_names = NameSet()
        self._deleted = DeletedNodes()
        self._domains = domains
        self._families: dict[str, list[Source]] = {}
        for source in self.all_sources.values():
            self._families.setdefault(source.family, []).append(source)
        self._roles = {role: [s for s in self.all_sources.values() if s.role is role] for role in Role}
        self._spellers = [(s.family, s.instance_of) for s in self.all_sources.values() if s.instance_of]
        self._tables: dict[str, dict[str, Item]] = {name: {} for name in self.all_sources}
        self._health = dict.fromkeys(self.all_sources, Health())
        self._loaded: set[str] = set()
        self._clusters: dict[str, Counter[str]] = {name: Counter() for name in self.all_sources}
        self._namespaces: dict[str, Counter[str]] = {name: Counter() for name in self.all_sources}
        """Only for the sources that need one namespace."""
        self._by_key: dict[str, list[Item]] = {}
        self._as_read: dict[Place, Record] = {}
        """The Machines that other objects complete, as their own source gave them."""
        self._replaced_tokens: list[ReplacedToken] = []
        self._record_count = 0
        self._unjoined: dict[int, Record] = {}
        self._unjoined_in_order: list[Record] | None = None

    def items(self, key: str) -> Sequence[Item]:
        return self._by_key.get(key, ())

    def sources(self, family: str) -> Sequence[Source]:
        return self._families.get(family, ())

    def in_role(self, role: Role) -> Sequence[Source]:
        return self._roles[role]

    def source(self, name: str) -> Source:
        return self.all_sources[name]

    def has_hosts(self) -> bool:
        return self._record_count > 0

    def health(self, source: str) -> Health:
        return self._health[source]

    def is_loading(self) -> bool:
        """Say whether a watch is listing. A failed source or a slow cloud holds back only the requests that need it."""
        return any(self._health[name].loading for name, source in self.all_sources.items() if not source.polled)

    def clusters(self, source: str) -> Sequence[str]:
        return sorted(self._clusters[source])

    def namespaces(self, source: str) -> Sequence[str]:
        return sorted(self._namespaces[source])

    def _scopes(self, source: str) -> tuple[set[str], set[str]]:
        return set(self._clusters[source]), set(self._namespaces[source])

    def answer(self, question: Question) -> Answer | None:
        return self.answers.get(question)

    def answered(self) -> Mapping[Question, Answer]:
        return self.answers

    def unjoined(self) -> Sequence[Record]:
        if self._unjoined_in_order is None:
            self._unjoined_in_order = sorted(self._unjoined.values(), key=lambda r: (-(r.started or 0), r.label))
        return self._unjoined_in_order

    def went_with_its_host(self, node: str) -> bool:
        return self._deleted.went_with_its_host(node)

    def deletion(self, node: str) -> Deletion | None:
        return self._deleted.deletion(node)

    def returned_nodes(self) -> Mapping[str, float]:
        return self._deleted.back_since

    def note_approved(self, node: str, when: float) -> None:
        super().note_approved(node, when)
        self._deleted.note_join(node, when)

    def claim_keys(self, node: str) -> list[str]:
        """Return the keys that change when a name is claimed or released."""
        return [keys.claim(node), keys.VACANCY]

    def table(self, source: str) -> dict[str, Item]:
        return self._tables[source]

    def node(self, name: str) -> Node | None:
        return next((item for item in self.items(keys.node(name)) if isinstance(item, Node)), None)

    def nodes(self) -> list[Node]:
        return [item for item in self._tables[Family.NODES].values() if isinstance(item, Node)]

    def size_of(self, group: NodeGroup, groups: Sequence[NodeGroup]) -> int:
        """Count a group's Nodes. `groups` are all of them, as a node is only in the first that matches."""
        return len(self.node_names.accepted_by(members_of(group, groups)))

    def records(self, *families: str) -> list[Record]:
        return self._records_of(source for family in families for source in self.sources(family))

    def records_in_role(self, *roles: Role) -> list[Record]:
        return self._records_of(source for role in roles or HOST_ROLES for source in self._roles[role])

    def _records_of(self, sources: Iterable[Source]) -> list[Record]:
        items = (item for source in sources for item in self._tables[source.name].values())
        return [item for item in items if isinstance(item, Record) and not item.is_terminated]

    def adopt(self, source: str, item: Item | None) -> Item | None:
        """Copy the source's role and settings into an item.

        Doing it here means that no source's reader can forget to.
        """
        if isinstance(item, Node) and self._spellers:
            return replace(item, canonical_id=self._spell(item.provider_id))
        if not isinstance(item, Record):
            return item
        own = self.all_sources[source]
        if own.role is Role.MACHINE:
            item = machines.completed(item, own, self._item_at)
        if not (self._spellers or own.ignored) and (item.role, item.guest_reported) == (own.role, own.guest_reported):
            return item
        spellings = map(self._spell, (item.provider_id, *item.other_ids)) if self._spellers else ()
        return replace(
            item,
            role=own.role,
            guest_reported=own.guest_reported,
            canonical_ids=tuple(dict.fromkeys(filter(None, spellings))),
            ips=tuple(ip for ip in item.ips if not within(ip, own.ignored)) if own.ignored else item.ips,
        )

    def _item_at(self, place: Place | None) -> Item | None:
        return self._tables[place[0]].get(place[1]) if place and place[0] in self._tables else None

    def _spell(self, provider_id: str) -> Instance | None:
        for family, instance_of in self._spellers:
            if identifier := instance_of(provider_id.strip()):
                return Instance(family, identifier)
        return parse_provider_id(provider_id)

    def apply(self, update: Update, now: float = 0) -> set[Key]:
        """With `now`, a pool's token that the update replaces is remembered from that time."""
        name = update.source
        before, scopes, had_hosts = self._health[name], self._scopes(name), self.has_hosts()
        was_empty, touched = not self._tables[name], set[Key]()
        if isinstance(update, Changed):
            self._put(name, update.key, update.item, touched, now)
        elif isinstance(update, Listed):
            self._loaded.add(name)
            for key in self._tables[name].keys() | update.items.keys():
                self._put(name, key, update.items.get(key), touched, now)
        self._health[name] = after = health_after(before, update, has_data=name in self._loaded)
        mixed = any(
            old != new and max(len(old), len(new)) > 1 for old, new in zip(scopes, self._scopes(name), strict=True)
        )
        if mixed or (before.up, bool(before.error), before.gap) != (after.up, bool(after.error), after.gap):
            touched.add(keys.source(name))
        if was_empty != (not self._tables[name]) and self.all_sources[name].role is Role.MACHINE:
            touched.add(keys.ANY_MACHINE)
        if had_hosts != self.has_hosts():
            touched.add(keys.ANY_HOST)
        self.generation += bool(touched)
        if isinstance(update, Listed | Confirmed):
            touched.add(Sync(name))
        return touched

    def _put(self, source: str, key: str, item: Item | None, touched: set[Key], now: float = 0) -> None:
        table = self._tables[source]
        if isinstance(item, Record) and machines.depends_on_others(item):
            self._as_read[source, key] = item
        else:
            self._as_read.pop((source, key), None)
        old, item = table.get(key), self.adopt(source, item)
        if old == item:
            return
        self.answers.pop(ObjectRead(source, key), None)
        if old is not None:
            del table[key]
            touched.update(self._remove(old))
        if item is not None:
            table[key] = item
            touched.update(self._add(item))
        if isinstance(item, Node):
            self.node_names.add(item.name)
            self._deleted.note_node_added(item.name, now)
        elif isinstance(old, Node):
            self.node_names.discard(old.name)
            self._deleted.note_node_deleted(old.name, now, self.claimed_at(old.name))
            touched.add(keys.VACANCY)
        elif isinstance(old or item, Record):
            self._note_host_changed(old, item)
        if isinstance(old or item, BootstrapTokens | MachinePool | InfrastructureMachine):
            self._complete_again((source, key), touched)
        if isinstance(old, BootstrapTokens) and isinstance(item, BootstrapTokens):
            for identifier in set(old.ids) - set(item.ids) if now else ():
                self._replaced_tokens.append(ReplacedToken(old.config, identifier, now + REPLACED_TOKEN_SECONDS))
                touched.update(self._add(self._replaced_tokens[-1]))

    def _note_host_changed(self, old: Item | None, new: Item | None) -> None:
        before, after = self._names_of(old), self._names_of(new)
        # A kubelet can steer a Machine's link, so a new link does not show that a new computer has the name.
        link_before, link_after = ({item.link} if isinstance(item, Record) else set() for item in (old, new))
        gone = (before | link_before) - after - link_after
        lost = (name for name in gone if self.node(name) or self._deleted.is_unreplaced(name))
        self._deleted.note_hosts(lost, after - before)

    def _names_of(self, item: Item | None) -> set[str]:
        """Return what the node of a host's record could be called."""
        if not isinstance(item, Record) or item.is_terminated:
            return set()
        return {*item.names, *item.ips, *item.derivable(self._domains)}

    def _complete_again(self, changed: Place, touched: set[Key]) -> None:
        for machine in (*self.items(keys.part(changed)), *self.items(keys.bootstrap_config(changed))):
            if isinstance(machine, Record):
                self._put(
                    machine.source, machine.key, self._as_read.get((machine.source, machine.key), machine), touched
                )

    def _add(self, item: Item) -> set[str]:
        under = keys.of_item(item, self._domains)
        for key in under:
            if bucket := self._by_key.get(key):
                insort(bucket, item, key=_order)
            else:
                self._by_key[key] = [item]
        if not isinstance(item, Record) or item.is_terminated:
            return under
        self._record_count += 1
        if item.cluster:
            self._clusters[item.source][item.cluster] += 1
        if self.all_sources[item.source].needs_one_namespace:
            self._namespaces[item.source][item.namespace] += 1
        if item.is_machine and item.active and not item.link:
            self._unjoined[id(item)], self._unjoined_in_order = item, None
        return under | {keys.record(item)}

    def _remove(self, item: Item) -> set[str]:
        under = keys.of_item(item, self._domains)
        for key in under:
            bucket = self._by_key[key]
            del bucket[bucket.index(item, bisect_left(bucket, _order(item), key=_order))]
            if not bucket:
                del self._by_key[key]
        if not isinstance(item, Record) or item.is_terminated:
            return under
        self._record_count -= 1
        self._clusters[item.source] -= Counter([item.cluster])
        self._namespaces[item.source] -= Counter([item.namespace])
        if self._unjoined.pop(id(item), None):
            self._unjoined_in_order = None
        return under | {keys.record(item)}

    def forget(self, *, claims_before: float, answers_before: float) -> None:
        self.forget_claims(claims_before)
        while self._replaced_tokens and self._replaced_tokens[0].counts_until < answers_before:
            self._remove(self._replaced_tokens.pop(0))
        self.answers = {question: answer for question, answer in self.answers.items() if answer.at >= answers_before}


def health_after(before: Health, update: Update, *, has_data: bool = True) -> Health:
    match update:
        case Listed():
            return Health(loading=False, warning=update.warning, as_of=update.as_of, gap=update.gap, skew=before.skew)
        case Confirmed():
            return replace(before, as_of=update.as_of, skew=update.skew)
        case Rejected() if has_data:
            return replace(before, loading=False, error="", warning=f"{update.error} Keeping the last good list.")
        case Failed() | Rejected():
            return replace(before, loading=False, error=update.error.rstrip("."))
        case Loading():
            return replace(before, loading=True)
    return before
