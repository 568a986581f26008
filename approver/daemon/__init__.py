"""The `run` command: watch, decide, write, and say why."""
