from typing import Any

import click

from approver.cli import options


@click.command()
@options.connection
@options.dumps
@options.output("values", "settings")
@options.option("--guard", is_flag=True, help="Turn the guard on, with node groups that admit new nodes.")
def init(**flags: Any) -> None:
    """Look at a cluster, and print chart values for it.

    It writes nothing. Standard error shows what the values would do to each Node's next serving request.

    \b
    Examples:
      csr-approver init > values.yaml
      csr-approver init --guard > values.yaml
      csr-approver init -f dump.yaml -o settings > config.yaml
    """
    from approver.commands.init.command import main

    main(**flags)
