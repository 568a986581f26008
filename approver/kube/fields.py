"""Read fields of API objects. A field of the wrong type counts as absent, since a CRD may hold anything."""

import re
from collections.abc import Iterable
from functools import lru_cache
from typing import Any

from approver.documents import MAX_DEPTH
from approver.model.times import FIRST_SECOND, LAST_SECOND, parse_time

Json = dict[str, Any]

# Go reads and writes these years, and Python cannot.
_BEFORE_YEAR_ONE = re.compile(r"(-\d{4}|0000)-\d\d-\d\dT|0001-01-01T", re.IGNORECASE)
_AFTER_YEAR_9999 = re.compile(r"\d{5}-\d\d-\d\dT|9999-12-31T.*-\d\d:\d\d$", re.IGNORECASE)


def dig(value: Any, *path: str) -> Any:
    for key in path:
        if not isinstance(value, dict):
            return None
        value = value.get(key)
    return value


def text(value: Any, *path: str) -> str:
    # The hottest function here, so it does without the call to dig.
    for key in path:
        value = value.get(key) if isinstance(value, dict) else None
    return value if isinstance(value, str) else ""


def entries(value: Any, *path: str) -> list[Any]:
    found = dig(value, *path)
    return found if isinstance(found, list) else []


def texts(value: Any, *path: str) -> tuple[str, ...]:
    return tuple(entry for entry in entries(value, *path) if isinstance(entry, str))


def number(value: Any, *path: str) -> int | None:
    """Raises ValueError for text that is not a whole number."""
    found = dig(value, *path)
    return int(found) if isinstance(found, int | str) else None


def moment(value: Any, *path: str) -> float | None:
    """Raises ValueError for text that is not a time."""
    return _parse_moment(found) if (found := text(value, *path)) else None


@lru_cache(maxsize=64)
def _parse_moment(found: str) -> float:
    """The objects of a burst share a few timestamps."""
    if _BEFORE_YEAR_ONE.match(found):
        return FIRST_SECOND
    if _AFTER_YEAR_9999.match(found):
        return LAST_SECOND
    return parse_time(found)


def optional_moment(value: Any, *path: str) -> float | None:
    """Read a time from a field that the server does not check. Anything else counts as absent."""
    try:
        return moment(value, *path)
    except ValueError:
        return None


def is_true(value: Any, *path: str) -> bool:
    """Read a condition's status, which YAML tools may have turned into a boolean."""
    return dig(value, *path) in ("True", "true", True)


def revision(obj: Json) -> int:
    version = text(obj, "metadata", "resourceVersion")
    return int(version) if version.isdecimal() and len(version) < 40 else 0


def qualified_name(obj: Json) -> str:
    namespace, name = text(obj, "metadata", "namespace"), text(obj, "metadata", "name")
    return f"{namespace}/{name}" if namespace else name


def pick(value: Any, paths: Iterable[tuple[str, ...]], depth: int = 0) -> Any:
    """Copy only what lies under these paths. A list on the way keeps all its items."""
    paths = list(paths)
    if depth > MAX_DEPTH:
        return None
    if isinstance(value, list):
        return [pick(item, paths, depth + 1) for item in value]
    if not isinstance(value, dict):
        return value if () in paths else None
    if () in paths:
        return {key: pick(item, [()], depth + 1) for key, item in value.items()}
    keys_in_order = dict.fromkeys(path[0] for path in paths if path[0] in value)
    return {key: pick(value[key], [path[1:] for path in paths if path[0] == key], depth + 1) for key in keys_in_order}
