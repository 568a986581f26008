from typing import Any

import click

from approver.cli import options


@click.command()
@click.argument("node", required=False)
@options.cluster
@options.workload
@options.option("--group", metavar="NAME", help="Make it for this node group, in place of one node.")
@options.option("--address", "addresses", multiple=True, help="Also admit the node with this name or IP. Repeatable.")
@options.option(
    "--ttl",
    type=options.duration,
    default="1h",
    show_default=True,
    help="How long it works. For a group, 0 is until csr-approver is uninstalled.",
)
@options.option("--server", metavar="URL", help="Where the node finds the API server. By default as the cluster says.")
@options.output("token", "kubeconfig", "join")
def token(**flags: Any) -> int:
    """Create a bootstrap token for one node, or for a node group.

    Exits with 1, and creates none, if the node is revoked or an --address is refused.

    \b
    Examples:
      csr-approver token worker-7 --address 192.0.2.17 -o join
      csr-approver token --group workers --ttl 0 -o join
      csr-approver token worker-7 -o kubeconfig > bootstrap-kubelet.conf
    """
    from approver.commands.token.command import main

    return main(**flags)
