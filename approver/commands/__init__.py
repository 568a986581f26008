"""The work behind every command but `run`. Flags and the terminal belong to `cli`."""
