"""Hold the Lease, or wait for it."""

import asyncio
from collections.abc import Callable
from contextlib import suppress

from approver.clock import Clock
from approver.errors import ApiError, SourceError, cause_or_bug
from approver.kube.client import Client
from approver.kube.lease import Election, Lease
from approver.log import log
from approver.model.times import TIMELESS

# A standby looks this often whatever the retry period. It can lose this much before the Lease's 15 s start to count,
# and again after they end, and must still answer joins within the head start.
_STANDBY_SECONDS = 1


class Leadership:
    """Says whether this process may decide. Without an election it always may, until it steps down."""

    def __init__(self, client: Client, election: Election | None, clock: Clock) -> None:
        self.fault = ""
        self.listeners: set[Callable[[], None]] = set()
        self.has_tried = asyncio.Event()
        self._election = election
        self._lease = Lease(client, election, clock) if election else None
        self._clock = clock
        self._stepped_down = False
        self.took_over_at = -TIMELESS
        """When this process last became the leader by an election."""

    @property
    def term(self) -> int:
        """Return a number that changes each time this process becomes the leader, or 0 if it does not lead."""
        if self._stepped_down:
            return 0
        return self._lease.term if self._lease else 1

    async def run(self) -> None:
        term = 0
        while self._lease and self._election:
            await self._attempt(self._lease, self._election)
            self.has_tried.set()
            if bool(term) != bool(self.term):
                log.info("became the leader" if self.term else "no longer the leader", identity=self._lease.identity)
            if term != (term := self.term):
                self.took_over_at = self._clock.now()
                for listener in self.listeners:
                    listener()
            period = self._election.retry_period
            await asyncio.sleep(period if term and not self.fault else min(period, _STANDBY_SECONDS))
        self.has_tried.set()

    async def _attempt(self, lease: Lease, election: Election) -> None:
        try:
            await lease.try_to_hold()
            self.fault = ""
        except Exception as error:  # noqa: BLE001 - the hold then runs out by the clock
            fault = f"Cannot hold the Lease {election.namespace}/{election.name}: {cause_or_bug(error)}."
            if isinstance(error, ApiError) and error.status == 403:
                fault += " It needs the RBAC rules {} and {}.".format(*election.rules)
            if fault != self.fault:
                log.error("leader election failed", error=fault)
            self.fault = fault

    def step_down(self) -> None:
        self._stepped_down = True

    async def release(self) -> None:
        """Call once `run` is cancelled. If the server cannot be reached, the Lease simply expires."""
        if self._lease:
            with suppress(SourceError):
                await self._lease.release()
