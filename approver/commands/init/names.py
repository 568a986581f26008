"""Find the patterns that sibling nodes' names share, so that the next node's name matches too."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

from approver.model.inventory import Node
from approver.model.names import is_ip

_NUMBERED = re.compile(r"(?P<stem>(.*-)?[a-z]*)[0-9]+")
_VARYING = re.compile(r"[0-9]{5,}|[^aeiouy]{5,}|(?=.{5}).*[0-9].*[a-z].*")
"""A part of a name that a controller made up, such as the hash of a template. The next roll-out has another."""


def sort_by_pattern(nodes: Sequence[Node], least_support: int) -> tuple[dict[str, list[Node]], list[Node]]:
    """Return the nodes under each glob, and those whose names follow no pattern."""
    support = Counter((glob, node.is_control_plane) for node in nodes for glob in set(_globs(node.name)))
    members: dict[str, list[Node]] = defaultdict(list)
    for node in sorted(nodes, key=lambda node: node.name):
        shared = (glob for glob in _globs(node.name) if support[glob, node.is_control_plane] > 1)
        members[next(shared, _numbered_glob(node.name) if least_support == 1 else "")].append(node)
    unmatched = members.pop("", [])
    return members, unmatched


def _globs(name: str) -> Iterator[str]:
    """Yield the globs that the name's siblings may match, narrowest first."""
    if is_ip(name):
        yield _numbered_glob(name)
        return
    label, dot, domain = name.partition(".")
    parts = label.split("-")
    fixed = next((place for place, part in enumerate(parts) if place and _VARYING.fullmatch(part)), len(parts))
    if fixed == len(parts) and (numbered := _numbered_glob(name)):
        yield numbered
    for length in range(min(fixed, len(parts) - 1), 0, -1):
        # A number before the last part is an IP's, or a rack's.
        if not parts[length - 1].isdecimal() or length == fixed < len(parts):
            yield f"{'-'.join(parts[:length])}-*{dot}{domain}"


def _numbered_glob(name: str) -> str:
    if is_ip(name):
        return f"{name.rpartition('.')[0]}.*"
    label, dot, domain = name.partition(".")
    if not ((match := _NUMBERED.fullmatch(label)) and (stem := re.sub(r"(?<=-)([0-9]+-)+$", "", match["stem"]))):
        return ""
    return stem + ("*" if stem.endswith("-") else "[0-9]*") + dot + domain
