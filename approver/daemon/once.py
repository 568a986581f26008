"""When `run --once` has finished, and what it has to show."""

from approver.daemon.reconciler import Reconciler
from approver.daemon.reporting.history import NodeHistory, Order
from approver.daemon.reporting.logs import log
from approver.daemon.requests.queue import Pending
from approver.engine.judging import Judgement
from approver.errors import ApproverError
from approver.model.decision import Reason, Verdict
from approver.model.request import Kind

_WRITE_ATTEMPTS = 4


class Once:
    """Follows a reconciler until nothing that is pending can move. After a recovery, that includes serving requests."""

    def __init__(self, cluster: Reconciler) -> None:
        self._cluster = cluster
        self._options, self._clock = cluster.process.options, cluster.process.clock
        self._deadline = self._clock.elapsed() + self._options.timeout
        self._written: list[Judgement] = []
        self._recovered: dict[str, Order] = {}
        cluster.reporter.on_written = self._note

    def _note(self, judgement: Judgement) -> None:
        self._written.append(judgement)
        if (node := judgement.request.node) and judgement.decision.reason is Reason.RECOVERED:
            self._recovered[node] = self._last_served(node)
            log.info("waiting for the node's serving request", node=node)

    def _last_served(self, node: str) -> Order:
        return self._cluster.csrs.history.of_node.get((node, Kind.SERVING), NodeHistory()).latest

    def _unserved(self) -> list[str]:
        """Return the recovered nodes of which no serving request has been settled since, by us or by anyone."""
        return [node for node, before in self._recovered.items() if self._last_served(node) == before]

    def is_done(self) -> bool:
        cluster = self._cluster
        if self._clock.elapsed() > self._deadline or (cluster.csr_health.error and not cluster.synced):
            return True
        if not (cluster.synced and cluster.csr_health.up and cluster.worker.is_idle and cluster.events.is_idle):
            return False
        return not any(map(self._is_open, cluster.queue.pending.values())) and not self._unserved()

    def result(self) -> tuple[list[Judgement], str]:
        """Return every verdict, and what kept any from being reached or written."""
        cluster = self._cluster
        if cluster.csr_health.error and not cluster.synced:
            raise ApproverError(f"Cannot read CertificateSigningRequests: {cluster.csr_health.error}.")
        for node in self._unserved():
            log.warning("no serving request was settled in time; its old certificate may still be valid", node=node)
        pending = cluster.queue.pending.values()
        judgements = self._written + [Judgement(one.request, one.decision) for one in pending if one.decision]
        faults = [f"The verdict could not be written: {one.error}." for one in pending if one.error]
        if not cluster.synced or any(map(self._is_unfinished, pending)):
            faults.append("Stopped before every request was settled. Run it again, or raise --timeout.")
        return judgements, faults[0] if faults else ""

    def _is_open(self, one: Pending) -> bool:
        if one.error and (one.decision is None or one.failures >= _WRITE_ATTEMPTS):
            return False
        return bool(one.decision and one.decision.needs) or self._is_unfinished(one)

    def _is_unfinished(self, one: Pending) -> bool:
        to_write = () if self._options.dry_run else (Verdict.APPROVE, Verdict.DENY)
        return one.decision is None or one.decision.verdict in to_write
