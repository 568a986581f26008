from typing import Any

import click

from approver.cli import options


@click.command()
@options.cluster
@options.workload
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
    from approver.cli import results
    from approver.cli.inputs import Inputs
    from approver.model.decision import Verdict
    from approver.model.request import State

    inputs = Inputs(**shared)
    survey = inputs.survey()
    judgements = results.select(survey.audit(), nodes, verdicts)
    closing = []
    if not inputs.cluster and any(
        request.state is State.PENDING and decision.verdict is Verdict.APPROVE for request, decision in judgements
    ):
        flags = {"--recover": inputs.recover, f"--config {inputs.settings_name}": inputs.is_remote}
        command = " ".join(["csr-approver run --once", *(flag for flag, wanted in flags.items() if wanted)])
        closing.append(f"To carry these verdicts out: `{command}`, with the same settings. It judges each object anew.")
    if approved_too:
        flagged, held, unchecked = (results.select(part, nodes, verdicts) for part in survey.review_approved())
        judgements += flagged
        closing.append(
            f"Of {len(survey.in_state(State.APPROVED))} requests that are already approved, we would have refused "
            f"{len(flagged)}, would have held {len(held)} that nothing vouches for today, and could not check "
            f"{len(unchecked)}."
        )
    empty = "No request matches." if nodes or verdicts else "No request is pending."
    return results.show(judgements, survey.now, output, empty=empty, closing=closing)
