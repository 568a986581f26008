from typing import Any

import click

from approver.cli import options


@click.command()
@options.cluster
@options.workload
@options.all_clusters
@options.dumps
@options.output("table", "wide", "json", "yaml", "hosts")
@options.nodes
@options.verdicts
def forecast(output: str, nodes: tuple[str, ...], verdicts: tuple[str, ...], **shared: Any) -> int:
    """Find the Nodes whose next serving request would fail.

    Exits as audit does. With -o hosts it drafts a static host list from the Nodes, for you to review.

    \b
    Examples:
      csr-approver forecast --config new-policy.yaml
      csr-approver forecast --verdict wait -o hosts > hosts.yaml
    """
    from approver.clock import SYSTEM_CLOCK
    from approver.commands.output import report
    from approver.commands.output import verdicts as results
    from approver.commands.output.terminal import emit
    from approver.commands.reading.dump import HOW_TO_DUMP
    from approver.commands.reading.inputs import Inputs
    from approver.errors import ApproverError
    from approver.model.inventory import Family

    inputs, rows, now = Inputs(**shared), [], SYSTEM_CLOCK.now()
    if inputs.all_clusters and output == "hosts":
        raise click.UsageError("A host list is for one cluster, so -o hosts does not go with --all-clusters.")
    for reading in inputs.surveys(requests=False):
        if (survey := reading.survey) is None:
            rows.append(report.unread_row(reading.cluster, reading.fault, now))
            continue
        if survey.index.health(Family.NODES).error:
            raise ApproverError(
                "A forecast needs the Nodes. Check --kubeconfig and --context, and that you may list them."
            )
        known, now = {node.name: node for node in survey.index.nodes()}, survey.now
        if inputs.files and not known:
            raise ApproverError(f"{', '.join(inputs.files)}: there are no Nodes in it. {HOW_TO_DUMP}")
        rows += results.select(report.rows_of(survey.forecast(), reading.cluster), nodes, verdicts)
        if output == "hosts":
            emit(report.draft_hosts((known[row.request.name] for row in rows), now))
            return 0
    return results.show(rows, now, output, empty="No Node matches.")
