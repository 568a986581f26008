"""What operators see: log lines, Events and metrics. Nothing here changes a request."""
