"""Results on standard output; notes and progress on standard error."""

import json
import os
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import click

from approver.model.text import printable

_CLOSED_PIPE = 141
_QUIET_SECONDS = 1.5


def emit(text: str) -> None:
    colour = sys.stdout.isatty() and not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"
    try:
        click.echo(text, color=colour)
    except BrokenPipeError:
        # Python would try to flush again at exit, and complain.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(_CLOSED_PIPE)


def emit_data(value: Any, output: str) -> None:
    from approver.commands.output.report import as_yaml

    emit(as_yaml(value) if output == "yaml" else json.dumps(value, indent=2))


def note(text: str) -> None:
    click.echo(printable(text), err=True)


def confirm(question: str) -> bool:
    try:
        return click.confirm(question, err=True)
    except click.Abort:
        if sys.stdin.isatty():
            raise
        return False


@contextmanager
def progress() -> Iterator[Callable[[str], None]]:
    """Show the latest step of work that takes long, as a line now and then."""
    latest, finished = ["Reading"], threading.Event()

    def show() -> None:
        pause = _QUIET_SECONDS
        while not finished.wait(pause):
            note(f"{latest[0]}...")
            pause = 2 if sys.stderr.isatty() else 10

    thread = threading.Thread(target=show, daemon=True)
    thread.start()
    try:
        yield lambda step: latest.__setitem__(0, printable(step))
    finally:
        finished.set()
        thread.join()
