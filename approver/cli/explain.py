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
@options.verbose
def explain(name: str, output: str, verbose: bool, **shared: Any) -> int:
    """Say how a node is doing and what to do next, or show one CSR in full.

    Exits as audit does. A request that is already approved counts as fine, unless it is never signed.

    \b
    Examples:
      csr-approver explain csr-bn6cg
      csr-approver explain node/worker-3 -f snapshot.json
    """
    from approver.commands import explain as explaining
    from approver.commands.output import report
    from approver.commands.output.terminal import emit, emit_data
    from approver.commands.reading.inputs import Inputs
    from approver.model.request import State
    from approver.policy.review.diagnosis import Condition
    from approver.policy.review.forecast import is_given_up

    survey = Inputs(**shared).survey(explaining=True)
    judgements = explaining.look_up(survey, name)
    node = explaining.node_named(survey, name)
    diagnosis = survey.diagnoses(only=node)[0] if node else None
    if output == "text":
        details = [explaining.render(survey, one, verbose=verbose) for one in judgements if verbose or not diagnosis]
        emit(f"\n\n{'-' * 40}\n\n".join([explaining.render_diagnosis(diagnosis), *details] if diagnosis else details))
    else:
        data = report.as_report(report.rows_of(judgements))
        for item, judgement in zip(data["items"], judgements, strict=True):
            item["checks"] = {reason.value: outcome for reason, outcome in explaining.checks(judgement).items()}
            item["nearMisses"] = explaining.near_misses(survey, judgement)
            item["joinedBy"] = explaining.joins(survey, judgement)
        emit_data(data | ({"diagnosis": explaining.as_item(diagnosis)} if diagnosis else {}), output)
    waits = (
        j for j in judgements if j.request.state is not State.APPROVED and not is_given_up(survey.inquiry(), j.request)
    )
    gets_none = diagnosis is not None and diagnosis.condition in (Condition.UNSIGNED, Condition.REVOKED)
    return int(report.exit_status(waits) or gets_none)
