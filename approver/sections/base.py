"""The base of every mapping in the settings."""

from difflib import get_close_matches
from typing import Any

from pydantic import BaseModel, ConfigDict, model_validator
from pydantic.alias_generators import to_camel

from approver.model.text import show


class Section(BaseModel):
    model_config = ConfigDict(
        alias_generator=to_camel,
        coerce_numbers_to_str=True,
        defer_build=True,
        extra="forbid",
        frozen=True,
        str_strip_whitespace=True,
        use_attribute_docstrings=True,
    )

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, data: Any) -> Any:
        if not isinstance(data, dict):
            return data
        known = {(field.alias or name).lower(): field.alias or name for name, field in cls.model_fields.items()}
        for key in data:
            if key not in known.values():
                near = get_close_matches(key[:100].lower(), known, n=1, cutoff=0.7)
                advice = (
                    f"the nearest known key is {known[near[0]]}"
                    if near
                    else f"the keys are {', '.join(known.values())}"
                )
                raise ValueError(f"unknown key {show(key)}; {advice}")
        # A key whose lines are all commented out means its default.
        return {key: value for key, value in data.items() if value is not None}
