from typing import Any

import click

from approver.cli import run_flags


@click.command(epilog="It also takes the flags of the approvers that it replaces. docs/migrating.md lists those.")
@run_flags.declare
def run(**flags: Any) -> int:
    """Watch CSRs, and approve or deny them.

    \b
    Examples:
      csr-approver run --config config.yaml --leader-elect
      csr-approver run --dry-run
      csr-approver run --fleet --fleet-namespace team-a
      csr-approver run --once --recover --node 'master-*'
    """
    from approver.commands.run import main

    return main(**flags)
