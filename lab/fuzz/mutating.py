"""Changes that keep an input's syntax whole. Flipping bytes alone seldom gets past the parser."""

import json
from collections.abc import Callable, Iterator
from contextlib import suppress
from random import Random
from typing import Any

from lab.der import der

Flip = Callable[[bytes, int], bytes]
Reshape = Callable[[bytes, Random, Flip], bytes]

_ODD_VALUES = json.loads(
    r"""[null, true, 0, -1, 1.5, 1e999, NaN, 99999999999999999999999999, "", " ", "x", "-1", "\u0000", "\ud800",
    "\u001b[2J", "²", "*", "~", "/", "[", "::", "::ffff:0:0/95", "fe80::1%x", "localhost", "999999999999999d", "0s",
    "0001-01-01T00:00:00Z", "0001-01-01T00:00:00+23:59", "9999-12-31T23:59:59.999999Z", "Approved", "Node", "List",
    [], [null], [[]], [{}], {}, {"items": [{}]}]"""
)
_TAGS = (
    0x02,
    0x03,
    0x04,
    0x06,
    0x0C,
    0x13,
    0x14,
    0x16,
    0x1C,
    0x1E,
    0x30,
    0x31,
    0x81,
    0x82,
    0x86,
    0x87,
    0x88,
    0xA0,
    0xA4,
)


def mutate(reshape: Reshape, flip: Flip, data: bytes, limit: int, seed: int) -> bytes:
    random = Random(seed)
    if random.random() < 0.8:
        with suppress(ValueError, IndexError, RecursionError):
            return reshape(data, random, flip)[:limit]
    return flip(data, limit)


def _places(value: Any) -> Iterator[tuple[Any, Any]]:
    for key in value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ():
        yield value, key
        yield from _places(value[key])


def reshape_json(data: bytes, random: Random, flip: Flip) -> bytes:
    places = list(_places(document := json.loads(data)))
    (parent, key), (donor, donor_key) = random.choice(places), random.choice(places)
    match random.randrange(4):
        case 0:
            del parent[key]
        case 1:
            parent[key] = json.loads(json.dumps(donor[donor_key]))
        case 2 if isinstance(parent[key], str):
            parent[key] = flip(parent[key].encode(errors="replace"), len(parent[key]) + 30).decode(errors="replace")
        case _:
            parent[key] = random.choice(_ODD_VALUES)
    return json.dumps(document).encode()


def _elements(data: bytes) -> list[tuple[int, bytes]]:
    found = []
    while data:
        start = 2 + (data[1] - 0x80 if data[1] >= 0x80 else 0)
        end = start + (int.from_bytes(data[2:start]) if data[1] >= 0x80 else data[1])
        found.append((data[0], data[start:end]))
        data = data[end:]
    return found


def reshape_der(data: bytes, random: Random, flip: Flip) -> bytes:
    elements = _elements(data)
    tag, body = elements[place := random.randrange(len(elements))]
    # An extension's value is DER again, inside an octet string.
    if (tag & 0x20 or tag == 0x04) and body and random.random() < 0.9:
        replacement = [(tag, reshape_der(body, random, flip))]
    else:
        flipped = (tag, flip(body, len(body) + 30))
        replacement = random.choice([[], [flipped], [(tag, body), flipped], [(random.choice(_TAGS), body)]])
    elements[place : place + 1] = replacement
    return b"".join(der(*element) for element in elements)
