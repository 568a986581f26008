"""The outcome of one check."""

from enum import StrEnum
from typing import NamedTuple


class Status(StrEnum):
    OK = "ok"
    WARN = "warn"
    SKIPPED = "skipped"
    """In the daemon's pod, whose account has no right to make this check."""
    UNCHECKED = "unchecked"
    FAIL = "FAIL"


class Check(NamedTuple):
    status: Status
    message: str
    remedy: str = ""
    """A rule or command, printed as it is so that it can be copied."""
    cluster: str | None = None
    """In a fleet, the workload cluster that it is about."""
    is_headline: bool = False
    """It is no fault, and still worth a place in the closing line."""

    def as_item(self) -> dict[str, str | None]:
        remedy = self.remedy or None
        return {"status": self.status.lower(), "message": self.message, "remedy": remedy, "cluster": self.cluster}
