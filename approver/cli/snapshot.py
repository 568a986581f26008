from pathlib import Path
from typing import Any

import click

from approver.cli import options


@click.command()
@click.argument("file", required=False, type=click.Path(dir_okay=False, path_type=Path))
@options.cluster
@options.workload
def snapshot(file: Path | None, **shared: Any) -> None:
    """Save all evidence as one file for -f, free of credentials.

    It goes to FILE, or else to standard output.

    \b
    Example:
      csr-approver snapshot --config config.yaml > snapshot.json
    """
    import json

    from approver.commands.output.terminal import emit
    from approver.commands.reading.inputs import Inputs
    from approver.commands.snapshot import Capture
    from approver.errors import InputError

    inputs, capture = Inputs(**shared), Capture()
    text = json.dumps(capture.finish(inputs.survey(tap=capture.keep), inputs.session, inputs.client), indent=1)
    if file is None or str(file) == "-":
        emit(text)
        return
    try:
        file.write_text(text + "\n", encoding="ascii")
    except OSError as error:
        raise InputError(f"{file}: cannot be written: {error.strerror}.") from error
