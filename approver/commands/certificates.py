"""What each kubelet serves now, for the `certificates` command."""

import asyncio
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace

from approver.commands.output.table import columns, with_clusters, wrap
from approver.commands.reading.survey import Reading, Survey
from approver.engine.certificates import Authority, configured_authority, connection_authority, look_at
from approver.errors import ApiError
from approver.kube.client import Client
from approver.kube.fields import Json, text
from approver.kube.resources import CONFIG_MAPS
from approver.model.certificates import Assessment, NotServed, Served, Status
from approver.model.inventory import Node
from approver.model.times import format_time
from approver.policy.review.live_certificates import assess
from approver.sources.probes.handshake import AT_ONCE

_ROOT_CA = replace(CONFIG_MAPS, namespace="kube-public", name="kube-root-ca.crt")
_EXAMPLES = 3
_ASK_WHY = "Run `csr-approver explain node/NAME` to see whether its request waits"
_ASK_AGAIN = "To make it ask again, delete /var/lib/kubelet/pki/kubelet-server-* and restart the kubelet."
_HINTS = {
    Status.SELF_SIGNED: "Set serverTLSBootstrap: true on the kubelet and restart it (docs/walkthrough.md).",
    Status.UNTRUSTED: f"If kubelets have a CA of their own, set kubeletCA.file. If not, it is an old one. {_ASK_AGAIN}",
    Status.WRONG_NODE: f"Another computer has this Node's IP, or the host was cloned or renamed. {_ASK_AGAIN}",
    Status.FOREIGN_ADDRESS: (
        "Until it expires, its holder can pose as the other node. If the address moves between nodes, put it in "
        f"policy.floatingNetworks. {_ASK_AGAIN}"
    ),
    Status.EXPIRED: f"{_ASK_WHY}, and check the node's clock.",
    Status.MISSING_ADDRESS: f"{_ASK_WHY}. The kubelet asks again when its addresses change.",
    Status.EXPIRING: f"{_ASK_WHY}, and check that serverTLSBootstrap is still on.",
    Status.UNREACHABLE: f"A kubelet shows nothing until it has a certificate. {_ASK_WHY}, and check that it runs.",
}


async def find_authority(survey: Survey, client: Client) -> Authority:
    """Prefer the CA that the cluster publishes, as the operator's kubeconfig may be for a proxy. Raises SourceError."""
    if configured := configured_authority(survey.settings, survey.index):
        return configured
    with suppress(ApiError):
        if pem := text(await client.find(_ROOT_CA.path(_ROOT_CA.name)), "data", "ca.crt"):
            return Authority(pem, f"the cluster's own CA, from the ConfigMap {_ROOT_CA.namespace}/{_ROOT_CA.name}")
    return connection_authority(client)


class Examiner:
    """Keeps to one limit on handshakes, however many clusters it is given at once."""

    def __init__(self, step: Callable[[str], None]) -> None:
        self._step = step
        self._slots = asyncio.Semaphore(AT_ONCE)
        self._done = self._total = 0

    async def examine(self, survey: Survey, nodes: Sequence[Node], authority: Authority) -> list[Assessment]:
        """Raises SourceError if the CA is unusable."""

        async def examine_one(node: Node) -> Assessment:
            async with self._slots:
                served = await look_at(node, authority)
            self._done += 1
            self._step(f"Asked {self._done} of {self._total} kubelets")
            return assess(survey.inquiry(), node, served)

        self._total += len(nodes)
        return await asyncio.gather(*map(examine_one, nodes))


def is_cut_off(assessments: Sequence[Assessment]) -> bool:
    """Say whether no kubelet took a connection, which is more likely this computer's fault than theirs."""
    connected = {
        not isinstance(assessment.served, NotServed) or assessment.served.could_connect for assessment in assessments
    }
    return False in connected and True not in connected


def as_item(assessment: Assessment, cluster: str, *, is_cut_off: bool) -> Json:
    served = assessment.served if isinstance(assessment.served, Served) else None
    return ({"cluster": cluster} if cluster else {}) | {
        "node": assessment.node,
        "status": assessment.status.value,
        "notAfter": served and format_time(served.not_after),
        "serial": served and served.serial,
        "sans": list(served.sans) if served else [],
        "message": assessment.message,
        "hint": "" if is_cut_off else _HINTS.get(assessment.status, ""),
    }


def unread_item(reading: Reading) -> Json:
    nothing = Assessment("", Status.UNREACHABLE, reading.fault, NotServed(reading.fault))
    return as_item(nothing, reading.cluster, is_cut_off=False) | {"node": None, "hint": "Run `csr-approver doctor`."}


def worst_first(items: Sequence[Json]) -> list[Json]:
    rank = {status.value: position for position, status in enumerate(Status)}
    return sorted(items, key=lambda i: (rank[i["status"]], i["notAfter"] or "", i.get("cluster", ""), i["node"] or ""))


def summarise(items: Sequence[Json]) -> dict[str, int]:
    counts = Counter(item["status"] for item in items)
    return {status.value: counts[status] for status in Status}


def render(items: Sequence[Json], *, wide: bool) -> str:
    rows = [["NODE", "STATUS", "EXPIRES", "SERIAL", *(["SANS", "MESSAGE"] if wide else [])]]
    for item in items:
        row = [item["node"] or "-", item["status"], item["notAfter"] or "-", (item["serial"] or "-")[:40]]
        rows.append(row + ([",".join(item["sans"])[:300] or "-", item["message"]] if wide else []))
    counts = ", ".join(f"{count} {status}" for status, count in summarise(items).items() if count)
    paragraphs = [columns(with_clusters(rows, items)), f"Summary: {counts}"]
    for hint in dict.fromkeys(item["hint"] for item in items if item["hint"]):
        alike = [item for item in items if item["hint"] == hint]
        lines = [
            wrap(f"{i['status']} ({i['node'] or i['cluster']}): {i['message']}", rest="    ") for i in alike[:_EXAMPLES]
        ]
        more = [f"... and {len(alike) - _EXAMPLES} more"] * (len(alike) > _EXAMPLES)
        paragraphs.append("\n".join([*lines, *more, wrap(hint, "  Hint: ")]))
    return "\n\n".join(paragraphs)
