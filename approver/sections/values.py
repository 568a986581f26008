"""The kinds of value that settings hold, each read and written the way an operator spells it."""

import re
from collections.abc import Callable, Iterable
from functools import lru_cache
from pathlib import Path
from typing import Annotated, TypeVar
from urllib.parse import urlsplit

from pydantic import AfterValidator, Field, PlainSerializer, PlainValidator, ValidationInfo, WithJsonSchema
from pydantic_core import SchemaError, SchemaValidator, core_schema

from approver.model import names, times
from approver.model.text import show

T = TypeVar("T")
_STRING = WithJsonSchema({"type": "string"})


def _from_text(read: Callable[[str], T]) -> PlainValidator:
    def validate(value: object) -> T:
        if not isinstance(value, str | int):
            raise ValueError("should be a single value")
        return read(str(value))

    return PlainValidator(validate)


def _time(value: object) -> float:
    if isinstance(value, float) and 0 <= value <= times.LAST_SECOND:
        return value
    return times.parse_time(str(value))


def _network(text: str) -> names.Network:
    try:
        return names.parse_network(text)
    except ValueError:
        raise ValueError(f"{show(text)} is not a CIDR such as 192.0.2.0/24") from None


def _domain(text: str) -> str:
    domain = names.normalise(text).removeprefix(".")
    if not names.is_dns_name(domain):
        raise ValueError(f"{show(text)} is not a domain such as corp.example")
    return domain


def _glob(text: str) -> str:
    if re.search(r"[\s,]", text):
        raise ValueError(f"{show(text)} can match no name; give each name or glob as its own list item")
    return names.normalise(text)


def _beside_settings(path: Path, info: ValidationInfo) -> Path:
    folder: Path = (info.context or {}).get("folder", Path())
    return folder / (Path.home() / path.relative_to("~") if path.parts[:1] == ("~",) else path)


@lru_cache
def matcher(pattern: str) -> Callable[[str], bool]:
    """Compile a pattern that must match a whole name.

    Pydantic's engine takes linear time, as Go's does. With `re`, one crafted name could stall every decision.
    """
    SchemaValidator(core_schema.str_schema(pattern=pattern))
    return SchemaValidator(core_schema.str_schema(pattern=f"^(?:{pattern})$")).isinstance_python


def _pattern(pattern: str) -> str:
    try:
        matcher(pattern)
    except SchemaError as error:
        cause = str(error).rpartition("error: ")[2]
        raise ValueError(f"{show(pattern)} is not a regular expression in Go's syntax: {cause}") from None
    return pattern


def split_address(address: str, default_port: int) -> tuple[str, int]:
    """Split HOST, HOST:PORT or [IPV6]:PORT. Raises ValueError."""
    if names.is_ip(address):
        return address, default_port
    parts = urlsplit(f"//{address}")
    if not parts.hostname or parts.netloc != address or "@" in address:
        raise ValueError("should be a host, or host:port, with no scheme, login or path")
    return parts.hostname, parts.port or default_port


def _address(address: str) -> str:
    split_address(address, 1)
    return address


def accepts_every_address(key: str, networks: Iterable[names.Network]) -> list[str]:
    return [f"{key} accepts every address."] if any(not network.prefixlen for network in networks) else []


def shaped(pattern: str, example: str) -> AfterValidator:
    def validate(text: str) -> str:
        if not re.fullmatch(pattern, text):
            raise ValueError(f"{show(text)} is not like {example}")
        return text

    return AfterValidator(validate)


Text = Annotated[str, Field(min_length=1)]
Duration = Annotated[float, _from_text(times.parse_duration), PlainSerializer(times.format_duration), _STRING]
Time = Annotated[float, PlainValidator(_time), PlainSerializer(times.format_time), _STRING]
Network = Annotated[names.Network, _from_text(_network), PlainSerializer(str), _STRING]
Domain = Annotated[str, AfterValidator(_domain)]
Glob = Annotated[Text, AfterValidator(_glob)]
File = Annotated[Path, AfterValidator(_beside_settings), _STRING]
Pattern = Annotated[Text, AfterValidator(_pattern)]
Address = Annotated[Text, AfterValidator(_address)]
Namespace = Annotated[str, shaped(r"[a-z0-9-]+", "a namespace's name")]
