import click


@click.command()
def schema() -> None:
    """Print the JSON Schema of the settings file.

    \b
    Example:
      csr-approver schema > csr-approver.schema.json
    """
    from approver.commands.output.terminal import emit_data
    from approver.settings.schema import json_schema

    emit_data(json_schema(), "json")
