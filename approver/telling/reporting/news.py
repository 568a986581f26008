"""Decide which changes get a log line or an Event, and pass those to the reporter.

Every replica logs every approval that it sees and did not write itself. It cannot know whether the writer lived to
log it, and a line twice is better than none.
"""

from dataclasses import replace

from approver.clock import Clock
from approver.deciding.pending import Pending, Settled
from approver.engine.index import Index
from approver.kube.client import PROGRAM
from approver.kube.issued import read_issued
from approver.model.decision import APPROVE_REASONS, DENY_REASONS, WAIT_REASONS, Decision, Finding, Reason, Verdict
from approver.model.evidence import Silence
from approver.model.request import Request, State
from approver.policy.hosts.assembly import Hosts
from approver.policy.inquiry import Inquiry
from approver.policy.rules.screening import classify
from approver.settings.schema import Settings
from approver.telling.reporting.backlog import Backlog
from approver.telling.reporting.reporter import Reporter
from approver.telling.review.settled import Review, Standing, review
from approver.telling.trial import Trial

EVENT_AFTER = 10
_EVENT_RETRY = 30
_GRACE = 3
"""A wait for evidence that is on its way is not worth a log line before this."""
_JOIN_LAG = 2
"""The watch of Nodes can be this far ahead of the one that shows the approved join."""
_REMEMBERED = 2000
_MOST_UNECHOED = 50_000
_FLOOD_LINE_SECONDS = 300
_OUR_REASONS = frozenset(APPROVE_REASONS + DENY_REASONS + WAIT_REASONS)


def _is_ours(settled: Settled) -> bool:
    """Say whether some csr-approver wrote the verdict. The API server does not note the program on every request."""
    return settled.request.settled_reason in _OUR_REASONS and settled.program in (PROGRAM, "")


class News:
    def __init__(self, settings: Settings, index: Index, reporter: Reporter, clock: Clock) -> None:
        self._settings = settings
        self._index = index
        self._reporter = reporter
        self._clock = clock
        self._logged: dict[str, None] = {}
        self._unechoed: dict[str, None] = {}
        """Our own verdicts that the watch has yet to show. In a burst, it can be thousands behind."""
        self._issued: dict[str, None] = {}
        self._newest = (0, 0.0)
        """The highest revision and the latest creation time that the watch has shown."""
        self._known_before_list: tuple[int, float] | None = None
        self._has_listed = False
        self._next_flood_line = 0.0
        self._unjudged: list[Settled] = []
        """Settled requests that wait for a source to load."""
        self._returns: dict[tuple[str, float], bool] = {}
        """Each return of a deleted Node that was reported, and whether that raised the alert."""
        self.backlog = Backlog()

    def still_pending(self, pending: Pending, decision: Decision) -> float | None:
        """Report a decision that is not written, if its reason is new. Return when to report on it again."""
        before, now = pending.logged, self._clock.now()
        if any(not isinstance(need, Silence) for need in decision.needs):
            if before is None and now < pending.seen + _GRACE:
                return pending.seen + _GRACE
            decision = before or decision
        if before is None or (before.verdict, before.reason) != (decision.verdict, decision.reason):
            self._reporter.decided(pending.request, decision)
        pending.logged = decision
        if decision.verdict is not Verdict.WAIT or pending.event_reason == (decision.reason, decision.hold):
            return None
        if now < pending.seen + EVENT_AFTER:
            return pending.seen + EVENT_AFTER
        if not self._reporter.post_event(pending.request, decision):
            return now + _EVENT_RETRY
        pending.event_reason = decision.reason, decision.hold
        return None

    def written(self, pending: Pending, request: Request, decision: Decision) -> None:
        if pending.settled is None:
            _remember(self._unechoed, request, _MOST_UNECHOED)
        _remember(self._logged, request)
        self._reporter.written(request, decision, self._clock.now() - pending.seen)

    def hold_changed(self, request: Request, decision: Decision) -> None:
        self._reporter.hold_changed(request, decision)

    def not_written(self, request: Request, decision: Decision, error: str) -> None:
        self._reporter.not_written(request, decision, error)

    def ended(self, pending: Pending) -> None:
        """Report a request that left the queue without a write that we know to have worked."""
        settled, sent = pending.settled, pending.unanswered
        if settled and sent and sent.reason == settled.request.settled_reason:
            self.written(pending, settled.decoded(), sent)
        elif settled:
            self._settled_by_another(settled, just_now=self._known_before_list is None)
        elif sent and not pending.was_deleted:
            self._reporter.unconfirmed(pending.request, sent)

    def report_returns(self) -> None:
        """Report each deleted Node that its old certificate has made again, and once more if its host goes later."""
        now, reported, self._returns = self._clock.now(), self._returns, {}
        for node, since in self._index.returned_nodes().items():
            if now < since + _JOIN_LAG:
                continue
            alerted = reported.get((node, since))
            has_lost_its_host = alerted or (
                self._index.went_with_its_host(node)
                and not Hosts(Inquiry(self._index, self._settings, now)).of_node(node)
            )
            if has_lost_its_host != alerted:
                self._reporter.came_back(node, self._settings.workload_cluster, has_lost_its_host=has_lost_its_host)
            self._returns[node, since] = has_lost_its_host

    def too_many_pending(self, limit: int) -> None:
        if self._clock.now() >= self._next_flood_line:
            self._next_flood_line = self._clock.now() + _FLOOD_LINE_SECONDS
            self._reporter.too_many_pending(limit)

    def saw(self, request: Request) -> None:
        self._newest = max(self._newest[0], request.revision), max(self._newest[1], request.created)

    def start_list(self) -> None:
        # If a list fails halfway, keep the earlier mark, or the requests that it missed would never be logged.
        self._known_before_list = self._known_before_list or self._newest

    def finish_list(self) -> None:
        self._known_before_list, self._has_listed = None, True

    def saw_settled(self, settled: Settled) -> None:
        """Report a settled request that was not in the queue, unless we have seen its verdict before."""
        request = settled.request
        if not request.concerns_a_node:
            return
        if request.uid in self._unechoed:
            del self._unechoed[request.uid]
            return
        if not self._has_listed:
            self.backlog.add(request)
        if not self._is_new_to_us(request):
            return
        # The watch shows a request again when it is signed. Only then may another signer's subject be known.
        if self._known_before_list or request.poses_as or not (request.signed or request.signer_failed):
            self._unjudged.append(settled)
        self.catch_up()

    def saw_in_backlog(self, settled: Settled) -> None:
        self._settled_by_another(settled, counts=False)
        if settled.request.signed:
            self._log_certificate(settled)

    def saw_signed(self, settled: Settled) -> None:
        if self._is_new_to_us(settled.request):
            self._log_certificate(settled)

    def _log_certificate(self, settled: Settled) -> None:
        """Record a kubelet's certificate, whoever approved it."""
        request = settled.request
        if request.concerns_a_node and request.uid not in self._issued and (issued := read_issued(settled.obj)):
            _remember(self._issued, request)
            self._reporter.issued(request, classify(request, self._settings), issued)

    def _is_new_to_us(self, request: Request) -> bool:
        if not self._has_listed:
            return False  # The backlog has it.
        # The creation time tells when etcd was restored, and revisions went backwards.
        known = self._known_before_list
        return known is None or request.revision > known[0] or request.created > known[1]

    def catch_up(self, *, at_once: bool = False) -> None:
        """Log the settled requests that were seen, once the sources can say what our verdict would have been."""
        if self._unjudged and (at_once or not self._index.is_loading()):
            waited, self._unjudged = self._unjudged, []
            for settled in waited:
                self._settled_by_another(settled)

    def _settled_by_another(self, settled: Settled, *, counts: bool = True, just_now: bool = False) -> None:
        request, by_a_peer = settled.request, _is_ours(settled) and not self._reporter.is_dry_run
        is_peers_denial = by_a_peer and request.state is not State.APPROVED
        if not request.concerns_a_node or is_peers_denial or request.uid in self._logged:
            return
        _remember(self._logged, request)
        request, cluster = settled.decoded(), Trial(self._index, self._settings, self._clock.now())
        ours = review(request, cluster, is_ours=by_a_peer, just_now=just_now)
        # The other replica judged it on fresher data than we have now, so only what is plainly wrong counts.
        if by_a_peer and ours.standing is not Standing.WRONG:
            grounds = Finding(Reason(request.settled_reason), "Another csr-approver process approved it")
            ours = Review(Standing.RIGHT, replace(ours.decision.led_by(grounds), verdict=Verdict.APPROVE))
        self._reporter.settled(request, settled.program, ours, counts=counts)


def _remember(seen: dict[str, None], request: Request, most: int = _REMEMBERED) -> None:
    seen[request.uid] = None
    if len(seen) > most:
        del seen[next(iter(seen))]
