"""Collect the API objects and the platforms' own exports in any number of dumps."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from approver import documents
from approver.clock import SYSTEM_CLOCK
from approver.commands.reading import snapshot_format
from approver.commands.reading.files import Finder, Text
from approver.engine import catalog
from approver.errors import InputError
from approver.kube.fields import Json, entries, moment, optional_moment, qualified_name, revision, text
from approver.kube.resources import CSRS, NODE_LEASES, NODES, Resource
from approver.kube.shapes import group_of, kind_by_shape
from approver.model.text import show
from approver.settings.schema import Settings
from approver.sources.interface import Feed
from approver.sources.machines.entry import UNSCOPED
from approver.sources.registry import exports

HOW_TO_DUMP = "Make a dump with: kubectl get csr,nodes,machines -A -o yaml > dump.yaml (or csr-approver snapshot)."
_TABLE = re.compile(r"^(NAMESPACE|NAME) {2,}[A-Z]", re.MULTILINE)
_DESCRIPTION = re.compile(r"Name: {3,}\S")
_LOG_START = re.compile(r"\n==== START (logs for container .*====)")


class _ExportError(InputError):
    """A fault in a cloud's own export. Unlike other faults in a dump, it gets no advice on using kubectl."""


class Dump:
    """What the files hold, with only the newest copy of each object."""

    def __init__(
        self,
        arguments: Iterable[str],
        progress: Callable[[str], None],
        settings: Settings | None = None,
        also: Sequence[Feed | Resource] = (),
    ) -> None:
        """`also` is what to keep although the settings do not read it. Every provider's machines are then kept too."""
        self.names = ", ".join(map(show, arguments := list(arguments)))
        self.exports: dict[str, list[Any]] = defaultdict(list)
        """Documents of a platform's own, by their source's key in the settings."""
        self.snapshot: snapshot_format.Snapshot | None = None
        self.has_csr_list = False
        self.is_bundle = False
        """Some of it came from a folder or an archive."""
        self.newest: float | None = None
        self.warnings: list[str] = []
        self._objects: dict[tuple[str, str], dict[str, tuple[Json, str]]] = defaultdict(dict)
        feeds = (
            *catalog.feeds(settings or Settings()),
            *UNSCOPED,
            *(wanted for wanted in also if isinstance(wanted, Feed)),
        )
        resources = [
            CSRS,
            NODE_LEASES,
            *(feed.resource for feed in feeds),
            *(wanted for wanted in also if isinstance(wanted, Resource)),
        ]
        self._keeps_any_machine = bool(also)
        self._kinds = {resource.kind for resource in resources}
        self._keep_types = any(feed.needs_types for feed in feeds)
        finder = Finder(resources, [export.marker for export in exports().values()])
        for argument in arguments:
            for found in finder.texts(argument):
                progress(f"Reading {found.name}")
                self._add_or_skip(found)

    def objects(self, resource: Resource) -> list[Json]:
        """Return what a list would give."""
        return [obj for obj, _ in self._objects[resource.group, resource.kind].values() if resource.includes(obj)]

    def origin(self, obj: Json) -> str:
        return self._objects[group_of(obj), obj["kind"]][qualified_name(obj)][1]

    def _add_or_skip(self, found: Text) -> None:
        self.is_bundle |= not found.chosen
        try:
            understood = self._add_text(found)
        except _ExportError:
            raise
        except (InputError, ValueError) as error:
            cause = str(error) if isinstance(error, InputError) else f"{found.name}: {error}."
            if found.chosen or found.expected:
                raise InputError(f"{cause} {HOW_TO_DUMP}") from error
            self.warnings.append(f"Skipped {cause}")
            return
        if understood and all(understood):
            return
        cause = "holds something that is no Kubernetes object" if understood else "is empty"
        if found.chosen:
            raise InputError(f"{found.name}: {cause}. {HOW_TO_DUMP}")
        if found.expected:
            self.warnings.append(f"Skipped {found.name}: it {cause}.")

    def _add_text(self, found: Text) -> list[bool]:
        head = found.text[:2000].lstrip()
        if found.chosen and (_TABLE.search(head) or _DESCRIPTION.match(head)) and "apiVersion" not in head:
            raise ValueError("this is kubectl's table or describe output, not a dump")
        content = _without_logs(found.text)
        return [
            self._add(document, found, documents.is_json(content))
            for document in documents.parse(content, found.name, keep_types=self._keep_types)
        ]

    def _add(self, document: Any, found: Text, whole: bool) -> bool:
        """Take in one document, and say whether it was understood. `whole` text cannot have been truncated."""
        if self._add_export(document, found.name):
            return True
        if isinstance(document, list):
            if not found.chosen and not any(text(item, "metadata", "name") for item in document):
                return False
            document = {"kind": "List", "items": document}
        if not isinstance(document, dict):
            return False
        if snapshot_format.is_snapshot(document):
            if self.snapshot:
                raise ValueError("this is a second snapshot; give one at a time")
            self.snapshot, self.has_csr_list = snapshot_format.load(document, found.name), True
            self._kinds |= {text(item, "kind") for item in entries(document, "items")}
            self._add_items(document, "", found.name)
        elif "items" in document:
            kind = text(document, "kind")
            # kubectl writes a list's kind after its items.
            if not kind.endswith("List") and not whole:
                raise ValueError("the list has no `kind` after its items, so the file is truncated")
            self._add_items(document, kind.removesuffix("List"), found.name)
        elif kind := text(document, "kind") or (kind_by_shape(document) if whole else ""):
            self._add_object(document | {"kind": kind}, found.name)
        elif "apiVersion" in document:
            raise ValueError("an object has no kind, so the file is truncated")
        else:
            return False
        return True

    def _add_export(self, document: Any, origin: str) -> bool:
        for key, export in exports().items():
            try:
                warnings = export.inspect(document)
            except InputError as error:
                raise _ExportError(f"{origin}: {error}.") from error
            if warnings is not None:
                self.exports[key].append(document)
                self.warnings += [f"{origin} {warning}" for warning in warnings]
                return True
        return False

    def _add_items(self, document: Json, kind: str, origin: str) -> None:
        items = document.get("items") or []
        if not isinstance(items, list) or not all(isinstance(item, dict) for item in items):
            raise ValueError("`items` is not a list of objects")
        # kubectl's empty List does not say of what.
        self.has_csr_list |= kind == CSRS.kind or not (kind or items)
        if text(document, "metadata", "continue"):
            self.warnings.append(f"{origin} holds only the first page of a list.")
        for item in items:
            if "items" in item and not text(item, "metadata", "name"):
                self._add_items(item, text(item, "kind").removesuffix("List"), origin)
                continue
            item["kind"] = text(item, "kind") or kind or kind_by_shape(item)
            if not item["kind"]:
                raise ValueError(f"the item {show(qualified_name(item))} has no kind, and its list does not say")
            if kind and not text(item, "apiVersion"):
                item["apiVersion"] = text(document, "apiVersion")
            self._add_object(item, origin)

    def _add_object(self, obj: Json, origin: str) -> None:
        kind = text(obj, "kind")
        if kind == "Table":
            raise ValueError("this is a table, not the objects themselves")
        created = moment(obj, "metadata", "creationTimestamp")
        # A kubelet writes its own heartbeat, and no dump is from the future.
        beats = (
            [b for b in _heartbeats(obj) if b <= SYSTEM_CLOCK.now()] if kind in (NODES.kind, NODE_LEASES.kind) else []
        )
        self.newest = max(filter(None, (created, self.newest, *beats)), default=None)
        if kind not in self._kinds and not (self._keeps_any_machine and kind.endswith("Machine")):
            self._check_spelling(obj, kind)
            return
        _check_whole(obj, kind)
        self.has_csr_list |= kind == CSRS.kind
        table, name = self._objects[group_of(obj), kind], qualified_name(obj)
        if name not in table or _recency(obj) >= _recency(table[name][0]):
            table[name] = obj, origin

    def _check_spelling(self, obj: Json, kind: str) -> None:
        """Other kinds are skipped, but one of ours that was mistyped must not vanish."""
        letters = re.sub(r"\W", "", unicodedata.normalize("NFKC", kind)).lower()
        for known in self._kinds:
            if letters == known.lower():
                raise ValueError(f"the kind of {show(qualified_name(obj))} is {show(kind)}, which should be {known}")


def _without_logs(content: str) -> str:
    """Cut the pod logs out of `kubectl cluster-info dump`. A pod can print an end marker, so the last one counts."""
    parts, position = [], 0
    while start := _LOG_START.search(content, position):
        parts.append(content[position : start.start()])
        end = content.rfind(marker := f"\n==== END {start[1]}", start.end())
        position = len(content) if end < 0 else end + len(marker)
    return "".join([*parts, content[position:]])


def _check_whole(obj: Json, kind: str) -> None:
    required = [("metadata", "name")]
    if kind == CSRS.kind:
        required += [("metadata", "creationTimestamp"), ("spec", "username")]
    for path in required:
        if not text(obj, *path):
            name = show(qualified_name(obj))
            raise ValueError(f"the {kind} {name} has no {'.'.join(path)}, so it is truncated or not from a cluster")
    # A custom resource that a server has stored may hold anything.
    for part in () if group_of(obj) not in ("", CSRS.group) and revision(obj) else ("spec", "status"):
        if not isinstance(obj.get(part), dict | None):
            raise ValueError(f"the {part} of the {kind} {show(qualified_name(obj))} is not a mapping")


def _heartbeats(obj: Json) -> list[float]:
    beats = (optional_moment(condition, "lastHeartbeatTime") for condition in entries(obj, "status", "conditions"))
    return list(filter(None, (optional_moment(obj, "spec", "renewTime"), *beats)))


def _recency(obj: Json) -> tuple[float, ...]:
    created, conditions = moment(obj, "metadata", "creationTimestamp") or 0, entries(obj, "status", "conditions")
    return created, revision(obj), max(_heartbeats(obj), default=0), len(conditions)
