"""When `run --once` has finished, and what it has to show."""

from approver.daemon.backlog import Entry
from approver.daemon.controller import Controller
from approver.daemon.ledger import History, Order
from approver.daemon.logs import log
from approver.engine.judging import Judgement
from approver.errors import ApproverError
from approver.model.decision import Reason, Verdict
from approver.model.request import Kind

_WRITE_ATTEMPTS = 4


class Once:
    def __init__(self, controller: Controller, *, follow_up: bool) -> None:
        """With `follow_up`, carry on until each recovered node's serving request is settled too."""
        self._controller = controller
        self._follow_up = follow_up
        self._written: list[Judgement] = []
        self._recovered: dict[str, Order] = {}
        controller.reporter.on_change = self._note

    def _note(self, entry: Entry) -> None:
        decision, node = entry.shown, entry.request.node
        if decision is None or decision is not entry.sent:
            return
        self._written.append(Judgement(entry.request, decision))
        if self._follow_up and node and decision.reason is Reason.RECOVERED:
            self._recovered[node] = self._last_served(node)
            log.info("waiting for the node's serving request", node=node)

    def _last_served(self, node: str) -> Order:
        return self._controller.ledger.histories.get((node, Kind.SERVING), History()).latest

    def _unserved(self) -> list[str]:
        """Return the recovered nodes of which no serving request has been settled since, by us or by anyone."""
        return [node for node, before in self._recovered.items() if self._last_served(node) == before]

    def is_done(self) -> bool:
        controller = self._controller
        if error := controller.csr_health.error:
            if not controller.synced:
                raise ApproverError(f"Cannot read CertificateSigningRequests: {error}.")
            return False
        if not controller.synced or controller.backlog.peek() or controller.judge.writer.in_flight:
            return False
        entries = controller.backlog.entries.values()
        return not any(map(_is_open, entries)) and not self._unserved() and controller.announcer.is_idle

    def result(self) -> tuple[list[Judgement], str]:
        """Return every verdict, and what kept any from being reached or written."""
        for node in self._unserved():
            log.warning("no serving request was settled in time; its old certificate may still be valid", node=node)
        entries = self._controller.backlog.entries.values()
        judgements = self._written + [Judgement(e.request, e.decision) for e in entries if e.decision]
        faults = [f"The verdict could not be written: {entry.error}." for entry in entries if entry.error]
        if not self._controller.synced or any(map(_is_unfinished, entries)):
            faults.append("Stopped before every request was settled. Run it again, or raise --timeout.")
        return judgements, faults[0] if faults else ""


def _is_open(entry: Entry) -> bool:
    if entry.decision is None or (entry.error and entry.failures >= _WRITE_ATTEMPTS):
        return False
    return bool(entry.decision.needs) or _is_unfinished(entry)


def _is_unfinished(entry: Entry) -> bool:
    decision = entry.decision
    return decision is None or (decision.verdict in (Verdict.APPROVE, Verdict.DENY) and decision is not entry.shown)
