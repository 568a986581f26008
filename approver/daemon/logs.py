"""Log lines on standard error: one line each, whatever a requester put into them."""

import json
import logging
import sys

import structlog
from structlog.typing import EventDict, FilteringBoundLogger, WrappedLogger

log: FilteringBoundLogger = structlog.get_logger()


def _as_text(_logger: WrappedLogger, _method: str, event: EventDict) -> str:
    head = f"{event.pop('time')} {event.pop('level'):<7} {event.pop('event')}"
    values = {key: json.dumps(value) for key, value in event.items() if value not in (None, "")}
    pairs = (
        f"{key}={value if ' ' in value or chr(92) in value else value.strip(chr(34))}" for key, value in values.items()
    )
    return " ".join((head, *pairs))


class _LibraryHandler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        log.warning("library", logger=record.name, message=record.getMessage()[:500])


def configure(log_format: str | None, level: str) -> None:
    as_text = log_format == "text" or (log_format is None and sys.stderr.isatty())
    structlog.configure(
        processors=[
            structlog.processors.add_log_level,
            structlog.processors.TimeStamper("iso", key="time"),
            structlog.processors.format_exc_info,
            _as_text if as_text else structlog.processors.JSONRenderer(),
        ],
        wrapper_class=structlog.make_filtering_bound_logger(level),
        logger_factory=structlog.WriteLoggerFactory(sys.stderr),
        cache_logger_on_first_use=True,
    )
    # Below ERROR, boto3 and urllib3 log requests, credentials included.
    logging.basicConfig(level=logging.ERROR, handlers=[_LibraryHandler()], force=True)
    logging.captureWarnings(True)
