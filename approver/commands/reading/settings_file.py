"""Settings as they were written, before other approvers' flags are merged into them."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from approver.settings import loading
from approver.settings.schema import Settings


@dataclass(frozen=True)
class SettingsFile:
    name: str = "the built-in defaults"
    document: Any = None
    folder: Path = Path()
    as_stored: Any = None
    """For a ConfigMap, the document before the host list beside it was put into it."""

    def validate(self) -> Settings:
        return loading.validate(self.document, self.name, self.folder)
