"""The one place that reads inventories: `follow` for the daemon, `once` for commands, and `replay` for dumps.

Whatever a source raises is caught here, and makes that source unavailable.
"""
