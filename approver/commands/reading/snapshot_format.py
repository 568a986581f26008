"""The snapshot format. Users keep these files, so a field may be added but never renamed or removed."""

import re
from typing import Any

from pydantic import BaseModel, ConfigDict, Field, ValidationError
from pydantic.alias_generators import to_camel

from approver.errors import InputError
from approver.kube.fields import Json, text
from approver.model.evidence import (
    Addresses,
    Certificate,
    Failure,
    Handshake,
    Inconclusive,
    Lookup,
    NoAnswer,
    NoCertificateYet,
    NoRoute,
    Question,
    Refused,
    Result,
    Sans,
    ServerCertificate,
    Untrusted,
)
from approver.model.inventory import Item, Record
from approver.model.text import printable, show
from approver.sections.values import Time

GROUP = "csr-approver"
API_VERSION = f"{GROUP}/v1"
KIND = "Snapshot"
_FAILURES: dict[str, type[Failure]] = {
    "noCertificateYet": NoCertificateYet,
    "inconclusive": Inconclusive,
    "noAnswer": NoAnswer,
    "refused": Refused,
    "noRoute": NoRoute,
    "untrusted": Untrusted,
}
_FAILURES_IN_WORDS = (
    (r"(.* port \d+) did not answer(.*)", NoAnswer, r"\1 did not answer\2"),
    (r"(.*) presented none \(ConnectionRefusedError\)", Refused, r"\1 refused the connection"),
    (r"(.*) presented none \(OSError\)", NoRoute, r"there is no route to \1"),
    (r"the one (at .* does not verify .*)", Untrusted, r"the certificate \1"),
)
"""Snapshots of 0.5.0 and before have no `failureKind` for these."""


class _Part(BaseModel):
    model_config = ConfigDict(alias_generator=to_camel, validate_by_name=True, from_attributes=True, frozen=True)


class CloudRecord(_Part):
    family: str
    key: str
    label: str
    provider_id: str
    names: tuple[str, ...]
    aliases: tuple[str, ...]
    ips: tuple[str, ...]
    domains: tuple[str, ...]
    status: str
    active: bool
    started: Time | None = None
    guest_hostname: str
    other_ids: tuple[str, ...] = ()
    assigned_ips: tuple[str, ...] = ()
    always_admits: bool = False


class PresentedCertificate(_Part):
    common_name: str
    sans: tuple[str, ...]
    not_before: Time
    not_after: Time


class Probe(_Part):
    """The recorded result of a handshake or a DNS lookup. A lookup that half worked has addresses and a failure."""

    certificate: PresentedCertificate | None = None
    addresses: tuple[str, ...] | None = None
    sans: tuple[str, ...] | None = None
    """Of the API server's certificate."""
    failure: str | None = None
    failure_kind: str | None = None


class Snapshot(_Part):
    taken_at: Time
    settings: Json
    unavailable: dict[str, str]
    """Why each source could not be read."""
    clouds: dict[str, tuple[CloudRecord, ...]]
    gaps: dict[str, str] = Field(default={})
    """Why a cloud's records may be incomplete."""
    has_kubelet_ca: bool = Field(alias="hasKubeletCA")
    probes: dict[str, Probe]

    def records(self, source: str) -> dict[str, Item]:
        stored: list[Json] = [{**dict(record), "label": printable(record.label)} for record in self.clouds[source]]
        return {fields["key"]: Record(source=source, **fields) for fields in stored}

    def result(self, question: Question) -> Result | None:
        probe = self.probes.get(probe_key(question))
        if probe is None and isinstance(question, Lookup) and question.is_searched and question.name.count(".") > 1:
            # Snapshots of 0.5.0 and before have no search for so long a name.
            probe = self.probes.get(probe_key(Lookup(question.name)))
        if probe is None:
            return None
        if probe.certificate and isinstance(question, Handshake):
            return Certificate(**dict(probe.certificate))
        if probe.addresses is not None and isinstance(question, Lookup):
            return Addresses(probe.addresses, printable(probe.failure or ""))
        if probe.sans is not None and isinstance(question, ServerCertificate):
            return Sans(probe.sans)
        return _failure(probe.failure_kind, printable(probe.failure or "no result is recorded"))


def _failure(kind: str | None, cause: str) -> Failure:
    for pattern, failure, words in () if kind else _FAILURES_IN_WORDS:
        if match := re.fullmatch(pattern, cause):
            return failure(match.expand(words))
    return _FAILURES.get(kind or "", Failure)(cause)


def probe_key(question: Question) -> str:
    if isinstance(question, Handshake):
        return f"kubelet {question.ip} {question.port}"
    if isinstance(question, Lookup):
        return f"dns{'-search' * question.is_searched} {question.name}"
    return "api-server" if isinstance(question, ServerCertificate) else ""


def probe_of(result: Result) -> Probe:
    return Probe(
        certificate=PresentedCertificate.model_validate(result) if isinstance(result, Certificate) else None,
        addresses=result.ips if isinstance(result, Addresses) else None,
        sans=result.values if isinstance(result, Sans) else None,
        failure_kind=next((name for name, kind in _FAILURES.items() if isinstance(result, kind)), None),
        failure=result.cause if isinstance(result, Failure) else getattr(result, "failure", "") or None,
    )


def is_snapshot(document: Json) -> bool:
    return text(document, "apiVersion").partition("/")[0] == GROUP


def load(document: Json, origin: str) -> Snapshot:
    if document["apiVersion"] != API_VERSION:
        version = show(document["apiVersion"])
        raise InputError(
            f"{origin}: this release reads snapshots of {API_VERSION}, not {version}. Upgrade csr-approver."
        )
    try:
        return Snapshot.model_validate(document)
    except ValidationError as error:
        first = error.errors()[0]
        where = printable(".".join(map(str, first["loc"])))
        raise InputError(f"{origin}: the snapshot is damaged at {where}: {printable(first['msg'])}.") from None


def as_document(snapshot: Snapshot, items: list[Json]) -> dict[str, Any]:
    parts = snapshot.model_dump(mode="json", by_alias=True, exclude_none=True)
    return {"apiVersion": API_VERSION, "kind": KIND, **parts, "items": items}
