"""Call a library that blocks, and get its value back on the event loop."""

import asyncio
import threading
from collections.abc import Callable
from concurrent.futures import Future
from typing import TypeVar

from approver.errors import SourceError

T = TypeVar("T")


def in_thread(call: Callable[[], T]) -> "asyncio.Future[T]":
    """Run a blocking call in a thread. Unlike with asyncio.to_thread, one that hangs does not hold up the exit."""
    outcome: Future[T] = Future()
    outcome.set_running_or_notify_cancel()

    def work() -> None:
        try:
            outcome.set_result(call())
        except BaseException as error:  # noqa: BLE001 - a plug-in may even call sys.exit()
            ordinary = isinstance(error, Exception) and not isinstance(error, StopIteration)
            outcome.set_exception(error if ordinary else SourceError(f"it raised {type(error).__name__}"))

    threading.Thread(target=work, daemon=True).start()
    return asyncio.wrap_future(outcome)
