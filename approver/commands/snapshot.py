"""`csr-approver snapshot`. Only listed fields are copied, so no credential, Secret or provider spec can get in."""

import binascii
import json
import re
from base64 import b64decode, b64encode
from itertools import chain
from pathlib import Path
from typing import Any

from approver.commands.output.terminal import emit
from approver.commands.reading import events, snapshot_format
from approver.commands.reading.inputs import Inputs
from approver.commands.reading.snapshot_format import Snapshot, probe_key, probe_of
from approver.commands.reading.survey import Survey
from approver.engine import catalog
from approver.errors import InputError, SourceError
from approver.kube.csr import read_request
from approver.kube.fields import Json, qualified_name, text
from approver.kube.resources import NODE_LEASES
from approver.model import keys
from approver.model.evidence import NodeRead
from approver.model.inventory import Family
from approver.model.request import CLEARED_ANNOTATION, HELD_ANNOTATION
from approver.sources.interface import cut_down, paths

_CSR_FIELDS = (
    *paths("spec.request", "spec.signerName", "spec.username", "spec.groups", "spec.usages", "spec.expirationSeconds"),
    *paths(
        *(
            f"status.conditions.{key}"
            for key in ("type", "status", "reason", "message", "lastUpdateTime", "lastTransitionTime")
        )
    ),
    ("metadata", "uid"),
    ("metadata", "annotations", HELD_ANNOTATION),
    ("metadata", "annotations", CLEARED_ANNOTATION),
)
_KEY_BLOCK = re.compile(rb"PRIVATE KEY-----.*?(?=-----END|\Z)", re.DOTALL)
_REMOVED = b"removed"


def main(file: Path | None, **shared: Any) -> None:
    text = json.dumps(take(Inputs(**shared).survey(keep_objects=True)), indent=1)
    if file is None or str(file) == "-":
        emit(text)
        return
    try:
        file.write_text(text + "\n", encoding="ascii")
    except OSError as error:
        raise InputError(f"{file}: cannot be written: {error.strerror}.") from error


def take(survey: Survey) -> Json:
    index, settings = survey.index, survey.settings
    objects = [*chain(*survey.objects.values()), *map(_kept_of_request, survey.request_objects.values())]
    objects += (cut_down(event, events.FIELDS) for event in survey.events.values())
    unavailable = {name: error for name in index.all_sources if (error := index.health(name).error)}
    try:
        objects += (cut_down(lease, paths("spec.renewTime")) for lease in survey.origin.items(NODE_LEASES))
    except SourceError as error:
        unavailable[NODE_LEASES.plural] = str(error)
    # Judging makes the probes that a reader of the snapshot will want.
    survey.audit()
    survey.forecast()
    probes = {q: answer.result for q, answer in index.answers.items() if not isinstance(q, NodeRead)}
    clouds = [source.name for source in catalog.cloud_sources(settings) if source.name not in unavailable]
    taken = Snapshot.model_validate(
        {
            "takenAt": survey.now,
            "settings": (settings if Family.STATIC in unavailable else settings.with_hosts_file_inlined()).as_written(),
            "unavailable": unavailable,
            "clouds": {name: list(index.table(name).values()) for name in clouds},
            "gaps": {name: gap for name in clouds if (gap := index.health(name).gap)},
            "hasKubeletCA": bool(index.items(keys.KUBELET_CA)),
            "probes": {probe_key(question): probe_of(result) for question, result in probes.items()},
        }
    )
    distinct = {(obj["kind"], qualified_name(obj), obj["apiVersion"]): obj for obj in objects}
    return snapshot_format.as_document(taken, [distinct[key] for key in sorted(distinct)])


def _kept_of_request(obj: Json) -> Json:
    kept = cut_down(obj, _CSR_FIELDS)
    kept["spec"]["request"] = _without_keys(text(obj, "spec", "request"))
    if certificate := text(obj, "status", "certificate"):
        is_evidence = read_request(obj, decode_settled=True).sans_not_issued
        kept["status"]["certificate"] = _without_keys(certificate) if is_evidence else b64encode(_REMOVED).decode()
    return kept


def _without_keys(request: str) -> str:
    """Blank a private key that someone pasted along with the request, which stays as malformed as it was."""
    try:
        return b64encode(_KEY_BLOCK.sub(b"PRIVATE KEY-----\n" + _REMOVED + b"\n", b64decode(request))).decode()
    except binascii.Error:
        return ""
