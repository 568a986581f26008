"""Warn of values that are valid, but probably not what the operator meant."""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from ipaddress import ip_interface
from typing import Any

from approver.model.text import show

_NETWORK_KEY = re.compile(r"[nN]etworks?(\[\d+\])?$")
_POSSIBLE_GLOB = re.compile(r"(\[[^\]]+\]|[a-z0-9_.:*?-])+")


def networks_with_host_bits(written: Any, key: str = "") -> Iterator[str]:
    """Look through settings as they were written, since reading a network drops these bits."""
    if isinstance(written, dict):
        for name, value in written.items():
            yield from networks_with_host_bits(value, f"{key}.{name}".lstrip("."))
    elif isinstance(written, list | tuple):
        for position, value in enumerate(written):
            yield from networks_with_host_bits(value, f"{key}[{position}]")
    elif isinstance(written, str) and _NETWORK_KEY.search(key):
        with suppress(ValueError):
            address = ip_interface(written.strip())
            if address.ip != address.network.network_address:
                one = f"{address.ip}/{address.max_prefixlen}"
                yield f"{key}: {address} means all of {address.network}. For the one address, write {one}."


def impossible_globs(key: str, globs: Iterable[str]) -> Iterator[str]:
    for glob in globs:
        if not _POSSIBLE_GLOB.fullmatch(glob) or re.search(r"^\.|-\.|\.\.", glob):
            yield f"{key}: {show(glob)} can match no name. It takes globs such as win-*, not regular expressions."
