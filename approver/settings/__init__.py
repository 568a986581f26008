"""The settings file: its model, and reading it with errors that name the file, key and cause."""

from approver.settings.schema import Settings

__all__ = ["Settings"]
