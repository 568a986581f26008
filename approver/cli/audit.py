from typing import Any

import click

from approver.cli import options


@click.command()
@options.cluster
@options.workload
@options.all_clusters
@options.dumps
@options.output("table", "wide", "json", "yaml")
@options.nodes
@options.verdicts
@options.recover
@options.option("--all", "approved_too", is_flag=True, help="Also review the requests that are already settled.")
def audit(**flags: Any) -> int:
    """Judge every pending CSR, and write nothing.

    Exits with 1 if a request waits or is denied. With --all, also if an approval was wrong or cannot be checked.

    \b
    Examples:
      csr-approver audit
      csr-approver audit --verdict wait --node 'worker-*' -o wide
      csr-approver audit -f must-gather.tar.gz
      kubectl get csr,nodes -o yaml | csr-approver audit -f -
    """
    from approver.commands.audit import main

    return main(**flags)
