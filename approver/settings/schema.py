"""The model of the settings file: the rules' sections and every source's. Its JSON Schema is generated from here."""

from typing import Any

from approver.sections.rules import Policy, Recovery, Rules
from approver.sources.registry import Inventories, Registry


class Settings(Rules, Inventories):
    """Settings of csr-approver."""

    @property
    def names_evidence(self) -> bool:
        named = (getattr(self, key) for key in self.model_fields_set & Registry.model_fields.keys())
        return super().names_evidence or any((*named, self.hosts, self.hosts_file, self.plugins))

    def as_written(self) -> dict[str, Any]:
        """Leave out the keys that are unset. Some defaults depend on which those are."""
        return self.model_dump(mode="json", by_alias=True, exclude_none=True, exclude_unset=True)

    def as_document(self) -> dict[str, Any]:
        return self.model_dump(mode="json", by_alias=True, exclude_none=True)


def json_schema() -> dict[str, Any]:
    schema = Settings.model_json_schema()
    # Defaults are shown as one would write them, not as the seconds that they are held in.
    for name, section in {"Policy": Policy(), "Recovery": Recovery()}.items():
        for key, default in section.model_dump(mode="json", by_alias=True).items():
            schema["$defs"][name]["properties"][key]["default"] = default
    for key in Registry.model_fields:
        schema["properties"][key]["uniqueItems"] = True
    return {"$schema": "https://json-schema.org/draft/2020-12/schema", **schema}
