from typing import Any

import click

from approver.cli import options


@click.command()
@click.argument("name")
@options.cluster
@options.workload
@options.dumps
@options.output("text", "json", "yaml")
@options.recover
def explain(name: str, output: str, **shared: Any) -> int:
    """Show one CSR, or one node's requests, in full.

    Exits as audit does. A request that is already approved counts as fine.

    \b
    Examples:
      csr-approver explain csr-bn6cg
      csr-approver explain node/worker-3 -f snapshot.json
    """
    from approver.cli.inputs import Inputs
    from approver.cli.terminal import emit, emit_data
    from approver.commands import explain as explaining
    from approver.commands import report
    from approver.model.request import State

    survey = Inputs(**shared).survey(explaining=True)
    judgements = explaining.look_up(survey, name)
    if output == "text":
        emit(f"\n\n{'-' * 40}\n\n".join(explaining.render(survey, judgement) for judgement in judgements))
    else:
        data = report.as_report(report.rows_of(judgements))
        for item, judgement in zip(data["items"], judgements, strict=True):
            item["checks"] = {reason.value: outcome for reason, outcome in explaining.checks(judgement).items()}
            item["nearMisses"] = explaining.near_misses(survey, judgement)
            item["joinedBy"] = explaining.joins(survey, judgement)
        emit_data(data, output)
    return report.exit_status(judgement for judgement in judgements if judgement.request.state is not State.APPROVED)
