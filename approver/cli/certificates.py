from typing import Any

import click

from approver.cli import options


@click.command()
@options.cluster
@options.workload
@options.all_clusters
@options.output("table", "wide", "json", "yaml")
@options.nodes
def certificates(**flags: Any) -> int:
    """Show the serving certificate that each kubelet has now.

    It does a TLS handshake with each kubelet, from this computer. Exits with 1 unless all are Valid.

    \b
    Examples:
      csr-approver certificates
      csr-approver certificates --node 'worker-*' -o json
    """
    from approver.commands.certificates import main

    return main(**flags)
