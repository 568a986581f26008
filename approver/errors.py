"""Errors whose text is a sentence for the operator, with cause and remedy."""

import logging
import os

BUG_LOGGER = "approver.bugs"


class ApproverError(Exception):
    """A command cannot go on. Printed without a traceback, with exit status 2."""


class InputError(ApproverError):
    """A settings file, host list, dump or flag is unusable."""


class MissingSettingsError(InputError):
    """The ConfigMap with the settings does not exist."""


class SourceError(ApproverError):
    """An outside system gave no usable answer. The text never holds a credential."""

    def __init__(self, message: str, retry_after: float = 0) -> None:
        super().__init__(message)
        self.retry_after = retry_after


class ApiError(SourceError):
    """A Kubernetes API server answered, with an error."""

    def __init__(self, status: int, message: str, retry_after: float = 0) -> None:
        super().__init__(f"{message} (HTTP {status})", retry_after)
        self.status = status


class StalledError(SourceError):
    """The server did not answer in time."""


class TooLargeError(SourceError):
    """The answer was cut off, as it would take too much memory."""


def is_forbidden(cause: str) -> bool:
    """Say whether a source's failure, which is passed on and stored as text, was a lack of rights."""
    return cause.rstrip(".").endswith("(HTTP 403)")


def cause_of(error: BaseException) -> str:
    """Describe a source's failure for the operator.

    A library's own text is left out, since it can quote a credential.
    """
    if isinstance(error, ApproverError):
        return str(error).rstrip(".")
    return f"its answer could not be read ({type(error).__name__})"


def cause_or_bug(error: BaseException) -> str:
    """Describe a failure for the operator.

    Outside systems only ever cause an ApproverError, so anything else is logged as our bug.
    """
    if isinstance(error, ApproverError):
        return cause_of(error)
    logging.getLogger(BUG_LOGGER).error("a bug in csr-approver", exc_info=error)
    return f"a bug in csr-approver ({type(error).__name__}); please report it, with the traceback in the log"


def wants_tracebacks() -> bool:
    return bool(os.environ.get("CSR_APPROVER_TRACEBACK"))


def trace_if_wanted(error: BaseException) -> None:
    """Show where a plug-in or a cloud's library failed. That can quote a credential, so it must be asked for."""
    if wants_tracebacks() and not isinstance(error, ApproverError):
        logging.getLogger(BUG_LOGGER).error("a source raised an exception", exc_info=error)
