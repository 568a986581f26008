"""Check a settings file, and list what is doubtful in it."""

from pathlib import Path
from typing import Any

from approver.errors import InputError
from approver.sections.reading import read_section
from approver.settings.schema import Settings

_EXPECTED = (
    "Expected settings, such as `csr-approver init -o settings` prints. Of Helm values or a ConfigMap, give only what "
    "is under `config` or `config.yaml`. For another approver's values, see docs/migrating.md."
)


def validate(document: Any, name: str, folder: Path = Path()) -> Settings:
    """Check a parsed document. Paths in it are relative to the folder."""
    try:
        return read_section(Settings, document, name, folder=folder)
    except InputError as error:
        known = {field.alias or key for key, field in Settings.model_fields.items()}
        if isinstance(document, dict) and document.keys() <= known:
            raise
        raise InputError(f"{error} {_EXPECTED}") from None


def warnings(settings: Settings) -> list[str]:
    """List what is valid but gives away more, or does less, than the operator may think."""
    return [*settings.rule_warnings(), *settings.source_warnings()]
