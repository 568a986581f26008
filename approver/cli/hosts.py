from typing import Any

import click

from approver.cli import options


@click.command()
@options.cluster
@options.workload
@options.dumps
@options.output("table", "wide", "json", "yaml", "hosts")
def hosts(output: str, **shared: Any) -> int:
    """List every host, with its sources, addresses and Node.

    It names the entries whose Node is gone, as they still vouch for their names and addresses. -o hosts prints the
    admitted entries as a host list, for Git. Exits with 1 if a source could not be read.

    \b
    Examples:
      csr-approver hosts
      csr-approver hosts -f snapshot.json -o json
    """
    from approver.cli.inputs import Inputs
    from approver.cli.terminal import emit, emit_data, note
    from approver.commands import inventory

    admitted = inventory.AdmittedForGit()
    survey = Inputs(**shared).survey(requests=False, tap=admitted.keep)
    if output == "hosts":
        emit(admitted.render(survey))
    elif output in ("json", "yaml"):
        emit_data({"items": inventory.list_hosts(survey)}, output)
    else:
        emit(inventory.render(inventory.list_hosts(survey)))
    for remark in (*inventory.upkeep(survey), *inventory.awaited(survey)):
        note(remark)
    return int(bool(inventory.unread_sources(survey)))
