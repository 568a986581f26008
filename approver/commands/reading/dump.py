"""Collect the API objects and the platforms' own exports in any number of dumps."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from approver import documents
from approver.clock import SYSTEM_CLOCK
from approver.commands.reading import files, snapshot_format
from approver.commands.reading.files import Text
from approver.engine import catalog
from approver.errors import InputError
from approver.kube.events import EVENTS
from approver.kube.fields import Json, entries, moment, optional_moment, qualified_name, revision, text
from approver.kube.resources import CSRS, NODE_LEASES, NODES, Resource
from approver.model.text import show
from approver.settings.schema import Settings
from approver.sources.machines.entry import UNSCOPED
from approver.sources.registry import exports

HOW_TO_DUMP = "Make a dump with: kubectl get csr,nodes -o yaml > dump.yaml (or csr-approver snapshot)."
_EXPECTED = (
    "Expected Kubernetes objects as YAML or JSON, or an archive that is named .tar.gz or .zip. A table, a shell prompt "
    "or a PEM certificate request without its CSR object will not do."
)
_LOG_START = re.compile(r"\n==== START (logs for container .*====)")


class _ExportError(InputError):
    """A fault in a cloud's own export, which needs no advice on using kubectl."""


class Dump:
    """What the files hold, with only the newest copy of each object."""

    def __init__(
        self,
        arguments: Iterable[str],
        progress: Callable[[str], None],
        settings: Settings | None = None,
        also: Sequence[Resource] = (),
    ) -> None:
        """`also` is what to keep although the settings do not read it. Every provider's machines are then kept too."""
        self.names = ", ".join(map(show, arguments := list(arguments)))
        self.exports: dict[str, list[Any]] = defaultdict(list)
        """Documents of a platform's own, by their source's key in the settings."""
        self.snapshot: snapshot_format.Snapshot | None = None
        self._has_objects = False
        self.newest: float | None = None
        self.warnings: list[str] = []
        self._objects: dict[tuple[str, str], dict[str, tuple[Json, str]]] = defaultdict(dict)
        feeds = [*catalog.feeds(settings or Settings()), *UNSCOPED]
        resources = [CSRS, NODE_LEASES, EVENTS, *also, *(feed.resource for feed in feeds)]
        self._keeps_any_machine = bool(also)
        self._groups = {resource.kind: resource.group for resource in reversed(resources)}
        """The kinds to keep, each with the group of an object that does not state its own."""
        self._keep_types = bool(also) or any(feed.needs_types for feed in feeds)
        for found in (found for argument in arguments for found in files.texts(argument, resources)):
            progress(f"Reading {found.name}")
            self._add_file(found)
        if not (self._has_objects or self.exports):
            raise InputError(f"{self.names}: holds no Kubernetes object. {' '.join(self.warnings[:3])} {HOW_TO_DUMP}")

    def objects(self, resource: Resource) -> list[Json]:
        """Return what a list would give."""
        return [obj for obj, _ in self._objects[resource.group, resource.kind].values() if resource.includes(obj)]

    def origin(self, obj: Json) -> str:
        return self._objects[self._group_of(obj), obj["kind"]][qualified_name(obj)][1]

    def _group_of(self, obj: Json) -> str:
        return text(obj, "apiVersion").rpartition("/")[0] or self._groups.get(obj["kind"], "")

    def _add_file(self, found: Text) -> None:
        try:
            content = _without_logs(found.text)
            parsed = documents.parse(content, found.name, keep_types=self._keep_types)
            if not parsed:
                raise InputError(f"{found.name}: is empty.")
            for document in parsed:
                self._add(document, found, is_whole=documents.is_json(content))
        except _ExportError:
            raise
        except (InputError, ValueError) as error:
            cause = str(error) if isinstance(error, InputError) else f"{found.name}: {error}."
            if found.chosen or (found.kind and found.text.strip()):
                start = show(found.text.lstrip("\ufeff").partition("\n")[0].strip())
                raise InputError(f"{cause} Its line 1 is {start}. {_EXPECTED} {HOW_TO_DUMP}") from error
            self.warnings += [f"Skipped {cause}"] * bool(found.kind or "apiVersion" in found.text)

    def _add(self, document: Any, found: Text, *, is_whole: bool) -> None:
        """JSON that parses cannot have been truncated, but YAML can. Raises ValueError."""
        if self._add_export(document, found.name):
            return
        document = {"kind": "List", "items": document} if isinstance(document, list) else document
        if not isinstance(document, dict) or not (found.kind or document.keys() & {"kind", "items", "apiVersion"}):
            raise ValueError("holds something that is no Kubernetes object")
        if snapshot_format.is_snapshot(document):
            if self.snapshot:
                raise ValueError("this is a second snapshot; give one at a time")
            self.snapshot = snapshot_format.load(document, found.name)
            self._groups = {text(item, "kind"): "" for item in entries(document, "items")} | self._groups
        # kubectl writes a list's kind after its items.
        elif "items" in document and not (is_whole or text(document, "kind").endswith("List")):
            raise ValueError("the list has no `kind` after its items, so the file is truncated")
        self._add_items(document if "items" in document else {"items": [document]}, found)
        self._has_objects = True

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

    def _add_items(self, document: Json, found: Text) -> None:
        items, kind = document.get("items") or [], text(document, "kind").removesuffix("List")
        if not isinstance(items, list) or not all(isinstance(item, dict) for item in items):
            raise ValueError("`items` is not a list of objects")
        if text(document, "metadata", "continue"):
            self.warnings.append(f"{found.name} holds only the first page of a list.")
        for item in items:
            if "items" in item and not text(item, "metadata", "name"):
                self._add_items(item, found)
            elif own_kind := text(item, "kind") or kind or found.kind:
                version = text(item, "apiVersion") or (text(document, "apiVersion") if kind else "")
                self._add_object(item | {"kind": own_kind, "apiVersion": version}, found.name)
            else:
                raise ValueError(f"the object {show(qualified_name(item))} has no kind")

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
        if kind not in self._groups and not (self._keeps_any_machine and kind.endswith("Machine")):
            self._check_spelling(obj, kind)
            return
        _check_whole(obj, kind, self._group_of(obj))
        table, name = self._objects[self._group_of(obj), kind], qualified_name(obj)
        if name not in table or _recency(obj) >= _recency(table[name][0]):
            table[name] = obj, origin

    def _check_spelling(self, obj: Json, kind: str) -> None:
        """Other kinds are skipped, but one of ours that was mistyped must not vanish."""
        letters = re.sub(r"\W", "", unicodedata.normalize("NFKC", kind)).lower()
        for known in self._groups:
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


def _check_whole(obj: Json, kind: str, group: str) -> None:
    required = [("metadata", "name")]
    if kind == CSRS.kind:
        required += [("metadata", "creationTimestamp"), ("spec", "username")]
    for path in required:
        if not text(obj, *path):
            name = show(qualified_name(obj))
            raise ValueError(f"the {kind} {name} has no {'.'.join(path)}, so it is truncated or not from a cluster")
    # A custom resource that a server has stored may hold anything.
    for part in () if group not in ("", CSRS.group) and revision(obj) else ("spec", "status"):
        if not isinstance(obj.get(part), dict | None):
            raise ValueError(f"the {part} of the {kind} {show(qualified_name(obj))} is not a mapping")


def _heartbeats(obj: Json) -> list[float]:
    beats = (optional_moment(condition, "lastHeartbeatTime") for condition in entries(obj, "status", "conditions"))
    return list(filter(None, (optional_moment(obj, "spec", "renewTime"), *beats)))


def _recency(obj: Json) -> tuple[float, ...]:
    created, conditions = moment(obj, "metadata", "creationTimestamp") or 0, entries(obj, "status", "conditions")
    return created, revision(obj), max(_heartbeats(obj), default=0), len(conditions)
