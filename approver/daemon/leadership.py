"""The thread that holds the Lease, or waits for it."""

import threading
from contextlib import suppress

from approver.daemon.logs import log
from approver.errors import SourceError
from approver.kube.connection import ApiError, Connection
from approver.kube.lease import Election, Lease

# A standby looks this often whatever the retry period, so that a released Lease is soon taken.
_STANDBY_SECONDS = 2


class Leadership:
    def __init__(self, connection: Connection, election: Election, stop: threading.Event) -> None:
        self.lease = Lease(connection, election)
        self.fault = "the Lease has not been read yet"
        self._election = election
        self._stop = stop
        self._busy = threading.Lock()

    def run(self) -> None:
        held = False
        while True:
            with self._busy:
                if self._stop.is_set():
                    return
                self._attempt()
            if held != self.lease.is_held():
                held = not held
                log.info("became the leader" if held else "no longer the leader", identity=self.lease.identity)
            period = self._election.retry_period
            self._stop.wait(period if held and not self.fault else min(period, _STANDBY_SECONDS))

    def _attempt(self) -> None:
        try:
            self.lease.try_to_hold()
            self.fault = ""
        except SourceError as error:
            fault = f"Cannot hold the Lease {self._election.namespace}/{self._election.name}: {error}."
            if isinstance(error, ApiError) and error.status == 403:
                fault += " It needs the RBAC rules {} and {}.".format(*self._election.rules)
            if fault != self.fault:
                log.error("leader election failed", error=fault)
            self.fault = fault

    def release(self) -> None:
        """Call after `stop` is set. If the server cannot be reached, the Lease simply expires."""
        if self._busy.acquire(timeout=1):
            with suppress(SourceError):
                self.lease.release()
