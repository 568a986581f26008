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
def explain(**flags: Any) -> int:
    """Say how a node is doing and what to do next, or show one CSR in full.

    Exits with 0 only if the node is fine, or if the request is or would be approved and nothing went wrong with it.

    \b
    Examples:
      csr-approver explain csr-bn6cg
      csr-approver explain node/worker-3 -f snapshot.json
    """
    from approver.commands.explain import main

    return main(**flags)
