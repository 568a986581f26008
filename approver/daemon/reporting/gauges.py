"""Metrics read from a reconciler's state at each scrape, so that they clear by themselves."""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric

from approver.daemon.reporting.metrics import Metrics
from approver.engine.index import Index
from approver.model.inventory import Family, Role
from approver.model.names import is_node_name
from approver.model.request import CSR_SOURCE
from approver.model.sources import Health
from approver.model.times import TIMELESS
from approver.policy.inquiry import MAX_DATA_AGE, Inquiry
from approver.policy.review.history import History
from approver.policy.review.stuck import Departures, Waiting, stuck_nodes
from approver.policy.rules.screening import classify
from approver.settings import Settings

MAX_STUCK_SERIES = 100


@dataclass(frozen=True)
class ClusterState:
    """What a reconciler shows to a scrape."""

    settings: Settings
    index: Index
    metrics: Metrics
    history: History
    departures: Departures
    csr_health: Health
    waiting: list[Waiting]
    evaluations: int
    at_risk: int
    is_leader: bool
    now: float
    server_now: float


def gauge(name: str, meaning: str, labels: list[str], values: Mapping[tuple[str, ...], float]) -> Metric:
    family = GaugeMetricFamily(name, meaning, labels=labels)
    for label_values, value in values.items():
        family.add_metric([str(label) for label in label_values], value)
    return family


def cluster_metrics(cluster: ClusterState) -> Iterator[Metric]:
    now = cluster.server_now
    yield from cluster.metrics.registry.collect()
    yield CounterMetricFamily("csr_approver_evaluations", "Runs of the rules.", cluster.evaluations)
    yield from _sources(cluster, cluster.now)
    yield from _machine_approver(cluster, now)
    unissued = cluster.history.unissued(now)
    yield GaugeMetricFamily("csr_approver_unissued_csrs", "Approved over a minute ago and not signed.", unissued)
    # A standby judges nothing, so it has no reasons to give.
    if cluster.is_leader:
        yield from _waiting(cluster, now)


def _sources(cluster: ClusterState, now: float) -> Iterator[Metric]:
    sources = cluster.index.all_sources
    states = {name: cluster.index.health(name) for name in sources} | {CSR_SOURCE: cluster.csr_health}
    up: dict[tuple[str, ...], float] = {}
    ages: dict[tuple[str, ...], float] = {}
    for name, health in states.items():
        # An idle cloud is swept rarely, by design.
        is_stale = now - health.as_of > MAX_DATA_AGE and not (name in sources and sources[name].polled)
        up[name,] = health.up and not (health.warning or health.gap or is_stale)
        if health.as_of != TIMELESS or health.up:
            ages[name,] = max(now - health.as_of, 0)
    yield gauge("csr_approver_source_up", "1 if the last attempt to read a source worked.", ["source"], up)
    yield gauge("csr_approver_source_age_seconds", "Time since a source was last shown current.", ["source"], ages)


def _waiting(cluster: ClusterState, now: float) -> Iterator[Metric]:
    waiting = cluster.waiting
    counts: Counter[tuple[str, ...]] = Counter(entry.counted_as for entry in waiting if entry.counted_as)
    yield gauge("csr_approver_pending_csrs", "CSRs that are waiting now.", ["kind", "reason"], counts)
    inquiry = Inquiry(cluster.index, cluster.settings, cluster.now, waive_age=True)
    stuck = sorted(stuck_nodes(waiting, cluster.history, cluster.departures, inquiry))
    oldest: dict[tuple[str, ...], float] = {
        (node if is_node_name(node) else "(invalid)", kind, reason): max(now - since, 0)
        for since, node, kind, reason in reversed(stuck[:MAX_STUCK_SERIES])
    }
    yield gauge(
        "csr_approver_node_stuck_seconds",
        "Time since a node's first unapproved CSR after its last approved one, for the 100 oldest.",
        ["node", "kind", "reason"],
        oldest,
    )
    yield GaugeMetricFamily("csr_approver_stuck_nodes", "All stuck nodes.", len({node.node for node in stuck}))
    yield GaugeMetricFamily(
        "csr_approver_nodes_at_risk",
        "Ready Nodes with a host or a group whose next serving request would not be approved.",
        cluster.at_risk,
    )


def _machine_approver(cluster: ClusterState, now: float) -> Iterator[Metric]:
    """Keep cluster-machine-approver's dashboards and alerts working."""
    requests = (waiting.request for waiting in cluster.waiting)
    pending = sum(r.created > now - 3600 and classify(r, cluster.settings) is not None for r in requests)
    yield GaugeMetricFamily("mapi_current_pending_csr", "Pending node CSRs of the last hour.", pending)
    machines = Counter(record.family for record in cluster.index.records_in_role(Role.MACHINE))
    limit = max([len(cluster.index.table(Family.NODES)), *machines.values()]) + 100
    yield GaugeMetricFamily("mapi_max_pending_csr", "The larger of Machines and Nodes, plus 100. Not a limit.", limit)
