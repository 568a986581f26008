"""Take a snapshot. Only listed fields are copied, so no credential, Secret or provider spec can get in."""

import binascii
import re
from base64 import b64decode, b64encode
from typing import Any

from approver.audit import snapshot
from approver.audit.survey import Survey
from approver.engine import catalog
from approver.errors import SourceError
from approver.kube.connection import Connection
from approver.kube.fields import Json, qualified_name, text
from approver.kube.resources import CSRS, NODE_LEASES, list_all
from approver.model import keys
from approver.model.evidence import NodeRead
from approver.sources import static

_FIELDS = {
    CSRS.kind: (
        *("spec.request", "spec.signerName", "spec.username", "spec.groups", "spec.usages", "spec.expirationSeconds"),
        *(f"status.conditions.{key}" for key in ("type", "status", "reason", "lastUpdateTime", "lastTransitionTime")),
    ),
    "Node": (
        *("spec.providerID", "status.addresses", "status.daemonEndpoints"),
        *(f"status.conditions.{key}" for key in ("type", "status", "lastHeartbeatTime")),
    ),
    "Machine": ("spec.providerID", "spec.clusterName", "status.addresses", "status.nodeRef.name", "status.phase"),
    "Lease": ("spec.renewTime",),
    "Service": ("spec.clusterIP", "spec.clusterIPs"),
    "EgressIP": ("status.items",),
    "HostSubnet": ("egressIPs", "egressCIDRs"),
}
_COMMON = (
    ("apiVersion",),
    ("kind",),
    *(("metadata", key) for key in ("name", "namespace", "resourceVersion", "creationTimestamp", "deletionTimestamp")),
    ("metadata", "labels", "cluster.x-k8s.io/cluster-name"),
    ("metadata", "labels", "machine.openshift.io/cluster-api-cluster"),
)
_KEY_BLOCK = re.compile(rb"PRIVATE KEY-----.*?(?=-----END|\Z)", re.DOTALL)
_REMOVED = b"removed"


class Capture:
    def __init__(self) -> None:
        self._items: list[Json] = []

    def keep(self, obj: Json) -> None:
        if obj["kind"] not in _FIELDS:
            return
        kept = _pick(obj, [*_COMMON, *(tuple(path.split(".")) for path in _FIELDS[obj["kind"]])])
        if obj["kind"] == CSRS.kind:
            kept["spec"]["request"] = _without_keys(text(obj, "spec", "request"))
            if text(obj, "status", "certificate"):
                kept["status"]["certificate"] = b64encode(_REMOVED).decode()
        self._items.append(kept)

    def finish(self, survey: Survey, connection: Connection) -> Json:
        index, settings = survey.index, survey.settings
        unavailable = {name: error for name in index.all_sources if (error := index.health(name).error)}
        try:
            for lease in list_all(connection, NODE_LEASES):
                self.keep(lease)
        except SourceError as error:
            unavailable[NODE_LEASES.plural] = str(error)
        if settings.hosts_file and static.SOURCE.name not in unavailable:
            hosts = settings.hosts + static.read_hosts(settings.hosts_file)
            settings = settings.model_copy(update={"hosts": hosts, "hosts_file": None})
        # Judging makes the probes that a reader of the snapshot will want.
        survey.audit()
        survey.forecast()
        probes = {q: answer.result for q, answer in index.answers.items() if not isinstance(q, NodeRead)}
        clouds = [source.name for source in catalog.cloud_sources(settings) if source.name not in unavailable]
        taken = snapshot.Snapshot.model_validate(
            {
                "takenAt": survey.now,
                "settings": settings.as_document(),
                "unavailable": unavailable,
                "clouds": {name: list(index.table(name).values()) for name in clouds},
                "hasKubeletCA": bool(index.items(keys.KUBELET_CA)),
                "probes": {
                    snapshot.probe_key(question): snapshot.probe_of(result) for question, result in probes.items()
                },
            }
        )
        return snapshot.as_document(taken, sorted(self._items, key=lambda obj: (obj["kind"], qualified_name(obj))))


def _pick(value: Any, paths: list[tuple[str, ...]]) -> Any:
    if () in paths:
        return value
    if isinstance(value, list):
        return [_pick(item, paths) for item in value]
    if not isinstance(value, dict):
        return None
    keys_in_order = dict.fromkeys(path[0] for path in paths if path[0] in value)
    return {key: _pick(value[key], [path[1:] for path in paths if path[0] == key]) for key in keys_in_order}


def _without_keys(request: str) -> str:
    """Blank a private key that someone pasted along with the request, which stays as malformed as it was."""
    try:
        return b64encode(_KEY_BLOCK.sub(b"PRIVATE KEY-----\n" + _REMOVED + b"\n", b64decode(request))).decode()
    except binascii.Error:
        return ""
