"""`csr-approver snapshot`. Only listed fields are copied, so no credential, Secret or provider spec can get in."""

import binascii
import json
import re
from base64 import b64decode, b64encode
from collections import defaultdict
from dataclasses import replace
from pathlib import Path
from typing import Any

from approver.commands.output.terminal import emit
from approver.commands.reading import snapshot_format
from approver.commands.reading.inputs import Inputs
from approver.commands.reading.session import Session
from approver.commands.reading.survey import Survey
from approver.engine import catalog
from approver.errors import InputError, SourceError
from approver.kube.client import Client
from approver.kube.fields import Json, qualified_name, text
from approver.kube.resources import NODE_LEASES
from approver.model import keys
from approver.model.evidence import NodeRead
from approver.model.inventory import Family
from approver.model.request import HELD_ANNOTATION
from approver.sources.interface import Feed, FieldPath, cut_down, paths

_CSR_FIELDS = (
    *paths("spec.request", "spec.signerName", "spec.username", "spec.groups", "spec.usages", "spec.expirationSeconds"),
    *paths(
        *(f"status.conditions.{key}" for key in ("type", "status", "reason", "lastUpdateTime", "lastTransitionTime"))
    ),
    ("metadata", "annotations", HELD_ANNOTATION),
)
_KEY_BLOCK = re.compile(rb"PRIVATE KEY-----.*?(?=-----END|\Z)", re.DOTALL)
_REMOVED = b"removed"


def main(file: Path | None, **shared: Any) -> None:
    inputs, capture = Inputs(**shared), Capture()
    text = json.dumps(capture.finish(inputs.survey(tap=capture.keep), inputs.session, inputs.client), indent=1)
    if file is None or str(file) == "-":
        emit(text)
        return
    try:
        file.write_text(text + "\n", encoding="ascii")
    except OSError as error:
        raise InputError(f"{file}: cannot be written: {error.strerror}.") from error


class Capture:
    """Is shown each object as it is read, and keeps what its source says that it needs."""

    def __init__(self) -> None:
        self._items: dict[tuple[str, str, str], Json] = {}
        self._fields: dict[tuple[str, str, str], tuple[FieldPath, ...]] = defaultdict(tuple)

    def keep(self, feed: Feed | None, obj: Json) -> None:
        """Keep the needed fields of an object that was read. `feed` is None for a CSR."""
        key = obj["kind"], qualified_name(obj), obj["apiVersion"]
        if feed is None:
            kept = self._items[key] = cut_down(obj, _CSR_FIELDS)
            kept["spec"]["request"] = _without_keys(text(obj, "spec", "request"))
            if text(obj, "status", "certificate"):
                kept["status"]["certificate"] = b64encode(_REMOVED).decode()
        elif feed.fields and getattr(feed.listed([obj]), "items", None):
            self._fields[key] += feed.fields  # Two entries may read one object.
            self._items[key] = replace(feed, fields=self._fields[key]).for_snapshot(obj)

    def finish(self, survey: Survey, session: Session, client: Client) -> Json:
        index, settings = survey.index, survey.settings
        states = {name: index.health(name) for name in index.all_sources}
        unavailable = {name: health.error for name, health in states.items() if health.error}
        try:
            for lease in session.items(NODE_LEASES, client):
                self._items[lease["kind"], qualified_name(lease), ""] = cut_down(lease, paths("spec.renewTime"))
        except SourceError as error:
            unavailable[NODE_LEASES.plural] = str(error)
        if Family.STATIC not in unavailable:
            settings = settings.with_hosts_file_inlined()
        # Judging makes the probes that a reader of the snapshot will want.
        survey.audit()
        survey.forecast()
        probes = {q: answer.result for q, answer in index.answers.items() if not isinstance(q, NodeRead)}
        clouds = [source.name for source in catalog.cloud_sources(settings) if source.name not in unavailable]
        taken = snapshot_format.Snapshot.model_validate(
            {
                "takenAt": survey.now,
                "settings": settings.as_written(),
                "unavailable": unavailable,
                "clouds": {name: list(index.table(name).values()) for name in clouds},
                "gaps": {name: gap for name in clouds if (gap := index.health(name).gap)},
                "hasKubeletCA": bool(index.items(keys.KUBELET_CA)),
                "probes": {
                    snapshot_format.probe_key(question): snapshot_format.probe_of(result)
                    for question, result in probes.items()
                },
            }
        )
        return snapshot_format.as_document(taken, [self._items[key] for key in sorted(self._items)])


def _without_keys(request: str) -> str:
    """Blank a private key that someone pasted along with the request, which stays as malformed as it was."""
    try:
        return b64encode(_KEY_BLOCK.sub(b"PRIVATE KEY-----\n" + _REMOVED + b"\n", b64decode(request))).decode()
    except binascii.Error:
        return ""
