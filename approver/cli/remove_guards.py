from typing import Any

import click

from approver.cli import options


@click.command("remove-guards")
@options.cluster
@options.duties
def remove_guards(**flags: Any) -> int:
    """Take a fleet's guards out of its workload clusters.

    `helm uninstall` runs this. It keeps the daemon from leading for a minute, after which a daemon that still runs
    puts the guards back. It finds an installed fleet by itself; otherwise give it the flags that `run` gets. Exits
    with 1 if a cluster could not be reached.

    \b
    Example:
      csr-approver remove-guards
    """
    from approver.commands.remove_guards import main

    return main(**flags)
