from pathlib import Path
from typing import Any

import click

from approver.cli import options


@click.command()
@click.argument("nodes", nargs=-1)
@options.cluster
@options.workload
@options.option("--list", "show_list", is_flag=True, help="Show each revoked name, with who, when and why.")
@options.option("--undo", is_flag=True, help="Trust these names again, and all their unexpired certificates.")
@options.option(
    "--from",
    "saved",
    type=click.Path(path_type=Path),
    help="Revoke the names in what `revoke --list -o json` printed, as after restoring etcd.",
)
@options.option("--reason", default="", help="Why. It is stored with the names.")
@options.option("--force", is_flag=True, help="Revoke a control-plane node too.")
@options.option("--dry-run", is_flag=True, help="Show the steps and the Secrets, and change nothing.")
@options.option("-y", "--yes", is_flag=True, help="Do not ask for confirmation.")
@options.output("text", "json", "yaml")
def revoke(**flags: Any) -> int:
    """Lock out a node that was stolen, or that you no longer trust.

    The API server then refuses its writes, and its Node and pods are deleted. A watch on a Secret that it opened
    earlier stays open until the API server restarts, so follow the printed steps in their order. Exits with 1 if
    something is left; run it again then.

    \b
    Examples:
      csr-approver revoke worker-7 --reason "disk stolen"
      csr-approver revoke --list
      csr-approver revoke --undo worker-7
    """
    from approver.commands.revoke.command import main

    return main(**flags)
