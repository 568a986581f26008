from typing import Any

import click

from approver.cli import options


@click.command()
@options.cluster
@options.workload
@options.all_clusters
@options.dumps
@options.output("table", "wide", "json", "yaml", "hosts")
@options.nodes
@options.verdicts
def forecast(**flags: Any) -> int:
    """Find the Nodes whose next serving request would fail.

    Exits with 1 if there is one. With -o hosts it drafts a static host list from the Nodes, for you to review.

    \b
    Examples:
      csr-approver forecast --config new-policy.yaml
      csr-approver forecast --verdict wait -o hosts > hosts.yaml
    """
    from approver.commands.forecast import main

    return main(**flags)
