"""Read JSON and YAML as people save them, within limits.

YAML is built from the parser's events rather than by yaml.load, which has no limit on nesting or aliases, lets
the last of two equal keys win, and reads a host named `no` or `007` as something else. So every scalar but
null stays a string, and whoever knows its type converts it. With `keep_types`, what JSON would take for a boolean or
a number is one.
"""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import IO, Any

import yaml

from approver.errors import InputError
from approver.model.text import printable, show

MAX_BYTES = 1 << 30
MAX_DEPTH = 100
MAX_ALIASED_VALUES = 1_000_000

_NULLS = frozenset({"", "~", "null", "Null", "NULL"})
_SPACE = re.compile(r"[\s\ufeff]*")
_JSON_START = re.compile(r'[\s\ufeff]*(?:\[\s*)?\{\s*"')
_JSON_SCALAR = re.compile(r"true|false|-?(0|[1-9][0-9]{0,18})(\.[0-9]+)?")
_JSON_TOKEN = re.compile(r'"(?:[^"\\]++|\\.)*+"?|[\[\]{}]')
_SLIPS = {
    r"^ *\t": "Indent with spaces, not tabs.",
    r"^```": "Remove the ``` lines around it.",
    r"^ *//": "Remove the // comments.",
    "\xa0": "Replace its no-break spaces with plain ones.",
}
_LOADER = getattr(yaml, "CSafeLoader", yaml.SafeLoader)


def read_file(path: Path, limit: int = MAX_BYTES) -> str:
    try:
        check_size(path.stat().st_size, str(path), limit)
        with path.open("rb") as stream:
            return read_stream(stream, str(path), limit)
    except OSError as error:
        raise InputError(f"{path}: cannot be read: {error.strerror}.") from error


def read_stream(stream: IO[bytes], name: str, limit: int = MAX_BYTES) -> str:
    data = stream.read(limit + 1)
    check_size(len(data), name, limit)
    return data.decode(json.detect_encoding(data), errors="replace")


def check_size(size: int, name: str, limit: int = MAX_BYTES) -> None:
    if size > limit:
        raise InputError(f"{name}: is over the size limit of {limit >> 20} MiB.")


def is_json(text: str) -> bool:
    return _JSON_START.match(text) is not None


def parse(text: str, name: str, *, typed_by_hand: bool = False, keep_types: bool = False) -> list[Any]:
    """Return the documents of a YAML stream, or of JSON values one after another. Empty ones are left out."""
    try:
        return [document for document in _values(text, typed_by_hand, keep_types) if document is not None]
    except json.JSONDecodeError as error:
        cut = _is_cut(error)
        cause = "the JSON ends too early, so the file is truncated" if cut else f"not valid JSON: {error.msg}"
        raise InputError(f"{name}, line {error.lineno}: {cause}.") from error
    except yaml.MarkedYAMLError as error:
        if "nesting depth" in (error.problem or ""):  # libyaml reads ahead, and may reach its own limit first.
            raise _too_deep(name) from error
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        cause = " ".join(filter(None, (error.problem, error.context)))
        advice = "".join(f" {remedy}" for sign, remedy in _SLIPS.items() if re.search(sign, text, re.MULTILINE))
        raise InputError(f"{name}{line}: not valid YAML, or truncated: {printable(cause)}.{advice}") from error
    except (yaml.YAMLError, ValueError) as error:
        raise InputError(f"{name}: not JSON or YAML text: {printable(str(error).splitlines()[0])}.") from error
    except RecursionError as error:
        raise _too_deep(name) from error


def without_deep_values(text: str) -> str:
    """Replace with null whatever is nested too deep in a JSON text. Raises RecursionError if that never ends.

    The API server stores JSON that is nested 10,000 deep, which Python cannot parse. Nothing that we read lies so
    deep, and one such object must not make its whole list unreadable.
    """
    parts, kept_from, depth = [], 0, 0
    for token in _JSON_TOKEN.finditer(text):
        if token[0] in "[{":
            if (depth := depth + 1) == MAX_DEPTH + 1:
                parts += [text[kept_from : token.start()], "null"]
        elif token[0] in "]}" and (depth := depth - 1) == MAX_DEPTH:
            kept_from = token.end()
    if depth > MAX_DEPTH:
        raise RecursionError
    return "".join([*parts, text[kept_from:]])


def _is_cut(error: json.JSONDecodeError) -> bool:
    return error.pos >= len(error.doc.rstrip()) or error.msg.startswith("Unterminated")


def _values(text: str, typed_by_hand: bool, keep_types: bool) -> list[Any]:
    if not is_json(text):
        return list(_yaml_values(text, keep_types))
    try:
        # The check for repeated keys slows parsing, and only files that people type have them.
        return list(_json_values(text, check_keys=typed_by_hand or len(text) < 1 << 20))
    except RecursionError:
        if typed_by_hand:
            raise
        return list(_json_values(without_deep_values(text), check_keys=False))
    except json.JSONDecodeError as error:
        if not _is_cut(error):
            with suppress(yaml.YAMLError):  # YAML can start just as JSON does.
                return list(_yaml_values(text, keep_types))
        raise


def _too_deep(name: str) -> InputError:
    return InputError(f"{name}: is nested deeper than the limit of {MAX_DEPTH} levels.")


def _unique_keys(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    mapping = dict(pairs)
    if len(mapping) < len(pairs):
        raise ValueError("a key is given twice")
    return mapping


def _json_values(text: str, *, check_keys: bool) -> Iterator[Any]:
    decoder = json.JSONDecoder(object_pairs_hook=_unique_keys if check_keys else None)
    position = 0
    while (position := _skip_space(text, position)) < len(text):
        if text.startswith("---", position):
            position += 3
            continue
        value, position = decoder.raw_decode(text, position)
        yield value


def _skip_space(text: str, position: int) -> int:
    match = _SPACE.match(text, position)
    return match.end() if match else position


def _yaml_values(text: str, keep_types: bool) -> Iterator[Any]:
    # Files joined with cat keep their byte-order marks.
    builder = _Builder(text.replace("\ufeff", ""), keep_types)
    while not isinstance(event := builder.next_event(), yaml.StreamEndEvent):
        if isinstance(event, yaml.DocumentStartEvent):
            yield builder.value(builder.next_event(), depth=0)


class _Builder:
    def __init__(self, text: str, keep_types: bool) -> None:
        self._keep_types = keep_types
        self.next_event: Any = _LOADER(text).get_event
        self._anchors: dict[str, tuple[Any, int]] = {}
        self._values = 0
        self._aliased = 0

    def value(self, event: Any, depth: int) -> Any:
        if depth > MAX_DEPTH:
            raise RecursionError
        kind, before = type(event), self._values
        self._values += 1
        value: Any
        if kind is yaml.ScalarEvent:
            value = event.value if event.style else self._plain(event.value)
        elif kind is yaml.MappingStartEvent:
            value = self._mapping(depth + 1)
        elif kind is yaml.SequenceStartEvent:
            value = []
            while type(item := self.next_event()) is not yaml.SequenceEndEvent:
                value.append(self.value(item, depth + 1))
        else:
            return self._alias(event)
        if event.anchor:
            self._anchors[event.anchor] = value, self._values - before
        return value

    def _plain(self, text: str) -> Any:
        if self._keep_types and _JSON_SCALAR.fullmatch(text):
            return json.loads(text)
        return None if text in _NULLS else text

    def _mapping(self, depth: int) -> dict[str, Any]:
        mapping: dict[str, Any] = {}
        while type(event := self.next_event()) is not yaml.MappingEndEvent:
            key = event.value if self._keep_types and type(event) is yaml.ScalarEvent else self.value(event, depth)
            if not isinstance(key, str):
                raise _problem(event, "a key is not text")
            if key in mapping:
                raise _problem(event, f"the key {show(key)} is given twice (put --- between joined documents)")
            mapping[key] = self.value(self.next_event(), depth)
        merged = mapping.pop("<<", [])
        for base in merged if isinstance(merged, list) else [merged]:
            if not isinstance(base, dict):
                raise _problem(event, "<< takes mappings only")
            mapping = base | mapping
        return mapping

    def _alias(self, event: Any) -> Any:
        if event.anchor not in self._anchors:
            raise _problem(event, f"the alias *{show(event.anchor)} is not defined (quote a glob that starts with *)")
        value, size = self._anchors[event.anchor]
        self._values += size
        self._aliased += size
        if self._aliased > MAX_ALIASED_VALUES:
            raise _problem(event, f"aliases expand beyond the limit of {MAX_ALIASED_VALUES:,} values")
        return value


def _problem(event: Any, problem: str) -> yaml.MarkedYAMLError:
    return yaml.MarkedYAMLError(problem=problem, problem_mark=event.start_mark)
