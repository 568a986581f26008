import click


@click.command()
@click.argument("shell", type=click.Choice(["bash", "zsh", "fish"]))
@click.pass_context
def completion(context: click.Context, shell: str) -> None:
    """Print a script that completes commands and flags.

    \b
    Example:
      source <(csr-approver completion bash)
    """
    from click.shell_completion import BashComplete, FishComplete, ZshComplete

    from approver.commands.output.terminal import emit

    completer = {"bash": BashComplete, "zsh": ZshComplete, "fish": FishComplete}[shell]
    emit(completer(context.find_root().command, {}, "csr-approver", "_CSR_APPROVER_COMPLETE").source())
