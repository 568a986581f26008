"""Read a cluster or a dump, once, for a command."""
