"""Turn text into a section, or say what is wrong with it by file, key and cause."""

import json
from typing import Any, TypeVar

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from approver import documents
from approver.errors import InputError
from approver.model.text import printable
from approver.sections.base import Section

S = TypeVar("S", bound=Section)

MAX_BYTES = 16 << 20
_CAUSES = {
    "missing": "is required",
    "tuple_type": "should be a list",
    "model_type": "should be a mapping of keys to values",
    "dict_type": "should be a mapping of keys to values",
    "too_short": "should not be empty",
    "string_too_short": "should not be empty",
    "bool_parsing": "should be true or false",
}


def parse_document(text: str, name: str) -> Any:
    """Return a file's one document, or None if it is empty."""
    found = documents.parse(text, name, typed_by_hand=True)
    if len(found) > 1:
        raise InputError(f"{name}: holds {len(found)} documents; join them into one.")
    if "\ufffd" in text and "\ufffd" in json.dumps(found, ensure_ascii=False):
        raise InputError(f"{name}: a value is not UTF-8 text; save the file as UTF-8.")
    return found[0] if found else None


def read_section(model: type[S], document: Any, name: str, **context: Any) -> S:
    try:
        return model.model_validate({} if document is None else document, context=context)
    except ValidationError as error:
        raise InputError(f"{name}: {describe(error)}.") from None


def describe(error: ValidationError) -> str:
    details = error.errors()
    # A list whose items were all refused is also called too short, which would mislead.
    details = [detail for detail in details if detail["type"] != "too_short"] or details
    return "; ".join(map(_describe_one, details[:5]))


def _describe_one(error: ErrorDetails) -> str:
    key = "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in error["loc"]).lstrip(".")
    cause = _CAUSES.get(error["type"]) or error["msg"].removeprefix("Value error, ").removeprefix("Input ")
    return printable(f"{key}: {cause}" if key else cause)
