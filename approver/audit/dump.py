"""Collect the API objects and EC2 instances in any number of dumps."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Iterable
from typing import Any

from approver import documents
from approver.audit import snapshot
from approver.audit.files import Text, read_texts
from approver.errors import InputError
from approver.kube.fields import Json, dig, entries, moment, qualified_name, revision, text
from approver.kube.resources import CSRS, Resource
from approver.model.text import show
from approver.sources.aws.instances import instances_of

HOW_TO_DUMP = "Make a dump with: kubectl get csr,nodes,machines -A -o yaml > dump.yaml (or csr-approver snapshot)."
_TABLE = re.compile(r"^(NAMESPACE|NAME) {2,}[A-Z]", re.MULTILINE)
_DESCRIPTION = re.compile(r"Name: {3,}\S")
_GROUPS = {"CertificateSigningRequest": CSRS.group, "Lease": "coordination.k8s.io"}
_KINDS = frozenset({*_GROUPS, "Node", "Machine", "Service", "ConfigMap", "EgressIP", "HostSubnet"})


class Dump:
    def __init__(self, arguments: Iterable[str], progress: Callable[[str], None]) -> None:
        self.names = ", ".join(map(show, arguments := list(arguments)))
        self.instances: dict[str, Json] | None = None
        self.snapshot: snapshot.Snapshot | None = None
        self.has_csr_list = False
        self.newest: float | None = None
        self.warnings: list[str] = []
        self._objects: dict[tuple[str, str], dict[str, tuple[Json, str]]] = defaultdict(dict)
        for argument in arguments:
            for found in read_texts(argument):
                progress(f"Reading {found.name}")
                self._add_text(found)

    def objects(self, resource: Resource) -> list[tuple[Json, str]]:
        """Return what a list would give, each object with the name of its file."""
        found = self._objects[resource.group, resource.kind].values()
        return [(obj, origin) for obj, origin in found if resource.includes(obj)]

    def _add_text(self, found: Text) -> None:
        head = found.text[:2000].lstrip()
        if found.chosen and (_TABLE.search(head) or _DESCRIPTION.match(head)) and "apiVersion" not in head:
            raise InputError(f"{found.name}: this is kubectl's table or describe output, not a dump. {HOW_TO_DUMP}")
        try:
            parsed = documents.parse(found.text, found.name)
            understood = [self._add(document, found.name, documents.is_json(found.text)) for document in parsed]
        except InputError as error:
            raise InputError(f"{error} {HOW_TO_DUMP}") from error
        except ValueError as error:
            raise InputError(f"{found.name}: {error}. {HOW_TO_DUMP}") from error
        if found.chosen and not (understood and all(understood)):
            cause = "holds something that is no Kubernetes object or EC2 output" if parsed else "is empty"
            raise InputError(f"{found.name}: {cause}. {HOW_TO_DUMP}")

    def _add(self, document: Any, origin: str, whole: bool) -> bool:
        """Take in one document, and say whether it was understood. `whole` text cannot have been truncated."""
        if isinstance(document, list):
            document = {"kind": "List", "items": document}
        if not isinstance(document, dict):
            return False
        if "Reservations" in document:
            self._add_instances(document, origin)
        elif snapshot.is_snapshot(document):
            if self.snapshot:
                raise ValueError("this is a second snapshot; give one at a time")
            self.snapshot, self.has_csr_list = snapshot.load(document, origin), True
            self._add_items(document, "", origin)
        elif "items" in document:
            kind = text(document, "kind")
            # kubectl writes a list's kind after its items.
            if not kind.endswith("List") and not whole:
                raise ValueError("the list has no `kind` after its items, so the file is truncated")
            self._add_items(document, kind.removesuffix("List"), origin)
        elif "kind" in document:
            self._add_object(document, origin)
        elif "apiVersion" in document:
            raise ValueError("an object has no kind, so the file is truncated")
        else:
            return False
        return True

    def _add_items(self, document: Json, kind: str, origin: str) -> None:
        items = document.get("items") or []
        if not isinstance(items, list) or not all(isinstance(item, dict) for item in items):
            raise ValueError("`items` is not a list of objects")
        # kubectl's empty List does not say of what.
        self.has_csr_list |= kind == CSRS.kind or not (kind or items)
        if text(document, "metadata", "continue"):
            self.warnings.append(f"{origin} holds only the first page of a list.")
        for item in items:
            if "items" in item:
                self._add_items(item, text(item, "kind").removesuffix("List"), origin)
                continue
            if not text(item, "kind"):
                item["kind"] = kind or _kind_by_shape(item)
            if kind and not text(item, "apiVersion"):
                item["apiVersion"] = text(document, "apiVersion")
            self._add_object(item, origin)

    def _add_object(self, obj: Json, origin: str) -> None:
        kind = text(obj, "kind")
        if kind == "Table":
            raise ValueError("this is a table, not the objects themselves")
        created = moment(obj, "metadata", "creationTimestamp")
        if created is not None:
            self.newest = max(created, self.newest or created)
        if kind not in _KINDS:
            _check_spelling(obj, kind)
            return
        _check_whole(obj, kind)
        self.has_csr_list |= kind == CSRS.kind
        group = text(obj, "apiVersion").rpartition("/")[0] or _GROUPS.get(kind) or _machine_group(obj, kind)
        table, name = self._objects[group, kind], qualified_name(obj)
        if name not in table or _recency(obj) >= _recency(table[name][0]):
            table[name] = obj, origin

    def _add_instances(self, document: Json, origin: str) -> None:
        self.instances = self.instances or {}
        if document.get("NextToken"):
            self.warnings.append(f"{origin} holds only some of the EC2 instances: it has a NextToken.")
        for instance in instances_of(document):
            identifier, launched = text(instance, "InstanceId"), moment(instance, "LaunchTime") or 0
            if launched >= (moment(self.instances.get(identifier), "LaunchTime") or 0):
                self.instances[identifier] = instance


def _kind_by_shape(item: Json) -> str:
    if dig(item, "spec", "request"):
        return CSRS.kind
    if dig(item, "spec", "holderIdentity"):
        return "Lease"
    if dig(item, "spec", "clusterIP"):
        return "Service"
    if isinstance(dig(item, "status"), dict) and item["status"].keys() & {"addresses", "nodeInfo", "phase", "nodeRef"}:
        if not text(item, "metadata", "namespace"):
            return "Node"
        if not dig(item, "spec", "containers"):
            return "Machine"
    raise ValueError(f"the item {show(qualified_name(item))} has no kind, and its list does not say")


def _machine_group(obj: Json, kind: str) -> str:
    if kind != "Machine":
        return ""
    return "cluster.x-k8s.io" if text(obj, "spec", "clusterName") else "machine.openshift.io"


def _check_spelling(obj: Json, kind: str) -> None:
    """Other kinds are skipped, but one of ours that was mistyped must not vanish."""
    letters = re.sub(r"\W", "", unicodedata.normalize("NFKC", kind)).lower()
    for known in _KINDS:
        if letters == known.lower():
            raise ValueError(f"the kind of {show(qualified_name(obj))} is {show(kind)}, which should be {known}")


def _check_whole(obj: Json, kind: str) -> None:
    required = [("metadata", "name")]
    if kind == CSRS.kind:
        required += [("metadata", "creationTimestamp"), ("spec", "username")]
    for path in required:
        if not text(obj, *path):
            name = show(qualified_name(obj))
            raise ValueError(f"the {kind} {name} has no {'.'.join(path)}, so it is truncated or not from a cluster")
    for part in ("spec", "status"):
        if not isinstance(obj.get(part), dict | None):
            raise ValueError(f"the {part} of the {kind} {show(qualified_name(obj))} is not a mapping")


def _recency(obj: Json) -> tuple[float, ...]:
    conditions = entries(obj, "status", "conditions")
    times = [moment(obj, "spec", "renewTime"), *(moment(condition, "lastHeartbeatTime") for condition in conditions)]
    created = moment(obj, "metadata", "creationTimestamp") or 0
    return created, revision(obj), max(time or 0 for time in times), len(conditions)
