"""Metrics read from a reconciler's state at each scrape, so that they clear by themselves."""

import heapq
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass

from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric

from approver.engine.kubelets import connection_authority
from approver.errors import SourceError
from approver.kube.client import Client
from approver.model.inventory import Family, Role
from approver.model.names import is_node_name
from approver.model.request import CSR_SOURCE
from approver.model.sources import Health
from approver.model.times import TIMELESS
from approver.policy.facts import Overview
from approver.policy.inquiry import MAX_DATA_AGE, Inquiry
from approver.policy.rules.screening import classify
from approver.settings.schema import Settings
from approver.telling.reporting.metrics import Metrics
from approver.telling.reporting.pacing import paced
from approver.telling.review.history import History
from approver.telling.review.stuck import Tally, Waiting

MAX_STUCK_SERIES = 100


@dataclass(frozen=True)
class ClusterState:
    """What a reconciler shows to a scrape."""

    settings: Settings
    facts: Overview
    metrics: Metrics
    history: History
    watching_since: float
    csr_health: Health
    waiting: Iterator[Waiting]
    evaluations: int
    at_risk: int
    is_leader: bool
    now: float
    server_now: float
    client: Client


def gauge(name: str, meaning: str, labels: list[str], values: Mapping[tuple[str, ...], float]) -> Metric:
    family = GaugeMetricFamily(name, meaning, labels=labels)
    for label_values, value in values.items():
        family.add_metric([str(label) for label in label_values], value)
    return family


async def cluster_metrics(cluster: ClusterState) -> list[Metric]:
    waiting = [entry async for entry in paced(cluster.waiting)]
    unissued = cluster.history.unissued(cluster.server_now)
    return [
        *cluster.metrics.registry.collect(),
        CounterMetricFamily("csr_approver_evaluations", "Runs of the rules.", cluster.evaluations),
        *_sources(cluster, cluster.now),
        *_what_runs_out(cluster),
        *await _machine_approver(cluster, waiting),
        GaugeMetricFamily("csr_approver_unissued_csrs", "Approved over a minute ago and not signed.", unissued),
        # A standby judges nothing, so it has no reasons to give.
        *(await _waiting(cluster, waiting) if cluster.is_leader else ()),
    ]


def _sources(cluster: ClusterState, now: float) -> Iterator[Metric]:
    sources = cluster.facts.all_sources
    states = {name: cluster.facts.health(name) for name in sources} | {CSR_SOURCE: cluster.csr_health}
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


def _what_runs_out(cluster: ClusterState) -> Iterator[Metric]:
    groups = cluster.settings.node_groups
    sizes = {g: cluster.facts.size_of(g, groups) for g in groups if g.may_grow}
    used: dict[tuple[str, ...], float] = {(g.name,): size / g.max_nodes for g, size in sizes.items() if g.max_nodes}
    yield gauge("csr_approver_group_used_ratio", "A node group's Nodes, as a share of its maxNodes.", ["group"], used)
    with suppress(SourceError):  # A kubeconfig need not name a CA.
        expires = connection_authority(cluster.client).expires
        yield GaugeMetricFamily("csr_approver_ca_expiry_timestamp_seconds", "When the cluster's CA expires.", expires)


async def _waiting(cluster: ClusterState, waiting: list[Waiting]) -> list[Metric]:
    inquiry = Inquiry(cluster.facts, cluster.settings, cluster.now, waive_age=True)
    tally = Tally(cluster.history, inquiry, cluster.watching_since)
    counts = Counter[tuple[str, ...]]()
    async for entry in paced(waiting):
        tally.add(entry)
        if entry.counted_as:
            counts[entry.counted_as] += 1
    stuck = [found async for key in paced(tally.asking()) if (found := tally.stuck(*key))]
    oldest: dict[tuple[str, ...], float] = {
        (node if is_node_name(node) else "(invalid)", kind, reason): max(cluster.server_now - since, 0)
        for since, node, kind, reason in reversed(heapq.nsmallest(MAX_STUCK_SERIES, stuck))
    }
    return [
        gauge("csr_approver_pending_csrs", "CSRs that are waiting now.", ["kind", "reason"], counts),
        gauge(
            "csr_approver_node_stuck_seconds",
            "Time since a node's first unapproved CSR after its last approved one, for the 100 oldest.",
            ["node", "kind", "reason"],
            oldest,
        ),
        GaugeMetricFamily("csr_approver_stuck_nodes", "All stuck nodes.", len({node.node for node in stuck})),
        GaugeMetricFamily(
            "csr_approver_nodes_at_risk",
            "Ready Nodes whose next serving request would not be approved.",
            cluster.at_risk,
        ),
    ]


async def _machine_approver(cluster: ClusterState, waiting: list[Waiting]) -> list[Metric]:
    """Keep cluster-machine-approver's dashboards and alerts working."""
    since, facts = cluster.server_now - 3600, cluster.facts
    recent = [w async for w in paced(waiting) if w.request.created > since and classify(w.request, cluster.settings)]
    machines = Counter(record.family for record in facts.records_in_role(Role.MACHINE))
    limit = max([len(facts.table(Family.NODES)), *machines.values()]) + 100
    return [
        GaugeMetricFamily("mapi_current_pending_csr", "Pending node CSRs of the last hour.", len(recent)),
        GaugeMetricFamily("mapi_max_pending_csr", "The larger of Machines and Nodes, plus 100. Not a limit.", limit),
    ]
