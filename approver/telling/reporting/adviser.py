"""Look for fixes in a task of its own.

A search runs the rules many times over. In the worker's write slot it would hold good requests up, and a fault in it
would keep a verdict from being written. So a log line that may have a fix waits here for its turn.
"""

import asyncio
from collections import OrderedDict
from collections.abc import Callable

from approver.clock import Clock
from approver.log import log
from approver.model.decision import Decision
from approver.model.request import Request
from approver.policy.facts import Facts
from approver.sections.rules import Rules
from approver.telling.advice.decision import advised
from approver.telling.advice.fixes import may_have_a_fix

Report = Callable[[Decision], None]


class Adviser:
    def __init__(self, facts: Facts, settings: Rules, clock: Clock) -> None:
        self._facts = facts
        self._settings = settings
        self._clock = clock
        self._queued: OrderedDict[str, tuple[Request, Decision, Report]] = OrderedDict()
        self._has_work = asyncio.Event()

    @property
    def is_idle(self) -> bool:
        return not self._queued

    def advise(self, request: Request, decision: Decision) -> Decision:
        try:
            return advised(decision, request, self._facts, self._settings, self._clock.now())
        except Exception:  # noqa: BLE001 - the rules' own hint is still worth reporting
            log.exception("cannot look for a fix", csr=request.name)
            return decision

    def advise_and_report(self, request: Request, decision: Decision, report: Report) -> None:
        """Report at once if there is nothing to search for. A request's reports keep their order."""
        self.give_up_on(request.uid)
        if may_have_a_fix(decision, request):
            self._queued[request.uid] = request, decision, report
            self._has_work.set()
        else:
            report(self.advise(request, decision))

    def give_up_on(self, uid: str) -> None:
        """Report a request's queued decision now, with no fix, as there is newer news of that request."""
        if queued := self._queued.pop(uid, None):
            _, decision, report = queued
            report(decision)

    def give_up(self) -> None:
        for uid in list(self._queued):
            self.give_up_on(uid)

    async def run(self) -> None:
        while await self._has_work.wait():
            self._has_work.clear()
            while self._queued:
                request, decision, report = self._queued.popitem(last=False)[1]
                report(self.advise(request, decision))
                await asyncio.sleep(0)
