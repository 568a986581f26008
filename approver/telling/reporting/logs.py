"""Log lines on standard error: one line each, whatever a requester put into them."""

import logging
import os
import select
import sys
import threading
from collections import deque
from contextlib import suppress

import structlog
from structlog.typing import EventDict, WrappedLogger

from approver.clock import SYSTEM_CLOCK
from approver.errors import BUG_LOGGER
from approver.log import log
from approver.model.text import printable
from approver.telling.reporting.log_limit import within_limit

_MOST_WAITING_LINES = 20_000
_RECORD_MARK = "key_sha256"
"""Only the records of certificates have this field."""

_LOGFMT = structlog.processors.LogfmtRenderer(key_order=["time", "level", "event"])


class LogOutput:
    """Writes each line at once if that cannot block, and otherwise from a thread.

    While lines wait for their reader, the daemon sends no verdict, so at most --workers writes are ever ahead of the
    log. The record of a certificate is never dropped. Other lines are once too many wait, and a line then says so.
    """

    def __init__(self, descriptor: int = 2) -> None:
        self._descriptor = descriptor
        self._lock = threading.Lock()
        self._waiting: deque[bytes] = deque()
        """Lines stay here until they are written."""
        self._dropped = 0
        self._has_waiting = threading.Event()
        self._writing_since: float | None = None
        threading.Thread(target=self._drain, name="log", daemon=True).start()

    @property
    def blocked_for(self) -> float:
        since = self._writing_since
        return 0 if since is None else SYSTEM_CLOCK.elapsed() - since

    @property
    def is_behind(self) -> bool:
        return bool(self._waiting)

    def msg(self, line: str) -> None:
        data = line.encode(errors="backslashreplace") + b"\n"
        with self._lock:
            if not self._waiting:
                data = self._write_without_blocking(data)
            if len(self._waiting) >= _MOST_WAITING_LINES and _RECORD_MARK not in line:
                self._dropped += 1
            elif data:
                self._waiting.append(data)
                self._has_waiting.set()

    info = warning = error = exception = msg

    def flush(self, timeout: float = 5) -> None:
        deadline = SYSTEM_CLOCK.elapsed() + timeout
        while self._waiting and SYSTEM_CLOCK.elapsed() < deadline:
            SYSTEM_CLOCK.block(0.01)

    def _write_without_blocking(self, data: bytes) -> bytes:
        """Return what is left. A pipe that is writable takes up to PIPE_BUF bytes at once."""
        with suppress(OSError):
            if len(data) <= select.PIPE_BUF and select.select((), (self._descriptor,), (), 0)[1]:
                return data[os.write(self._descriptor, data) :]
        return data

    def _drain(self) -> None:
        while self._has_waiting.wait():
            self._has_waiting.clear()
            while self._waiting:
                self._write(self._waiting[0])
                if self._dropped and len(self._waiting) < _MOST_WAITING_LINES // 2:
                    dropped, self._dropped = self._dropped, 0
                    log.error("log lines dropped", count=dropped, message="Nothing read the log for a while.")
                self._waiting.popleft()

    def _write(self, data: bytes) -> None:
        self._writing_since = SYSTEM_CLOCK.elapsed()
        while data:
            try:
                data = data[os.write(self._descriptor, data) :]
            except OSError:
                SYSTEM_CLOCK.block(0.1)
        self._writing_since = None


def _as_text(logger: WrappedLogger, method: str, event: EventDict) -> str:
    """logfmt escapes quotes and line breaks, but not the other control characters that a requester can send."""
    return printable(_LOGFMT(logger, method, event), limit=1_000_000)


class _LibraryHandler(logging.Handler):
    """Puts what libraries log into our format."""

    def emit(self, record: logging.LogRecord) -> None:
        if record.name == BUG_LOGGER:
            log.error(record.getMessage(), exc_info=record.exc_info)
            return
        log.warning("library", logger=record.name, message=record.getMessage()[:500])


def configure(log_format: str | None, level: str) -> LogOutput:
    output = LogOutput()
    as_text = log_format == "text" or (log_format is None and sys.stderr.isatty())
    structlog.configure(
        processors=[
            within_limit,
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
