from collections import Counter
from typing import Any

import click

from approver.cli import options
from approver.errors import InputError


@click.command()
@options.cluster
@options.workload
@options.all_clusters
@options.dumps
@options.output("table", "wide", "json", "yaml")
@options.nodes
@options.verdicts
@options.recover
@options.option("--all", "approved_too", is_flag=True, help="Also flag approved requests that we would have refused.")
def audit(output: str, nodes: tuple[str, ...], verdicts: tuple[str, ...], approved_too: bool, **shared: Any) -> int:
    """Judge every pending CSR, and write nothing.

    Exits with 0 if nothing waits or is denied, 1 if something does, and 2 if it could not run.

    \b
    Examples:
      csr-approver audit
      csr-approver audit --verdict wait --node 'worker-*' -o wide
      csr-approver audit -f must-gather.tar.gz
      kubectl get csr,nodes,machines -A -o yaml | csr-approver audit -f -
    """
    from approver.clock import SYSTEM_CLOCK
    from approver.commands import audit as reviewing
    from approver.commands.output import report
    from approver.commands.output import verdicts as results
    from approver.commands.output.terminal import note
    from approver.commands.reading.inputs import Inputs
    from approver.model.decision import Verdict
    from approver.model.request import State

    inputs, rows, counts, now = Inputs(**shared), [], Counter[str](), SYSTEM_CLOCK.now()
    for reading in inputs.surveys():
        if (survey := reading.survey) is None:
            rows.append(report.unread_row(reading.cluster, reading.fault, now))
            continue
        rows += results.select(report.rows_of(survey.audit(), reading.cluster), nodes, verdicts)
        now = survey.now
        if approved_too:
            review = reviewing.review_approved(survey)._asdict()
            parts = {
                key: results.select(report.rows_of(part, reading.cluster), nodes, verdicts)
                for key, part in review.items()
            }
            rows += parts["flagged"] + parts["overtaken"]
            counts.update(
                {key: len(part) for key, part in parts.items()}, approved=len(survey.in_state(State.APPROVED))
            )
    if inputs.has_only_fleet and not rows:
        raise InputError("No workload cluster was audited. Add --all-clusters, or --cluster NAMESPACE/NAME.")

    closing = []
    can_settle = any(row.request.state is State.PENDING and row.decision.verdict is Verdict.APPROVE for row in rows)
    if can_settle and not (inputs.cluster or inputs.all_clusters):
        flags = {"--recover": inputs.recover, f"--config {inputs.settings_name}": inputs.is_remote}
        command = " ".join(["csr-approver run --once", *(flag for flag, wanted in flags.items() if wanted)])
        closing.append(
            f"To carry these verdicts out: `{command}`, with the same settings. It judges each request again first."
        )
    if approved_too:
        closing.append(reviewing.summary(counts))
    if approved_too and not counts["approved"] and output in ("json", "yaml"):
        note(closing[-1])
    empty = "No request matches." if nodes or verdicts else "No request is pending."
    return results.show(rows, now, output, empty=empty, closing=closing)
