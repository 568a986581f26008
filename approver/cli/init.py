from typing import Any

import click

from approver.cli import options


@click.command()
@options.connection
@options.dumps
@options.output("values", "settings")
def init(output: str, **shared: Any) -> None:
    """Look at a cluster, and print chart values for it.

    It writes nothing. Standard error shows what the values would do to each Node's next serving request.

    \b
    Examples:
      csr-approver init > values.yaml
      csr-approver init -f dump.yaml -o settings > config.yaml
    """
    from approver.cli.drafting import Drafter
    from approver.cli.inputs import Inputs
    from approver.cli.terminal import emit, note, progress
    from approver.commands import report, table
    from approver.settings import loading

    with progress() as step:
        drafter = Drafter(Inputs(None, **shared), step)
        draft = drafter.draft()
        survey = drafter.survey(draft)
        forecast = table.render(report.rows_of(survey.forecast()), survey.now, wide=False)
    emit(draft.as_values() if output == "values" else draft.as_settings())
    for warning in dict.fromkeys([*drafter.warnings, *loading.warnings(survey.settings), *survey.warnings]):
        note(f"Warning: {warning}")
    note("The forecast for each Node's next serving request, with these settings:")
    click.echo(f"\n{click.unstyle(forecast)}", err=True)
