"""The metrics that are counted as things happen. `gauges` has those that are read from current state."""

from prometheus_client import CollectorRegistry, Counter, Histogram, Info, ProcessCollector, disable_created_metrics

from approver import __version__
from approver.model.decision import DENY_REASONS, WAIT_REASONS, Reason
from approver.model.sources import Meter


def process_metrics() -> CollectorRegistry:
    registry = CollectorRegistry()
    ProcessCollector(registry=registry)
    Info("csr_approver_build", "The running version.", registry=registry).info({"version": __version__})
    return registry


class Metrics:
    """The counters of one cluster."""

    def __init__(self) -> None:
        disable_created_metrics()  # type: ignore[no-untyped-call]
        self.registry = registry = CollectorRegistry()
        self._meters: dict[str, Meter] = {}
        self.decisions = Counter(
            "csr_approver_decisions",
            "Changes of a CSR's verdict or reason.",
            ["kind", "verdict", "reason"],
            registry=registry,
        )
        self.foreign_approvals = Counter(
            "csr_approver_foreign_approvals",
            "Requests that someone else approved and we would have denied at once.",
            ["reason"],
            registry=registry,
        )
        self.unverified_approvals = Counter(
            "csr_approver_unverified_approvals",
            "Requests that someone else approved and we would have held.",
            ["reason"],
            registry=registry,
        )
        self.deleted_node_renewals = Counter(
            "csr_approver_deleted_node_renewals",
            "Client renewals that anyone approved for a node that has no Node.",
            registry=registry,
        )
        self.lifted_revocations = Counter(
            "csr_approver_lifted_revocations", "Names that left the list of revoked nodes.", registry=registry
        )
        # increase() misses a series' first step unless it starts at 0.
        for reason in (*DENY_REASONS, Reason.OTHER_SIGNER, Reason.UNKNOWN_REQUESTER):
            self.foreign_approvals.labels(reason)
        for reason in WAIT_REASONS:
            self.unverified_approvals.labels(reason)
        self.decision_seconds = Histogram(
            "csr_approver_decision_seconds",
            "Time from seeing a CSR to writing its verdict.",
            buckets=(0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 300, 900, 3600),
            registry=registry,
        )
        self._calls = Counter(
            "csr_approver_source_calls", "Calls to a source.", ["source", "result"], registry=registry
        )
        self._call_seconds = Histogram(
            "csr_approver_source_call_seconds",
            "Time that a call to a source took.",
            ["source"],
            buckets=(0.01, 0.05, 0.25, 1, 5, 20),
            registry=registry,
        )

    def meter(self, source: str) -> Meter:
        if source in self._meters:
            return self._meters[source]
        calls = {True: self._calls.labels(source, "ok"), False: self._calls.labels(source, "error")}
        latency = self._call_seconds.labels(source)

        def observe(seconds: float, worked: bool) -> None:
            calls[worked].inc()
            latency.observe(seconds)

        return self._meters.setdefault(source, observe)
