"""The bodies of the Events that we post."""

from dataclasses import replace

from approver.kube.fields import Json
from approver.kube.resources import CSRS, Resource
from approver.model.decision import Decision, Verdict
from approver.model.request import Kind, Request
from approver.model.text import show
from approver.model.times import format_time

# The server takes Events about cluster-scoped objects only in this namespace.
EVENTS = Resource("", "v1", "events", "Event", namespace="default")
OUR_EVENTS = replace(EVENTS, field_selector="source=csr-approver")
_MAX_MESSAGE = 1024


def describe(request: Request, decision: Decision) -> str:
    """Say everything in one message: while serving certificates are pending, our logs cannot be read."""
    outcome = "was denied" if decision.verdict is Verdict.DENY else "is held" if decision.hold else "is waiting"
    subject = f"node {show(request.node)}" if request.node else show(request.username)
    cause = _cut(f"The {decision.kind or Kind.BOOTSTRAP} request of {subject} {outcome}: {decision.message}.", 600)
    return _cut(f"{cause} {decision.hint}", _MAX_MESSAGE)


def _cut(text: str, size: int) -> str:
    data = text.encode(errors="replace")
    return text if len(data) <= size else data[: size - 3].decode(errors="ignore") + "..."


def about_request(request: Request, decision: Decision, now: float) -> Json:
    subject = {"apiVersion": CSRS.api_version, "kind": CSRS.kind, "name": request.name, "uid": request.uid}
    return warning(subject, decision.reason, describe(request, decision), now)


def warning(subject: Json, reason: str, message: str, now: float) -> Json:
    return {
        "metadata": {"generateName": "csr-approver."},
        "involvedObject": subject,
        "type": "Warning",
        "reason": reason,
        "message": _cut(message, _MAX_MESSAGE),
        "source": {"component": "csr-approver"},
        "reportingComponent": "csr-approver",
        "firstTimestamp": format_time(now),
        "lastTimestamp": format_time(now),
        "count": 1,
    }
