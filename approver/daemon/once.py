"""When `run --once` has finished, and what it has to show."""

from approver.daemon.reconciler import Reconciler
from approver.deciding.listener import Status
from approver.errors import ApproverError
from approver.log import log
from approver.model.decision import Judgement, Reason
from approver.model.request import Kind
from approver.telling.review.history import NodeHistory, Order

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
        return self._cluster.news.history.of_node.get((node, Kind.SERVING), NodeHistory()).latest

    def _unserved(self) -> list[str]:
        """Return the recovered nodes of which no serving request has been settled since, by us or by anyone."""
        return [node for node, before in self._recovered.items() if self._last_served(node) == before]

    def is_done(self) -> bool:
        cluster = self._cluster
        if self._clock.elapsed() > self._deadline or (cluster.core.csr_health.error and not cluster.core.synced):
            return True
        return cluster.is_idle and not any(map(self._is_open, cluster.core.statuses())) and not self._unserved()

    def result(self) -> tuple[list[Judgement], str]:
        """Return every verdict, and what kept any from being reached or written."""
        cluster = self._cluster
        if cluster.core.csr_health.error and not cluster.core.synced:
            raise ApproverError(f"Cannot read CertificateSigningRequests: {cluster.core.csr_health.error}.")
        for node in self._unserved():
            log.warning("no serving request was settled in time; its old certificate may still be valid", node=node)
        left, advise = list(cluster.core.statuses()), cluster.adviser.advise
        judgements = self._written + [Judgement(p.request, advise(p.request, p.decision)) for p in left if p.decision]
        faults = [f"The verdict could not be written: {pending.error}." for pending in left if pending.error]
        if not cluster.core.synced or any(map(self._is_unfinished, left)):
            faults.append("Stopped before every request was settled. Run it again, or raise --timeout.")
        return judgements, faults[0] if faults else ""

    def _is_open(self, pending: Status) -> bool:
        if pending.error and (pending.decision is None or pending.failures >= _WRITE_ATTEMPTS):
            return False
        return bool(pending.decision and pending.decision.needs) or self._is_unfinished(pending)

    def _is_unfinished(self, pending: Status) -> bool:
        is_to_be_written = (
            pending.decision is not None and pending.decision.verdict.is_final and not self._options.dry_run
        )
        return pending.decision is None or is_to_be_written or pending.is_writing
