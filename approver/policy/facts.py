"""What the rules may read, and what reports may. Neither can change any of it."""

from collections.abc import Mapping, Sequence, Set
from typing import Protocol

from approver.model.evidence import Answer, Question
from approver.model.inventory import Deletion, Item, Node, Record, Role
from approver.model.names import NameFilter
from approver.model.sources import Health, Source
from approver.sections.groups import NodeGroup


class Names(Protocol):
    def with_first_label(self, label: str) -> Set[str]: ...

    def accepted_by(self, name_filter: NameFilter) -> Set[str]: ...


class Facts(Protocol):
    @property
    def node_names(self) -> Names: ...

    @property
    def claimed_names(self) -> Names:
        """Return the names for which `claimed_at` has a time."""

    def items(self, key: str) -> Sequence[Item]:
        """Return what is indexed under a key. Records are in a fixed order, those with only guest IPs last."""

    def sources(self, family: str) -> Sequence[Source]:
        """Return the configured sources of a family."""

    def in_role(self, role: Role) -> Sequence[Source]:
        """Return the configured sources that have a role."""

    def source(self, name: str) -> Source:
        """Return the source that a record names."""

    def table(self, source: str) -> Mapping[str, Item]:
        """Return all that a source lists."""

    def has_hosts(self) -> bool:
        """Say whether any source lists any host."""

    def health(self, source: str) -> Health:
        """Return the state of a source."""

    def clusters(self, source: str) -> Sequence[str]:
        """Return the Cluster API clusters whose Machines a source shows."""

    def namespaces(self, source: str) -> Sequence[str]:
        """Return the namespaces in which a source has records, if it must have only one."""

    def claimed_at(self, node: str) -> float | None:
        """Return when a bootstrap request for this name was last approved, or began to be."""

    def went_with_its_host(self, node: str) -> bool:
        """Say whether we saw this node's Node and its host go, and no join since."""

    def deletion(self, node: str) -> Deletion | None:
        """Return the last deletion of this Node that we saw."""

    def was_served(self, node: str) -> bool:
        """Say whether a serving request of this node was approved lately."""

    def answer(self, question: Question) -> Answer | None:
        """Return fetched evidence, or None if it is untried."""

    def answered(self) -> Mapping[Question, Answer]:
        """Return all the evidence that was fetched lately. For hints only."""

    def unjoined(self) -> Sequence[Record]:
        """Return the Machines without a Node, newest first. For hints only: no decision is woken by it."""


class Overview(Facts, Protocol):
    """The facts, and what reports need to know of the cluster as a whole."""

    @property
    def all_sources(self) -> Mapping[str, Source]: ...

    @property
    def generation(self) -> int:
        """Return a number that grows with every change that could alter a verdict."""

    def is_loading(self) -> bool: ...

    def node(self, name: str) -> Node | None: ...

    def nodes(self) -> list[Node]: ...

    def size_of(self, group: NodeGroup, groups: Sequence[NodeGroup]) -> int: ...

    def records_in_role(self, *roles: Role) -> list[Record]: ...

    def returned_nodes(self) -> Mapping[str, float]:
        """Return the deleted Nodes that came back with no new join, each with when it did."""
