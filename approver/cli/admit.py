from typing import Any

import click

from approver.cli import options


@click.command()
@click.argument("nodes", nargs=-1)
@options.cluster
@options.workload
@options.option("--all", "every_node", is_flag=True, help="Every Node that no inventory or node group knows.")
@options.option(
    "--address",
    "addresses",
    multiple=True,
    help="Vouch for this name or IP, in place of those that the node asks for. Repeatable.",
)
@options.option(
    "--join-for", type=options.duration, help="Let it join for this long. By default 30m if it has no Node."
)
@options.option("--same-as", metavar="RECORD", help="Add to this Machine or instance, named as `hosts` shows it.")
@options.option("--reason", help="Why you trust it. It is stored with the entry.")
@options.option("--remove", is_flag=True, help="Take the nodes' entries out, and delete their own tokens.")
@options.option("--dry-run", is_flag=True, help="Print the entries, and write nothing.")
@options.option("-y", "--yes", is_flag=True, help="Do not ask for confirmation.")
def admit(**flags: Any) -> int:
    """Vouch for nodes yourself, so that they get their certificates.

    What a node says of itself is no evidence: your confirmation is. Exits with 1 if a node was refused.

    \b
    Examples:
      csr-approver admit --all --reason "checked against the rack list"
      csr-approver admit worker-7 --address 192.0.2.17
      csr-approver admit --remove worker-7
    """
    from approver.commands.admit.command import main

    return main(**flags)
