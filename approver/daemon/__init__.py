"""The daemon: one event loop, with a reconciler for each cluster. docs/development.md shows a request's path."""
