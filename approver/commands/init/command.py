"""`csr-approver init`: look at a cluster, and print chart values for it."""

from typing import Any

import click

from approver.commands.init.drafter import Drafter
from approver.commands.output import report, table
from approver.commands.output.terminal import emit, note, progress
from approver.commands.reading.inputs import Inputs
from approver.model.text import listing, show
from approver.settings import loading


def main(output: str, guard: bool, **shared: Any) -> int:
    with progress() as step:
        drafter = Drafter(Inputs(None, **shared), step)
        draft = drafter.draft(guard=guard)
        survey = drafter.survey(draft)
        rows = report.rows_of(survey.forecast())
        forecast = table.render(rows, survey.now, wide=False)
    emit(draft.as_values() if output == "values" else draft.as_settings())
    for warning in dict.fromkeys(
        [*drafter.warnings, *loading.warnings(survey.settings), *survey.outages(), *survey.warnings]
    ):
        note(f"Warning: {warning}")
    note("The forecast for each Node's next serving request, with these settings:")
    click.echo(f"\n{click.unstyle(forecast)}\n", err=True)
    if draft.how_to_apply and output == "values":
        note(" ".join(draft.how_to_apply).strip())
    for command in draft.token_commands():
        note(f"Once this is installed, a new node joins with the line from: {command}")
    if waiting := [show(row.request.name) for row in rows if not row.is_fine]:
        note(f"These settings are not enough for {listing(waiting)}. The forecast above says why.")
    return report.exit_status(rows)
