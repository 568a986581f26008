"""A bounded pool for calls that block."""

import threading
from collections.abc import Callable
from queue import SimpleQueue


class Workers:
    """Unlike ThreadPoolExecutor, it does not hold up the exit behind a slow call, and a crash ends a thread
    where the health check sees it."""

    def __init__(self, name: str, size: int) -> None:
        self.threads: list[threading.Thread] = []
        self._name = name
        self._size = size
        self._jobs: SimpleQueue[Callable[[], None]] = SimpleQueue()

    def submit(self, job: Callable[[], None]) -> None:
        self._jobs.put(job)
        if len(self.threads) < self._size:
            thread = threading.Thread(target=self._work, name=f"{self._name}-{len(self.threads)}", daemon=True)
            thread.start()
            self.threads.append(thread)

    def _work(self) -> None:
        while True:
            self._jobs.get()()
