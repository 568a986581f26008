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
@options.option("--all", "approved_too", is_flag=True, help="Also flag approved requests that we would have refused.")
def audit(**flags: Any) -> int:
    """Judge every pending CSR, and write nothing.

    Exits with 0 if nothing waits or is denied, 1 if something does, and 2 if it could not run.

    \b
    Examples:
      csr-approver audit
      csr-approver audit --verdict wait --node 'worker-*' -o wide
      csr-approver audit -f must-gather.tar.gz
      kubectl get csr,nodes -o yaml | csr-approver audit -f -
    """
    from approver.commands.audit import main

    return main(**flags)
