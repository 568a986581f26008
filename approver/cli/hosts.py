from typing import Any

import click

from approver.cli import options


@click.command()
@options.cluster
@options.workload
@options.all_clusters
@options.dumps
@options.output("table", "wide", "json", "yaml", "hosts")
def hosts(**flags: Any) -> int:
    """List every host, with its sources, addresses and Node.

    It names the entries whose Node is gone, as they still vouch for their names and addresses. -o hosts prints the
    admitted entries as a host list, for Git. Exits with 1 if a source could not be read.

    \b
    Examples:
      csr-approver hosts
      csr-approver hosts -f snapshot.json -o json
    """
    from approver.commands.hosts import main

    return main(**flags)
