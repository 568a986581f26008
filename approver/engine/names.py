"""A set of node names that answers a node group's questions without going through all of them."""

from collections.abc import Set

from approver.model.names import NameFilter, first_label


class NameSet:
    def __init__(self) -> None:
        self._by_label: dict[str, set[str]] = {}
        self._filtered: dict[NameFilter, set[str]] = {}

    def add(self, name: str) -> None:
        self._by_label.setdefault(first_label(name), set()).add(name)
        for name_filter, names in self._filtered.items():
            if name_filter.accepts(name):
                names.add(name)

    def discard(self, name: str) -> None:
        alike = self._by_label.get(first_label(name), set())
        for names in (alike, *self._filtered.values()):
            names.discard(name)
        if not alike:
            self._by_label.pop(first_label(name), None)

    def with_first_label(self, label: str) -> Set[str]:
        return self._by_label.get(label, frozenset())

    def accepted_by(self, name_filter: NameFilter) -> Set[str]:
        """The first call with a filter goes through all names. Its answer is kept up to date from then on."""
        if name_filter not in self._filtered:
            everyone = (name for alike in self._by_label.values() for name in alike)
            self._filtered[name_filter] = set(filter(name_filter.accepts, everyone))
        return self._filtered[name_filter]
