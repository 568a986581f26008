"""Log lines on standard error: one line each, whatever a requester put into them."""

import json
import logging
import os
import sys
import threading
from collections import deque

import structlog
from structlog.typing import EventDict, FilteringBoundLogger, WrappedLogger

from approver.clock import SYSTEM_CLOCK

_MOST_LINES = 20_000
_GATHER_SECONDS = 0.02
"""Waking the thread for each line would cost a tenth of a burst's time."""

log: FilteringBoundLogger = structlog.get_logger()


class LogOutput:
    """Writes from a thread, so that a reader who stops reading cannot stop the event loop.

    No line is lost meanwhile: the daemon stops deciding, and fails its health check, until they are written.
    """

    def __init__(self, descriptor: int = 2) -> None:
        self._descriptor = descriptor
        self._lines: deque[bytes] = deque()
        """They stay here until they are written."""
        self._has_lines = threading.Event()
        self._writing_since: float | None = None
        threading.Thread(target=self._drain, name="log", daemon=True).start()

    @property
    def blocked_for(self) -> float:
        since = self._writing_since
        return 0 if since is None else SYSTEM_CLOCK.elapsed() - since

    @property
    def is_behind(self) -> bool:
        return self.blocked_for > 0.5 or len(self._lines) > _MOST_LINES // 20

    def msg(self, line: str) -> None:
        if len(self._lines) < _MOST_LINES:
            self._lines.append(line.encode(errors="backslashreplace") + b"\n")
            self._has_lines.set()

    info = warning = error = exception = msg

    def flush(self, timeout: float = 5) -> None:
        deadline = SYSTEM_CLOCK.elapsed() + timeout
        while self._lines and SYSTEM_CLOCK.elapsed() < deadline:
            SYSTEM_CLOCK.block(0.01)

    def _drain(self) -> None:
        while self._has_lines.wait():
            SYSTEM_CLOCK.block(_GATHER_SECONDS)
            self._has_lines.clear()
            batch = list(self._lines)
            self._write(b"".join(batch))
            for _ in batch:
                self._lines.popleft()

    def _write(self, data: bytes) -> None:
        self._writing_since = SYSTEM_CLOCK.elapsed()
        while data:
            try:
                data = data[os.write(self._descriptor, data) :]
            except OSError:
                SYSTEM_CLOCK.block(0.1)
        self._writing_since = None


def _as_text(_logger: WrappedLogger, _method: str, event: EventDict) -> str:
    head = f"{event.pop('time')} {event.pop('level'):<7} {event.pop('event')}"
    values = {key: json.dumps(value) for key, value in event.items() if value not in (None, "")}
    pairs = (
        f"{key}={value if ' ' in value or chr(92) in value else value.strip(chr(34))}" for key, value in values.items()
    )
    return " ".join((head, *pairs))


class _LibraryHandler(logging.Handler):
    """Puts what libraries log into our format."""

    def emit(self, record: logging.LogRecord) -> None:
        log.warning("library", logger=record.name, message=record.getMessage()[:500])


def configure(log_format: str | None, level: str) -> LogOutput:
    output = LogOutput()
    as_text = log_format == "text" or (log_format is None and sys.stderr.isatty())
    structlog.configure(
        processors=[
            structlog.contextvars.merge_contextvars,
            structlog.processors.add_log_level,
            structlog.processors.TimeStamper("iso", key="time"),
            structlog.processors.format_exc_info,
            _as_text if as_text else structlog.processors.JSONRenderer(),
        ],
        wrapper_class=structlog.make_filtering_bound_logger(level),
        logger_factory=lambda *_: output,
        cache_logger_on_first_use=True,
    )
    # Below ERROR, boto3 and urllib3 log requests, credentials included.
    logging.basicConfig(level=logging.ERROR, handlers=[_LibraryHandler()], force=True)
    logging.captureWarnings(True)
    return output
