from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import click

from approver.cli import options
from approver.errors import ApproverError, SourceError

if TYPE_CHECKING:
    from approver.commands.reading.inputs import Inputs
    from approver.commands.reading.survey import Reading
    from approver.kube.fields import Json


@click.command()
@options.cluster
@options.workload
@options.all_clusters
@options.output("table", "wide", "json", "yaml")
@options.nodes
def certificates(output: str, nodes: tuple[str, ...], **shared: Any) -> int:
    """Show the serving certificate that each kubelet has now.

    It does a TLS handshake with each kubelet, from this computer. Exits with 1 unless all are Valid.

    \b
    Examples:
      csr-approver certificates
      csr-approver certificates --node 'worker-*' -o json
    """
    from approver.commands import certificates as listing
    from approver.commands.output.terminal import emit, emit_data, progress
    from approver.commands.reading.inputs import Inputs
    from approver.model.certificates import Status

    inputs = Inputs(**shared)
    readings = list(inputs.surveys(requests=False))
    with progress() as step:
        items = listing.worst_first(inputs.session.run(_examine(inputs, readings, nodes, step)))
    if output in ("json", "yaml"):
        emit_data({"items": items, "summary": listing.summarise(items)}, output)
    else:
        emit(listing.render(items, wide=output == "wide") if items else "No Node matches.")
    return int(any(item["status"] != Status.VALID for item in items))


async def _examine(
    inputs: "Inputs", readings: list["Reading"], globs: tuple[str, ...], step: Callable[[str], None]
) -> list["Json"]:
    from contextlib import aclosing

    from approver.commands import certificates as listing
    from approver.commands.output.terminal import note
    from approver.commands.reading.fleet import for_each_cluster
    from approver.model.inventory import Family
    from approver.model.names import matches

    examiner, origins, cut_off = listing.Examiner(step), set(), []

    async def examine(reading: "Reading") -> list["Json"]:
        if (survey := reading.survey) is None or survey.client is None:
            return [listing.unread_item(reading)]
        try:
            if error := survey.index.health(Family.NODES).error:
                raise SourceError(error)
            async with aclosing(survey.client) as client:
                authority = await listing.find_authority(survey, client)
            origins.add(authority.origin)
            nodes = [node for node in survey.index.nodes() if not globs or matches(node.name, globs)]
            found = await examiner.examine(survey, nodes, authority)
        except SourceError as error:
            if not inputs.all_clusters:
                raise ApproverError(f"Cannot check the kubelets: {error}.") from error
            return [listing.unread_item(reading._replace(error=str(error)))]
        if is_cut_off := listing.is_cut_off(found):
            cut_off.append(reading.cluster)
        return [listing.as_item(assessment, reading.cluster, is_cut_off=is_cut_off) for assessment in found]

    items = [item for found in await for_each_cluster(readings, examine) for item in found]
    for origin in sorted(origins):
        note(f"Trusting {origin}.")
    if cut_off:
        note(_how_to_get_closer(inputs, cut_off))
    return items


def _how_to_get_closer(inputs: "Inputs", clusters: list[str]) -> str:
    from approver.model.text import listing, shell_word

    if inputs.cluster or inputs.all_clusters:
        where = f" of {listing(sorted(clusters))}" if inputs.all_clusters else ""
        return f"No kubelet{where} can be reached from this computer. Run this on one that is in the nodes' network."
    namespace, name = (inputs.install.namespace, inputs.install.name) if inputs.install else ("csr-approver",) * 2
    return (
        "No kubelet can be reached from this computer. To ask from inside the cluster: "
        f"kubectl exec -n {shell_word(namespace)} deploy/{shell_word(name)} -- "
        "csr-approver certificates --config /etc/csr-approver/config.yaml"
    )
