"""The daemon's Events about requests, which say what it found from where it runs."""

from collections.abc import Iterable

from approver.kube.fields import Json, optional_moment, revision, text
from approver.kube.resources import CSRS
from approver.model.request import Request
from approver.sources.interface import paths

FIELDS = paths("reason", "message", "source.component", *(f"involvedObject.{key}" for key in ("kind", "name", "uid")))


def newest_by_request(events: Iterable[Json], requests: dict[str, Request]) -> dict[str, Json]:
    """A dump has everyone's Events, and a request can have the name of an earlier one."""
    found = {}
    for event in sorted(events, key=lambda e: (optional_moment(e, "metadata", "creationTimestamp") or 0, revision(e))):
        kind, name, uid = (text(event, "involvedObject", key) for key in ("kind", "name", "uid"))
        is_ours = text(event, "source", "component") == "csr-approver" and kind == CSRS.kind
        if is_ours and name in requests and uid in ("", requests[name].uid):
            found[name] = event
    return found
