from typing import Any

import click

from approver.cli import options


@click.command()
@options.cluster
@options.workload
@options.option("--as", "user", metavar="USER", help="Check this user's rights. By default the installed daemon's.")
@options.option("--kubelets", is_flag=True, help="Also find the kubelets that never ask for a serving certificate.")
@options.output("text", "json", "yaml")
@options.duties
@options.recover
@options.verbose
def doctor(**flags: Any) -> int:
    """Check that the daemon runs, and its settings, rights and sources.

    It finds an installed daemon by itself. Otherwise give it the flags that `run` gets. Exits with 1 if a
    check fails or could not be made.

    \b
    Examples:
      csr-approver doctor
      csr-approver doctor --kubelets
      csr-approver doctor --config config.yaml
    """
    from approver.commands.doctor.command import main

    return main(**flags)
