"""Times are seconds since the epoch and durations are seconds. This module reads and writes both."""

import math
import re
from datetime import UTC, datetime

TIMELESS = math.inf
"""The timestamp of evidence that cannot get old: a running watch, a dump, or one command's own reading."""

FIRST_SECOND = datetime(1, 1, 2, tzinfo=UTC).timestamp()
LAST_SECOND = datetime(9999, 12, 31, 23, 59, 59, tzinfo=UTC).timestamp()
_UNITS = {"d": 86400, "h": 3600, "m": 60, "s": 1, "ms": 1e-3, "us": 1e-6, "µs": 1e-6, "ns": 1e-9}
_PART = re.compile(r"([0-9]{1,15}(?:\.[0-9]{0,9})?|\.[0-9]{1,9})(ms|us|µs|ns|d|h|m|s)")


def parse_time(text: str) -> float:
    """Read an RFC 3339 time; one without a zone is UTC. Raises ValueError."""
    try:
        moment = datetime.fromisoformat(text.strip().upper())
        seconds = (moment if moment.tzinfo else moment.replace(tzinfo=UTC)).astimezone(UTC).timestamp()
    except (ValueError, OverflowError):
        raise ValueError(f"{text[:60]!a} is not a time such as 2026-01-15T12:00:00Z") from None
    # As a float, the end of the year 9999 rounds up to a time that cannot be written.
    return min(seconds, LAST_SECOND)


def format_time(seconds: float, precision: str = "seconds") -> str:
    return datetime.fromtimestamp(seconds, UTC).isoformat(timespec=precision).replace("+00:00", "Z")


def parse_duration(text: str) -> float:
    """Read a duration as Go writes it, with days too. Raises ValueError."""
    text = text.strip()
    if text != "0" and (not text or _PART.sub("", text)):
        raise ValueError(f"{text[:60]!a} is not a duration such as 90s, 1h30m or 367d")
    return float(sum(float(number) * _UNITS[unit] for number, unit in _PART.findall(text)))


def format_duration(seconds: float, parts: int = 5) -> str:
    """Write a duration with at most this many units, largest first."""
    left = round(max(seconds, 0) * 1000)
    written: list[str] = []
    for unit in ("d", "h", "m", "s", "ms"):
        count, left = divmod(left, round(_UNITS[unit] * 1000))
        if count or written:
            written.append(f"{count}{unit}" if count else "")
    return "".join(written[:parts]) or "0s"


def format_age(seconds: float) -> str:
    return format_duration(int(seconds), parts=2)
