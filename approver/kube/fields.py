"""Read fields of API objects. A field of the wrong type counts as absent, since a CRD may hold anything."""

from typing import Any

from approver.model.times import parse_time

Json = dict[str, Any]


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
    found = text(value, *path)
    return parse_time(found) if found else None


def is_true(value: Any, *path: str) -> bool:
    """Read a condition's status, which YAML tools may have turned into a boolean."""
    return dig(value, *path) in ("True", "true", True)


def revision(obj: Json) -> int:
    version = text(obj, "metadata", "resourceVersion")
    return int(version) if version.isdecimal() and len(version) < 40 else 0


def qualified_name(obj: Json) -> str:
    namespace, name = text(obj, "metadata", "namespace"), text(obj, "metadata", "name")
    return f"{namespace}/{name}" if namespace else name
