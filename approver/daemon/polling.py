"""The threads that sweep clouds and reread files."""

import threading
import time
from collections.abc import Callable, Sequence

from approver.errors import SourceError
from approver.kube.backoff import pause
from approver.model.sources import Failed, Update
from approver.sources.cloud import Cloud
from approver.sources.kubelet import CAFile
from approver.sources.static import HostsFile

IDLE_SECONDS = 301
_FILE_SECONDS = 0.5


class Sweeper:
    """Sweeps as often as the budget allows while a request waits on this cloud, and otherwise rarely."""

    def __init__(
        self, cloud: Cloud, post: Callable[[Update], None], is_awaited: Callable[[], bool], stop: threading.Event
    ) -> None:
        self.cloud = cloud
        self.wanted = threading.Event()
        self._post = post
        self._is_awaited = is_awaited
        self._stop = stop

    def run(self) -> None:
        failures = 0
        while not self._stop.is_set():
            started = time.monotonic()
            try:
                update: Update = self.cloud.sweep()
                failures = 0
            except SourceError as error:
                update, failures = Failed(self.cloud.source.name, str(error)), failures + 1
            # Whoever asked until now gets this sweep, and asks again if it was not enough.
            self.wanted.clear()
            self._post(update)
            self._stop.wait(max(started + self.cloud.interval - time.monotonic(), pause(failures, first=1, longest=8)))
            if not self._is_awaited():
                self.wanted.wait(started + IDLE_SECONDS - time.monotonic())


def follow_files(files: Sequence[HostsFile | CAFile], post: Callable[[Update], None], stop: threading.Event) -> None:
    while not stop.wait(_FILE_SECONDS):
        for file in files:
            if update := file.poll():
                post(update)
