"""The kinds of value that settings hold, each read and written the way an operator spells it."""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import lru_cache, partial
from pathlib import Path
from typing import Annotated, Any, TypeVar
from urllib.parse import urlsplit

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    GetCoreSchemaHandler,
    GetJsonSchemaHandler,
    PlainSerializer,
    PlainValidator,
    ValidationInfo,
    WithJsonSchema,
)
from pydantic_core import SchemaError, SchemaValidator, core_schema

from approver.model import names, times
from approver.model.text import show
from approver.sections import patterns

PUBLIC = "public"

T = TypeVar("T")
_CREDENTIAL_GROUPS = frozenset({"node", "instance"})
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


def _name_or_ip(text: str) -> str:
    value = names.normalise(re.sub(r"(?<=\.)(\d+)/32$|/128$", r"\1", text))
    if not (names.is_ip(value) or (names.is_dns_name(value) and not value.replace(".", "").isdecimal())):
        raise ValueError(f"{show(text)} is not one name or IP. Leave out any scheme, port, wildcard or network")
    return value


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


def named_groups(pattern: str, text: str) -> dict[str, str] | None:
    """Return the `node` and `instance` in a user's name, or None unless all of it matches."""
    match = re.fullmatch(pattern, text, re.ASCII) if matcher(pattern)(text) else None
    return match and {key: value or "" for key, value in match.groupdict().items() if key in _CREDENTIAL_GROUPS}


def _credential(pattern: str) -> str:
    try:
        groups = re.compile(pattern, re.ASCII).groupindex
    except re.error as error:
        raise ValueError(f"{show(pattern)} cannot be used: {error.msg}") from None
    if _CREDENTIAL_GROUPS.isdisjoint(groups):
        raise ValueError(f"{show(pattern)} needs a group (?P<node>...) or (?P<instance>...)")
    return pattern


def _custom_resource(resource: object, *, built_in: str = patterns.BUILT_IN_RESOURCE) -> object:
    if (
        isinstance(resource, str)
        and re.search(built_in, resource)
        and not re.search(patterns.KUBERMATIC_RESOURCE, resource)
    ):
        raise ValueError(
            f"{show(resource)} is not a custom resource as plural.version.group. Kubelets can write built-in kinds "
            "such as Nodes, Pods and Leases, so those are no evidence"
        )
    return resource


def _duration_or_never(text: str) -> float:
    return times.TIMELESS if text.strip().lower() == "never" else times.parse_duration(text)


def _format_or_never(seconds: float) -> str:
    return "never" if seconds == times.TIMELESS else times.format_duration(seconds)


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


def _network_or_public(text: str) -> names.Network | str:
    try:
        return PUBLIC if text.strip().lower() == PUBLIC else names.parse_network(text)
    except ValueError:
        raise ValueError(f"{show(text)} is neither a CIDR such as 192.0.2.0/24 nor the word {PUBLIC}") from None


def accepts_every_address(key: str, networks: Iterable[names.Network]) -> list[str]:
    return [f"{key} accepts every address."] if any(not network.prefixlen for network in networks) else []


@dataclass(frozen=True)
class InSchema:
    """Adds a pattern to a value's JSON Schema."""

    pattern: str

    def __get_pydantic_json_schema__(
        self, core: core_schema.CoreSchema, handler: GetJsonSchemaHandler
    ) -> dict[str, Any]:
        return handler(core) | {"pattern": patterns.whole(self.pattern)}


@dataclass(frozen=True)
class _Shaped(InSchema):
    example: str

    def __get_pydantic_core_schema__(self, source: Any, handler: GetCoreSchemaHandler) -> core_schema.CoreSchema:
        return core_schema.no_info_after_validator_function(self._validate, handler(source))

    def _validate(self, text: str) -> str:
        if not re.fullmatch(self.pattern, text):
            raise ValueError(f"{show(text)} is not like {self.example}")
        return text


def shaped(pattern: str, example: str) -> InSchema:
    """Require a pattern, both when the settings are read and in their JSON Schema."""
    return _Shaped(pattern, example)


class AnyCase:
    """Lets the words of a Literal be written in any letter case."""

    def __get_pydantic_core_schema__(self, source: Any, handler: GetCoreSchemaHandler) -> core_schema.CoreSchema:
        return core_schema.no_info_before_validator_function(
            lambda word: word.strip().lower() if isinstance(word, str) else word, handler(source)
        )

    def __get_pydantic_json_schema__(
        self, core: core_schema.CoreSchema, handler: GetJsonSchemaHandler
    ) -> dict[str, Any]:
        return patterns.keyword_schema(*handler(core)["enum"])


def _text_like(pattern: str, *, or_zero: bool = False) -> WithJsonSchema:
    text = {"type": "string", "pattern": patterns.whole(pattern)}
    return WithJsonSchema({"anyOf": [text, {"const": 0}]} if or_zero else text)


Text = Annotated[str, Field(min_length=1)]
Duration = Annotated[
    float,
    _from_text(times.parse_duration),
    PlainSerializer(times.format_duration),
    _text_like(patterns.DURATION, or_zero=True),
]
DurationOrNever = Annotated[
    float,
    _from_text(_duration_or_never),
    PlainSerializer(_format_or_never),
    _text_like(f"{patterns.any_case('never')}|{patterns.DURATION}", or_zero=True),
]
Time = Annotated[float, PlainValidator(_time), PlainSerializer(times.format_time), _text_like(patterns.TIME)]
Network = Annotated[names.Network, _from_text(_network), PlainSerializer(str), _text_like(patterns.NETWORK)]
NetworkOrPublic = Annotated[
    names.Network | str,
    _from_text(_network_or_public),
    PlainSerializer(str),
    _text_like(f"{patterns.any_case(PUBLIC)}|{patterns.NETWORK}"),
]
Domain = Annotated[str, AfterValidator(_domain), InSchema(patterns.DOMAIN)]
NameOrIp = Annotated[str, AfterValidator(_name_or_ip), InSchema(patterns.NAME_OR_IP)]
Glob = Annotated[Text, AfterValidator(_glob), InSchema(patterns.GLOB)]
File = Annotated[Path, AfterValidator(_beside_settings), _STRING]
Pattern = Annotated[Text, AfterValidator(_pattern)]
CredentialPattern = Annotated[Pattern, AfterValidator(_credential), InSchema(r".*\(\?P<(node|instance)>.*")]
Address = Annotated[Text, AfterValidator(_address), InSchema(patterns.ADDRESS)]
Namespace = Annotated[str, shaped(r"[a-z0-9-]+", "a namespace's name")]
KindName = Annotated[str, shaped(r"[A-Za-z][A-Za-z0-9]*", "Server")]
ResourceOfAnyVersion = Annotated[
    str,
    shaped(patterns.RESOURCE_OF_ANY_VERSION, "plural.group or plural.version.group"),
    BeforeValidator(partial(_custom_resource, built_in=patterns.BUILT_IN_OF_ANY_VERSION)),
    Field(json_schema_extra={"not": {"pattern": patterns.BUILT_IN_OF_ANY_VERSION}}),
]
CustomResource = Annotated[
    str,
    shaped(r"[a-z0-9-]+\.v[a-z0-9]+\.[a-z0-9.-]+", "plural.version.group"),
    BeforeValidator(_custom_resource),
    Field(
        json_schema_extra={
            "not": {"pattern": patterns.BUILT_IN_RESOURCE, "not": {"pattern": patterns.KUBERMATIC_RESOURCE}}
        }
    ),
]
