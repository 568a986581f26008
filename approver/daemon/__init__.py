"""The daemon: one event loop, with a reconciler for each cluster. docs/architecture.md shows a request's path."""
