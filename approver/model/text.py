"""Make text that a requester chose safe for messages, terminals and shells."""

import re
import shlex
from collections.abc import Iterable

_PLAIN = re.compile(r"[A-Za-z0-9_.:/@=*-]{1,300}")


def printable(text: str, limit: int = 2000) -> str:
    """Escape control and direction characters, and cut to a length."""
    text = text[: limit + 1]
    if not text.isprintable():
        text = "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)
    return text if len(text) <= limit else text[: limit - 3] + "..."


def show(value: str) -> str:
    """Format a value for a message. An unusual one is quoted, so that it cannot look like part of the message."""
    return value if _PLAIN.fullmatch(value) else ascii(value[:100]) + ("..." if len(value) > 100 else "")


def listing(values: Iterable[str], limit: int = 6) -> str:
    """Join values that are already safe, keeping the sentence short."""
    items = list(values)
    more = f" and {len(items) - limit} more" if len(items) > limit else ""
    return ", ".join(items[:limit]) + more if items else "none"


def shell_word(value: str) -> str:
    """Quote a name for a suggested command, so that it is neither shell syntax nor a flag."""
    return ("-- " if value.startswith("-") else "") + shlex.quote(printable(value))


def cluster_flag(cluster: str | None) -> str:
    """Return what a suggested command needs to reach one cluster of a fleet, with a space after it."""
    return f"--cluster {cluster} " if cluster else ""
