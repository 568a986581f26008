"""The entry point: errors become a sentence and an exit status."""

import io
import sys
from pathlib import Path
from typing import NoReturn

import click

from approver import __version__
from approver.cli import (
    admit,
    audit,
    certificates,
    compat,
    completion,
    doctor,
    explain,
    forecast,
    hosts,
    init,
    remove_guards,
    revoke,
    run,
    schema,
    snapshot,
    token,
)
from approver.commands.output.terminal import note
from approver.commands.reading import other_approvers
from approver.errors import ApproverError, wants_tracebacks

_COULD_NOT_RUN = 2
_INTERRUPTED = 130


_COMMANDS = {
    "Most people need these": (audit.audit, explain.explain, doctor.doctor, certificates.certificates, init.init),
    "Let a node in, or lock it out": (token.token, admit.admit, revoke.revoke),
    "Look at the evidence": (forecast.forecast, hosts.hosts, snapshot.snapshot),
    "Others": (run.run, remove_guards.remove_guards, schema.schema, completion.completion),
}


class _UnderHeadings(click.Group):
    def format_commands(self, _: click.Context, formatter: click.HelpFormatter) -> None:
        for heading, commands in _COMMANDS.items():
            with formatter.section(heading):
                formatter.write_dl([(f"{one.name:13}", one.get_short_help_str(formatter.width)) for one in commands])


@click.group(
    cls=_UnderHeadings,
    commands=[command for commands in _COMMANDS.values() for command in commands],
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)
@click.version_option(__version__, message="csr-approver %(version)s")
def cli() -> None:
    """Decide which kubelets get certificates.

    Every flag has a variable: --dry-run is CSR_APPROVER_DRY_RUN.

    \b
    Examples:
      csr-approver audit                  What is pending, and why?
      csr-approver explain node/worker-3  Why is this node stuck?
      csr-approver doctor                 Does the install work?
    """


def main() -> NoReturn:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    program = Path(sys.argv[0]).name
    name = "kubectl csr-approver" if program.startswith("kubectl-") else "csr-approver"
    arguments = other_approvers.as_our_arguments(program, sys.argv[1:], run.run)
    defaults = {"run": compat.defaults_of(program)}
    try:
        sys.exit(cli.main(arguments, name, "_CSR_APPROVER_COMPLETE", standalone_mode=False, default_map=defaults))
    except (click.Abort, KeyboardInterrupt):
        sys.exit(_INTERRUPTED)
    except click.ClickException as error:
        error.show()
    except ApproverError as error:
        note(f"Error: {error}")
    except Exception as error:
        # Python's own exit status would be 1, which means that a request waits.
        if wants_tracebacks():
            raise
        note(f"Error: a bug in csr-approver: {error!r}. Set CSR_APPROVER_TRACEBACK=1 for details, and report it.")
    sys.exit(_COULD_NOT_RUN)
