from typing import Any

import click

from approver.cli import options


@click.command()
@options.connection
@options.dumps
@options.output("values", "settings")
@options.option("--guard", is_flag=True, help="Turn the guard on, with node groups that admit new nodes.")
def init(**flags: Any) -> int:
    """Look at a cluster, and print chart values for it.

    It writes nothing. Standard error shows what the values would do to each Node's next serving request. It exits
    with 1 if one would wait.

    \b
    Examples:
      csr-approver init > values.yaml
      csr-approver init --guard > values.yaml
      csr-approver init -f dump.yaml -o settings > config.yaml
    """
    from approver.commands.init.command import main

    return main(**flags)
