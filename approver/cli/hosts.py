from typing import Any

import click

from approver.cli import options


@click.command()
@options.cluster
@options.workload
@options.dumps
@options.output("table", "wide", "json", "yaml")
def hosts(output: str, **shared: Any) -> int:
    """List every host, with its sources, addresses and Node.

    An entry of a host list whose Node is gone is marked, as it still vouches for its name and addresses. Exits with 1
    if a source could not be read, since hosts may then be missing.

    \b
    Examples:
      csr-approver hosts
      csr-approver hosts -f snapshot.json -o json
    """
    from approver.cli.inputs import Inputs
    from approver.cli.terminal import emit, emit_data
    from approver.commands import inventory

    survey = Inputs(**shared).survey(requests=False)
    items = inventory.list_hosts(survey)
    if output in ("json", "yaml"):
        emit_data({"items": items}, output)
    else:
        emit(inventory.render(items))
    return int(bool(inventory.unread_sources(survey)))
