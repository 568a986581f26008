from pathlib import Path
from typing import Any

import click

from approver.cli import options


@click.command()
@click.argument("file", required=False, type=click.Path(dir_okay=False, path_type=Path))
@options.cluster
@options.workload
def snapshot(**flags: Any) -> None:
    """Save all evidence as one file for -f, free of credentials.

    It goes to FILE, or else to standard output.

    \b
    Example:
      csr-approver snapshot --config config.yaml > snapshot.json
    """
    from approver.commands.snapshot import main

    main(**flags)
