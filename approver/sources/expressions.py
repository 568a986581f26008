"""JMESPath expressions in the settings: checking them, and finding which fields they read."""

from functools import lru_cache
from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator

from approver.model.text import printable, show
from approver.sections.values import Text
from approver.sources.interface import FieldPath

_CHAINS = ("subexpression", "pipe", "index_expression", "projection", "flatten")
_STAYS = ("identity", "current", "index", "slice")


@lru_cache(maxsize=256)
def compiled(expression: str) -> Any:
    import jmespath

    return jmespath.compile(expression)


def _check_functions(node: Any) -> None:
    """The library finds a wrong function only when it comes to call it."""
    from jmespath.functions import Functions

    if node["type"] == "function_expression":
        known, given = Functions.FUNCTION_TABLE.get(node["value"]), len(node["children"])
        if known is None:
            raise ValueError(f"there is no function {node['value']}()")
        wanted = known["signature"]
        if given < len(wanted) or (given > len(wanted) and not wanted[-1].get("variadic")):
            raise ValueError(f"{node['value']}() takes {len(wanted)} arguments")
    for child in node["children"] if node["type"] != "slice" else ():
        _check_functions(child)


def _valid(expression: str) -> str:
    try:
        _check_functions(compiled(expression).parsed)
    except ValueError as error:
        cause = printable(str(error).splitlines()[0].rstrip(":"))
        raise ValueError(f"{show(expression)} is not a JMESPath expression: {cause}") from None
    return expression


def _as_literal(value: object) -> object:
    """To JMESPath a bare `true` is a field of that name, which nobody means."""
    return f"`{str(value).lower()}`" if str(value).lower() in ("true", "false") else value


Expression = Annotated[Text, BeforeValidator(_as_literal, json_schema_input_type=str | bool), AfterValidator(_valid)]


def fields_read(expression: str) -> set[FieldPath]:
    """Return paths that are enough for an expression to give the same result."""
    used: set[FieldPath] = set()
    return _reach(compiled(expression).parsed, {()}, used) | used


def _reach(node: Any, here: set[FieldPath], used: set[FieldPath]) -> set[FieldPath]:
    """Return where a node's value comes from. What it looks at on the way goes into `used`, whole."""
    kind, children = node["type"], node["children"]
    if kind == "field":
        return {(*path, node["value"]) for path in here}
    if kind in _STAYS:
        return here
    if kind in _CHAINS:
        for child in children:
            here = _reach(child, here, used)
        return here
    if kind == "filter_projection":
        items = _reach(children[0], here, used)
        used |= _reach(children[2], items, used)
        return _reach(children[1], items, used)
    for child in children[:1] if kind == "value_projection" else children:
        used |= _reach(child, here, used)
    return set()
