"""Check a settings file, and list what is doubtful in it."""

from pathlib import Path
from typing import Any

from approver.sections.reading import MAX_BYTES, parse_document, read_section
from approver.settings.schema import Settings
from approver.sources.static import dropped_values, parse_hosts

__all__ = ["MAX_BYTES", "dropped_values", "parse_document", "parse_hosts", "validate", "warnings"]


def validate(document: Any, name: str, folder: Path = Path()) -> Settings:
    """Check a parsed document. Paths in it are relative to the folder."""
    return read_section(Settings, document, name, folder=folder)


def warnings(settings: Settings) -> list[str]:
    """List what is valid but gives away more, or does less, than the operator may think."""
    return [*settings.rule_warnings(), *settings.source_warnings()]
