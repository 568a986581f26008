"""The outcome of one check."""

from enum import StrEnum
from typing import NamedTuple


class Status(StrEnum):
    OK = "ok"
    WARN = "warn"
    FAIL = "FAIL"


class Check(NamedTuple):
    status: Status
    message: str
    remedy: str = ""
    """A rule or command, printed as it is so that it can be copied."""
