"""Metrics read from the controller's state at each scrape, so that they clear by themselves."""

import time
from collections import Counter
from collections.abc import Iterator, Mapping

from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from approver.daemon.controller import Controller
from approver.daemon.intake import CSR_SOURCE
from approver.daemon.stuck import label_of, stuck_nodes
from approver.model.decision import Verdict
from approver.model.inventory import MACHINE_APIS, Family
from approver.model.names import is_node_name
from approver.model.times import TIMELESS
from approver.policy.screening import classify

MAX_STUCK_SERIES = 100


def _gauge(name: str, meaning: str, labels: list[str], values: Mapping[tuple[str, ...], float]) -> Metric:
    family = GaugeMetricFamily(name, meaning, labels=labels)
    for label_values, value in values.items():
        family.add_metric([str(label) for label in label_values], value)
    return family


class Gauges(Collector):
    def __init__(self, controller: Controller) -> None:
        self._controller = controller

    def collect(self) -> list[Metric]:
        return self._controller.ask(lambda: list(self._read(time.time())), timeout=8)

    def _read(self, now: float) -> Iterator[Metric]:
        controller = self._controller
        yield GaugeMetricFamily("csr_approver_leader", "1 if this replica decides.", controller.leading)
        yield CounterMetricFamily("csr_approver_evaluations", "Runs of the rules.", controller.judge.evaluations)
        yield from self._sources(now)
        yield from self._machine_approver(now)
        unissued = controller.ledger.unissued(now)
        yield GaugeMetricFamily("csr_approver_unissued_csrs", "Approved over a minute ago and not signed.", unissued)
        # A standby judges nothing, so it has no reasons to give.
        if controller.leading:
            yield from self._waiting(now)

    def _sources(self, now: float) -> Iterator[Metric]:
        controller = self._controller
        states = {name: controller.index.health(name) for name in controller.index.all_sources}
        states[CSR_SOURCE] = controller.csr_health
        up: dict[tuple[str, ...], float] = {(name,): float(h.up and not h.warning) for name, h in states.items()}
        yield _gauge("csr_approver_source_up", "1 if the last attempt to read a source worked.", ["source"], up)
        ages: dict[tuple[str, ...], float] = {}
        for name, health in states.items():
            current_at = now if health.up else controller.current_at.get(name, TIMELESS)
            if (as_of := min(health.as_of, current_at)) != TIMELESS:
                ages[name,] = now - as_of
        yield _gauge("csr_approver_source_age_seconds", "Age of a source's data.", ["source"], ages)

    def _waiting(self, now: float) -> Iterator[Metric]:
        controller = self._controller
        entries = controller.backlog.entries.values()
        waiting: Counter[tuple[str, ...]] = Counter()
        for entry in entries:
            decision = entry.shown or entry.decision
            if decision and decision.kind and (entry.error or decision.verdict in (Verdict.WAIT, Verdict.DENY)):
                waiting[decision.kind, label_of(entry) or decision.reason] += 1
        yield _gauge("csr_approver_pending_csrs", "CSRs that are waiting now.", ["kind", "reason"], waiting)
        stuck = sorted(
            stuck_nodes(entries, controller.ledger, controller.departures, controller.index, controller.settings, now)
        )
        oldest: dict[tuple[str, ...], float] = {
            (node if is_node_name(node) else "(invalid)", kind, reason): max(now - since, 0)
            for since, node, kind, reason in reversed(stuck[:MAX_STUCK_SERIES])
        }
        yield _gauge(
            "csr_approver_node_stuck_seconds",
            "Time since a node's first unapproved CSR after its last approved one, for the 100 oldest.",
            ["node", "kind", "reason"],
            oldest,
        )
        yield GaugeMetricFamily("csr_approver_stuck_nodes", "All stuck nodes.", len({one.node for one in stuck}))
        yield GaugeMetricFamily(
            "csr_approver_nodes_at_risk",
            "Ready Nodes with a host whose next serving request would not be approved.",
            controller.risk.at_risk,
        )

    def _machine_approver(self, now: float) -> Iterator[Metric]:
        """Keep cluster-machine-approver's dashboards and alerts working."""
        controller, index = self._controller, self._controller.index
        requests = (entry.request for entry in controller.backlog.entries.values())
        pending = sum(r.created > now - 3600 and classify(r, controller.settings) is not None for r in requests)
        yield GaugeMetricFamily("mapi_current_pending_csr", "Pending node CSRs of the last hour.", pending)
        machines = max(len(index.records(family)) for family in MACHINE_APIS)
        limit = max(machines, len(index.table(Family.NODES))) + 100
        yield GaugeMetricFamily(
            "mapi_max_pending_csr", "The larger of Machines and Nodes, plus 100. Not a limit.", limit
        )
