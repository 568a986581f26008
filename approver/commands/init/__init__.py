"""The `init` command: look at a cluster, and propose settings for it."""
