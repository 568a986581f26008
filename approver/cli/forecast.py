from typing import Any

import click

from approver.cli import options


@click.command()
@options.cluster
@options.workload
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
    from approver.cli import results
    from approver.cli.inputs import Inputs
    from approver.cli.terminal import emit
    from approver.commands import report
    from approver.commands.dump import HOW_TO_DUMP
    from approver.errors import ApproverError
    from approver.model.inventory import Family

    inputs = Inputs(**shared)
    survey = inputs.survey(requests=False)
    if survey.index.health(Family.NODES).error:
        raise ApproverError("A forecast needs the Nodes. Check --kubeconfig and --context, and that you may list them.")
    known = {node.name: node for node in survey.index.nodes()}
    if inputs.files and not known:
        raise ApproverError(f"{', '.join(inputs.files)}: there are no Nodes in it. {HOW_TO_DUMP}")
    judgements = results.select(survey.forecast(), nodes, verdicts)
    if output == "hosts":
        emit(report.draft_hosts((known[request.name] for request, _ in judgements), survey.now))
        return 0
    return results.show(judgements, survey.now, output, empty="No Node matches.")
