"""The flags of `run` that bear on what is written."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Duties:
    dry_run: bool = False
    nodes: tuple[str, ...] = ()
    """If set, only the requests of nodes that match these globs are judged."""
    workers: int = 32
    most_pending: int | None = None
    """Beyond this many, the oldest pending request is forgotten. Its kubelet files another."""
