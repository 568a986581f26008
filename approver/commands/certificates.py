"""`csr-approver certificates`: what each kubelet serves now."""

import asyncio
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import aclosing
from typing import Any

from approver.commands.output.table import columns, with_clusters, wrap
from approver.commands.output.terminal import emit, emit_data, note, progress
from approver.commands.reading.fleet import for_each_cluster
from approver.commands.reading.inputs import Inputs
from approver.commands.reading.survey import Reading, Survey
from approver.engine.kubelets import configured_authority, look_at, published_authority
from approver.errors import ApproverError, SourceError
from approver.kube.fields import Json
from approver.model.certificates import Assessment, NotServed, Served, Status
from approver.model.inventory import Family, Node
from approver.model.names import matches
from approver.model.text import listing, shell_word
from approver.model.times import format_time
from approver.sources.probes.handshake import AT_ONCE
from approver.telling.review.live_certificates import assess

_EXAMPLES = 3
_ASK_WHY = "Run `csr-approver explain node/NAME` to see whether its request waits"
_ASK_AGAIN = "To make it ask again, delete /var/lib/kubelet/pki/kubelet-server-* and restart the kubelet."
_HINTS = {
    Status.SELF_SIGNED: "Set serverTLSBootstrap: true on the kubelet and restart it (docs/getting-started.md).",
    Status.UNTRUSTED: f"If kubelets have a CA of their own, set kubeletCA.file. If not, it is an old one. {_ASK_AGAIN}",
    Status.WRONG_NODE: f"Another computer has this Node's IP, or the host was cloned or renamed. {_ASK_AGAIN}",
    Status.FOREIGN_ADDRESS: (
        "Until it expires, its holder can pose as the other node. If the address moves between nodes, put it in "
        f"policy.floatingNetworks. {_ASK_AGAIN}"
    ),
    Status.EXPIRED: f"{_ASK_WHY}, and check the node's clock.",
    Status.MISSING_ADDRESS: f"{_ASK_WHY}. The kubelet asks again when its addresses change.",
    Status.EXPIRING: f"{_ASK_WHY}, and check that serverTLSBootstrap is still on.",
    Status.NO_CERTIFICATE: f"It waits for its first, or its last has expired, so `kubectl logs` fails. {_ASK_WHY}.",
    Status.UNREACHABLE: "Check that the kubelet runs, and that this computer may reach its port.",
}


def main(output: str, nodes: tuple[str, ...], **shared: Any) -> int:
    inputs = Inputs(**shared)
    readings = list(inputs.surveys(requests=False))
    with progress() as step:
        items = worst_first(inputs.session.run(_examine(inputs, readings, nodes, step)))
    if output in ("json", "yaml"):
        emit_data({"items": items, "summary": summarise(items)}, output)
    else:
        emit(render(items, wide=output == "wide") if items else "No Node matches.")
    return int(any(item["status"] != Status.VALID for item in items))


async def _examine(
    inputs: Inputs, readings: list[Reading], globs: tuple[str, ...], step: Callable[[str], None]
) -> list[Json]:
    examiner, cut_off = Examiner(step), []

    async def examine(reading: Reading) -> list[Json]:
        if (survey := reading.survey) is None:
            return [unread_item(reading)]
        try:
            nodes = [node for node in survey.index.nodes() if not globs or matches(node.name, globs)]
            found = await examiner.examine(survey, nodes)
        except SourceError as error:
            if not inputs.all_clusters:
                raise ApproverError(f"Cannot check the kubelets: {error}.") from error
            return [unread_item(reading._replace(error=str(error)))]
        if none_answers := is_cut_off(found):
            cut_off.append(reading.cluster)
        return [as_item(assessment, reading.cluster, is_cut_off=none_answers) for assessment in found]

    items = [item for found in await for_each_cluster(readings, examine) for item in found]
    for origin in sorted(examiner.trusted):
        note(f"Trusting {origin}.")
    if cut_off:
        note(_how_to_get_closer(inputs, cut_off))
    return items


def _how_to_get_closer(inputs: Inputs, clusters: list[str]) -> str:
    if inputs.cluster or inputs.all_clusters:
        where = f" of {listing(sorted(clusters))}" if inputs.all_clusters else ""
        return f"No kubelet{where} can be reached from this computer. Run this on one that is in the nodes' network."
    namespace, name = (inputs.install.namespace, inputs.install.name) if inputs.install else ("csr-approver",) * 2
    return (
        "No kubelet can be reached from this computer. To ask from inside the cluster: "
        f"kubectl exec -n {shell_word(namespace)} deploy/{shell_word(name)} -- "
        "csr-approver certificates"
    )


class Examiner:
    """Keeps to one limit on handshakes, however many clusters it is given at once."""

    def __init__(self, step: Callable[[str], None]) -> None:
        self.trusted: set[str] = set()
        """Where each CA came from."""
        self._step = step
        self._slots = asyncio.Semaphore(AT_ONCE)
        self._done = self._total = 0

    async def examine(self, survey: Survey, nodes: Sequence[Node]) -> list[Assessment]:
        """Raises SourceError if the Nodes or the CA cannot be read."""
        if (error := survey.index.health(Family.NODES).error) or survey.origin.client is None:
            raise SourceError(error)
        async with aclosing(survey.origin.client) as client:
            authority = configured_authority(survey.settings, survey.index) or await published_authority(client)
        self.trusted.add(authority.origin)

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
        "issuer": served and served.issuer,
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
    rows = [["NODE", "STATUS", "EXPIRES", "ISSUER", "SERIAL", *(["SANS", "MESSAGE"] if wide else [])]]
    for item in items:
        row = [
            item["node"] or "-",
            item["status"],
            item["notAfter"] or "-",
            item["issuer"] or "-",
            (item["serial"] or "-")[:40],
        ]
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
