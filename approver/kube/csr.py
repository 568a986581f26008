"""CertificateSigningRequest objects in, conditions out."""

import json
from sys import intern

from approver.kube import pkcs10
from approver.kube.fields import Json, dig, entries, is_true, moment, number, revision, text, texts
from approver.kube.issued import read_issued
from approver.kube.resources import CSRS
from approver.model.decision import Decision, HeadStart, JoinState, Verdict
from approver.model.names import normalise
from approver.model.request import (
    ANY_CLIENT_SIGNER,
    CLEARED_ANNOTATION,
    CLIENT_SIGNER,
    HELD_ANNOTATION,
    NODE_GROUP,
    NODE_PREFIX,
    SERVING_SIGNER,
    Request,
    State,
)
from approver.model.times import format_time

_STATES = {"Approved": State.APPROVED, "Denied": State.DENIED, "Failed": State.FAILED}
_CONDITIONS = {Verdict.APPROVE: "Approved", Verdict.DENY: "Denied"}
_OPENING = f'{{"apiVersion":"{CSRS.api_version}","kind":"{CSRS.kind}","metadata":'
_MOST_ANNOTATION_BYTES = 256 << 10
"""The API server's limit for the keys and values of one object together."""
_MOST_KEPT = 1 << 20
_as_json = json.JSONEncoder(separators=(",", ":")).encode


def read_request(obj: Json, *, decode_settled: bool = False) -> Request:
    """Reduce an object to a Request. Settled ones can be very many, so by default only their node is read."""
    spec = obj.get("spec")
    encoded, username, usages = text(spec, "request"), text(spec, "username"), texts(spec, "usages")
    uid, created = text(obj, "metadata", "uid"), moment(obj, "metadata", "creationTimestamp") or 0
    conditions = {
        text(condition, "type"): condition
        for condition in entries(obj, "status", "conditions")
        if not dig(condition, "status") or is_true(condition, "status")
    }
    state, condition = next(((_STATES[t], conditions[t]) for t in _STATES if t in conditions), (State.PENDING, None))
    signer = text(spec, "signerName") or _legacy_signer(encoded, usages)
    content, defect, claimed, unverifiable = None, "", username, ""
    if signer not in (CLIENT_SIGNER, SERVING_SIGNER):
        claimed = ""
    elif state is State.PENDING or decode_settled:
        try:
            content = pkcs10.decode(encoded)
            claimed = _common_name(content.subject)
        except pkcs10.MalformedError as error:
            defect = str(error)
        except pkcs10.UnverifiableError as error:
            defect, unverifiable = f"its algorithm {error} cannot be verified here", str(error)
            claimed = _common_name(pkcs10.peek_subject(encoded)) or username
    elif state is not State.APPROVED or not username.startswith(NODE_PREFIX):
        claimed = _common_name(pkcs10.peek_subject(encoded)) or username
    issued = read_issued(obj) if content and state is State.APPROVED else None
    refusal = conditions.get("Failed") or conditions.get("Denied")
    return Request(
        name=text(obj, "metadata", "name"),
        uid=uid,
        created=created,
        signer=intern(signer),
        username=username,
        groups=tuple(map(intern, texts(spec, "groups"))),
        usages=tuple(map(intern, usages)),
        node=normalise(claimed.removeprefix(NODE_PREFIX)[:300]) or None if claimed.startswith(NODE_PREFIX) else None,
        content=content,
        defect=defect,
        unverifiable=unverifiable,
        held_for=None if (held := dig(obj, "metadata", "annotations", HELD_ANNOTATION)) is None else str(held)[:100],
        is_cleared=bool(uid) and text(obj, "metadata", "annotations", CLEARED_ANNOTATION) == uid,
        lifetime=number(spec, "expirationSeconds"),
        state=state,
        settled_at=moment(condition, "lastUpdateTime") or moment(condition, "lastTransitionTime") or created,
        settled_reason=text(condition, "reason"),
        signed=bool(text(obj, "status", "certificate")),
        signer_failed="Failed" in conditions,
        settled_message=": ".join(filter(None, (text(refusal, "reason"), text(refusal, "message"))))[:300],
        sans_not_issued=tuple(sorted(set(content.sans) - set(issued.sans))) if content and issued else (),
        revision=revision(obj),
        poses_as=_node_in_subject(obj) if signer == ANY_CLIENT_SIGNER and state is State.APPROVED else "",
    )


def _node_in_subject(obj: Json) -> str:
    """Prefer the issued certificate: a request can be encoded so that the signer reads a subject that we cannot."""
    subject = issued.subject if (issued := read_issued(obj)) else pkcs10.peek_subject(text(obj, "spec", "request"))
    name = _common_name(subject)
    return normalise(name.removeprefix(NODE_PREFIX)[:300]) if name.startswith(NODE_PREFIX) else ""


def _common_name(subject: tuple[tuple[str, str], ...]) -> str:
    """Return the CN that the signer would use: the last."""
    return dict(subject).get("CN", "")


def _legacy_signer(encoded: str, usages: tuple[str, ...]) -> str:
    """Tell the signer of a v1beta1 request by its shape."""
    subject = pkcs10.peek_subject(encoded)
    if ("O", NODE_GROUP) in subject and _common_name(subject).startswith(NODE_PREFIX):
        if "server auth" in usages:
            return SERVING_SIGNER
        if "client auth" in usages:
            return CLIENT_SIGNER
    return "kubernetes.io/legacy-unknown"


def keep_for_writing(obj: Json) -> str:
    """Keep what a write must send back, as JSON that lacks only our condition and the closing brackets.

    The metadata carries the uid and resourceVersion that make the write conditional, and the labels and
    annotations that it would otherwise erase. The server keeps spec and managedFields if they are left out.
    """
    metadata = _as_json({key: value for key, value in obj["metadata"].items() if key != "managedFields"})
    if len(metadata) > _MOST_KEPT:
        # The API server would refuse so large a write, and a requester must not be able to prevent its own hold.
        metadata = _as_json({key: obj["metadata"][key] for key in ("name", "uid", "resourceVersion")})
    conditions = "".join(f"{_as_json(condition)}," for condition in entries(obj, "status", "conditions"))
    return f'{_OPENING}{metadata},"status":{{"conditions":[{conditions}'


def with_verdict(kept: str, decision: Decision, now: float) -> bytes:
    """Return what to send to the approval subresource."""
    condition = {
        "type": _CONDITIONS[decision.verdict],
        "status": "True",
        "reason": decision.reason,
        "message": decision.message,
        "lastUpdateTime": format_time(now),
    }
    if HELD_ANNOTATION in kept or CLEARED_ANNOTATION in kept:
        kept = keep_for_writing(_without_our_annotations(kept))
    return f"{kept}{_as_json(condition)}]}}}}".encode()


def with_head_start(kept: str, answer: HeadStart) -> bytes:
    """Return what to send to the approval subresource to hold a join, clear it, or do neither."""
    obj = _without_our_annotations(kept)
    metadata, ours = obj["metadata"], {HELD_ANNOTATION: str(answer.hold)} if answer.hold else {}
    if answer.state is JoinState.CLEARED:
        ours = {CLEARED_ANNOTATION: metadata["uid"]}
    both = metadata["annotations"] | ours
    # A requester can fill its annotations to the limit, so that there is no room for a hold.
    size = sum(len(f"{key}{value}".encode(errors="replace")) for key, value in both.items())
    metadata["annotations"] = both if size <= _MOST_ANNOTATION_BYTES else ours
    return _as_json(obj).encode()


def _without_our_annotations(kept: str) -> Json:
    obj: Json = json.loads(kept.removesuffix(",") + "]}}")
    for key in (HELD_ANNOTATION, CLEARED_ANNOTATION):
        obj["metadata"].setdefault("annotations", {}).pop(key, None)
    return obj


def settled_by(obj: Json) -> str:
    """Name the program that wrote a request's verdict. The API server keeps no record of the user."""
    writers = (entry for entry in entries(obj, "metadata", "managedFields") if text(entry, "subresource") == "approval")
    return text(next(writers, None), "manager")
