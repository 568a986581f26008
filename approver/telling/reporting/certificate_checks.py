"""With --certificate-interval, the leader looks at each kubelet's certificate in the background."""

import asyncio
import heapq
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from prometheus_client import Metric

from approver.clock import Clock
from approver.engine import kubelets
from approver.errors import cause_or_bug
from approver.kube.client import Client
from approver.log import log
from approver.model.certificates import Served, Status
from approver.model.inventory import Node
from approver.policy.facts import Overview
from approver.policy.inquiry import Inquiry
from approver.settings.schema import Settings
from approver.sources.probes.handshake import AT_ONCE
from approver.telling.reporting.gauges import gauge
from approver.telling.review.live_certificates import assess, renewal_due

_LONGEST_PASS = 300
"""New nodes and those that were not Valid are looked at in every pass, so that an alert clears soon after the fix."""
_BUSY_POLL = 0.25
_MOST_EXPIRY_SERIES = 100


class _Found(NamedTuple):
    status: Status
    expires: float | None = None
    due: float = 0
    """When its kubelet should have renewed it."""


@dataclass
class CertificateChecks:
    settings: Settings
    facts: Overview
    client: Client
    clock: Clock
    interval: float
    may_look: Callable[[], bool]
    """Says whether this process leads, and no request is being worked on."""
    _found: dict[str, _Found] = field(default_factory=dict)
    _fault: str = ""

    async def run(self) -> None:
        seconds, passes = min(self.interval, _LONGEST_PASS), 0
        while True:
            await self._until_idle()
            started, is_full = self.clock.elapsed(), passes % round(self.interval / seconds) == 0
            nodes = {node.name: node for node in self.facts.nodes()}
            self._found = {name: found for name, found in self._found.items() if name in nodes}
            # A certificate that lasts hours can be due for renewal long before the next full pass.
            now = self.clock.now() + self.client.skew
            valid = {name for name, found in self._found.items() if found.status is Status.VALID and now < found.due}
            await self._pass([name for name in nodes if is_full or name not in valid], seconds)
            await asyncio.sleep(started + seconds - self.clock.elapsed())
            passes += 1

    async def _until_idle(self) -> None:
        while not self.may_look():
            await asyncio.sleep(_BUSY_POLL)

    async def _pass(self, names: list[str], seconds: float) -> None:
        slots = asyncio.Semaphore(AT_ONCE)
        async with asyncio.TaskGroup() as tasks:
            for name in names:
                await slots.acquire()
                await self._until_idle()
                tasks.create_task(self._look(name)).add_done_callback(lambda _: slots.release())
                await asyncio.sleep(seconds / len(names))

    async def _look(self, name: str) -> None:
        try:
            if node := self.facts.node(name):
                await self._assess(node)
            self._fault = ""
        except Exception as error:  # noqa: BLE001 - requests are judged without this
            self._found.pop(name, None)
            if (fault := cause_or_bug(error)) != self._fault:
                log.error("cannot check certificates", error=fault)
            self._fault = fault

    async def _assess(self, node: Node) -> None:
        authority = kubelets.configured_authority(self.settings, self.facts)
        served = await kubelets.look_at(node, authority or kubelets.connection_authority(self.client))
        found = assess(Inquiry(self.facts, self.settings, self.clock.now(), waive_age=True), node, served)
        if found.status is not self._found.get(node.name, _Found(Status.VALID)).status:
            log.info("certificate", node=node.name, status=found.status, message=found.message)
        times = (served.not_after, renewal_due(served)) if isinstance(served, Served) else ()
        self._found[node.name] = _Found(found.status, *times)

    def metrics(self) -> Iterator[Metric]:
        found = {name: one for name, one in self._found.items() if self.facts.node(name)}
        counts = Counter(one.status for one in found.values())
        yield gauge(
            "csr_approver_kubelet_certificates",
            "Nodes, by the status of the serving certificate that their kubelet presents.",
            ["status"],
            {(status,): counts[status] for status in Status},
        )
        soonest = heapq.nsmallest(_MOST_EXPIRY_SERIES, ((end, name) for name, (_, end, _) in found.items() if end))
        yield gauge(
            "csr_approver_kubelet_certificate_expiry_timestamp_seconds",
            "When a kubelet's serving certificate expires, for the 100 soonest.",
            ["node"],
            {(name,): end for end, name in soonest},
        )
