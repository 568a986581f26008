"""Where evidence comes from: one module for each source, over the shared parts in `feed` and `cloud`."""
