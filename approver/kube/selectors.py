"""Label selectors, for dumps: a live server applies them itself."""

import re
from functools import lru_cache
from typing import NamedTuple

_KEY = r"(?P<key>[A-Za-z0-9][\w./-]*)"
_TERM = re.compile(
    rf"\s*(?P<absent>!\s*)?{_KEY}"
    r"(?:\s*(?P<operator>==?|!=)\s*(?P<value>[\w.-]*)|\s+(?P<set>in|notin)\s*\((?P<values>[\w.,\s-]*)\))?\s*",
    re.ASCII,
)


class Term(NamedTuple):
    key: str
    values: frozenset[str] | None
    """None stands for any."""
    negated: bool


@lru_cache
def parse_selector(selector: str) -> tuple[Term, ...]:
    """Raises ValueError."""
    terms = []
    for part in re.split(r",(?![^(]*\))", selector) if selector else ():
        term = _TERM.fullmatch(part)
        if term is None or (term["absent"] and (term["operator"] or term["set"])):
            raise ValueError(f"{part[:60]!a} is not a label selector such as role=worker,zone in (a,b)")
        listed = term["values"] if term["set"] else term["value"]
        values = None if listed is None else frozenset(value.strip() for value in listed.split(","))
        terms.append(
            Term(term["key"], values, bool(term["absent"]) or term["operator"] == "!=" or term["set"] == "notin")
        )
    return tuple(terms)


def selects(selector: str, labels: object) -> bool:
    held = labels if isinstance(labels, dict) else {}
    return all(
        (key in held and (values is None or str(held[key]) in values)) != negated
        for key, values, negated in parse_selector(selector)
    )
