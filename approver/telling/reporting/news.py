"""The core's listener. It decides what gets a log line or an Event, and passes that to the reporter.

Every replica logs every approval that it sees and did not write itself. It cannot know whether the writer lived to
log it, and a line twice is better than none.
"""

from dataclasses import replace

from approver.clock import Clock
from approver.deciding import listener as heard
from approver.deciding.listener import Ended, Happening, Settled, View
from approver.kube.client import PROGRAM
from approver.kube.issued import read_issued
from approver.model.decision import APPROVE_REASONS, DENY_REASONS, WAIT_REASONS, Decision, Finding, Reason, Verdict
from approver.model.request import Request, State
from approver.policy.hosts.assembly import Hosts
from approver.policy.inquiry import Inquiry
from approver.policy.rules.screening import classify
from approver.settings.schema import Settings
from approver.telling.reporting.backlog import Backlog
from approver.telling.reporting.reporter import Reporter
from approver.telling.reporting.waits import Waits
from approver.telling.review.history import History
from approver.telling.review.settled import Review, Standing, review
from approver.telling.trial import Trial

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
    def __init__(self, settings: Settings, core: View, reporter: Reporter, clock: Clock) -> None:
        self._settings = settings
        self._facts = core.facts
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
        self._history_in_the_list: History | None = None
        self.history = History(settings)
        self.backlog = Backlog()
        self.waits = Waits(core, reporter, clock)

    def hear(self, happening: Happening) -> None:
        match happening:
            case heard.Judged(request, decision, seen):
                self.waits.judged(request, decision, seen)
            case heard.Written(request, decision, seen, was_shown):
                self._written(request, decision, seen, was_shown=was_shown)
            case heard.HeadStartWritten(request, decision):
                self._reporter.head_start_written(request, decision)
            case heard.NotWritten(request, decision, error):
                self._reporter.not_written(request, decision, error)
            case heard.Ended():
                self._ended(happening)
            case heard.TooManyPending(limit):
                self._too_many_pending(limit)
            case heard.SourceUpdated(update, before, after):
                self._reporter.source_updated(update, before, after)
                self._catch_up()
            case _:
                self._hear_the_watch(happening)

    def _hear_the_watch(self, happening: Happening) -> None:
        match happening:
            case heard.SawPending(request):
                self._saw(request)
            case heard.SawSettled(settled, was_pending):
                self._saw(settled.request)
                (self._history_in_the_list or self.history).note(settled.request)
                if not was_pending:
                    self._saw_settled(settled)
                if settled.request.signed and self._is_new_to_us(settled.request):
                    self._log_certificate(settled)
            case heard.SawDeleted(request):
                self._saw(request)
                self.history.note_deleted(request)
            case heard.ListStarted():
                # If a list fails halfway, keep the earlier mark, or the requests that it missed would never be logged.
                self._known_before_list = self._known_before_list or self._newest
                self._history_in_the_list = History(self._settings)
            case heard.ListEnded():
                self._known_before_list, self._has_listed = None, True
                self.history, self._history_in_the_list = self._history_in_the_list or self.history, None

    def stop(self) -> None:
        self.waits.forget_all()
        self._catch_up(at_once=True)

    def _written(self, request: Request, decision: Decision, seen: float, *, was_shown: bool) -> None:
        self.waits.forget(request.uid)
        if not was_shown:
            _remember(self._unechoed, request, _MOST_UNECHOED)
        _remember(self._logged, request)
        self._reporter.written(request, decision, self._clock.now() - seen)

    def _ended(self, ended: Ended) -> None:
        self.waits.forget(ended.request.uid)
        settled, sent = ended.settled, ended.unanswered
        if settled and sent and sent.reason == settled.request.settled_reason:
            self._written(settled.decoded(), sent, ended.seen, was_shown=True)
        elif settled:
            self._settled_by_another(settled, just_now=self._known_before_list is None)
        elif sent and not ended.was_deleted:
            self._reporter.unconfirmed(ended.request, sent)

    def report_returns(self) -> None:
        """Report each deleted Node that its old certificate has made again, and once more if its host goes later."""
        now, reported, self._returns = self._clock.now(), self._returns, {}
        for node, since in self._facts.returned_nodes().items():
            if now < since + _JOIN_LAG:
                continue
            alerted = reported.get((node, since))
            has_lost_its_host = alerted or (
                self._facts.went_with_its_host(node)
                and not Hosts(Inquiry(self._facts, self._settings, now)).of_node(node)
            )
            if has_lost_its_host != alerted:
                self._reporter.came_back(node, self._settings.workload_cluster, has_lost_its_host=has_lost_its_host)
            self._returns[node, since] = has_lost_its_host

    def _too_many_pending(self, limit: int) -> None:
        if self._clock.now() >= self._next_flood_line:
            self._next_flood_line = self._clock.now() + _FLOOD_LINE_SECONDS
            self._reporter.too_many_pending(limit)

    def _saw(self, request: Request) -> None:
        self._newest = max(self._newest[0], request.revision), max(self._newest[1], request.created)

    def _saw_settled(self, settled: Settled) -> None:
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
        # The watch shows a request a second time when it is signed, which is no news. The exception is a request for
        # another signer, as only its certificate may show that it was for a node.
        if self._known_before_list or request.poses_as or not (request.signed or request.signer_failed):
            self._unjudged.append(settled)
        self._catch_up()

    def saw_in_backlog(self, settled: Settled) -> None:
        self._settled_by_another(settled, counts=False)
        if settled.request.signed:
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

    def _catch_up(self, *, at_once: bool = False) -> None:
        """Log the settled requests that were seen, once the sources can say what our verdict would have been."""
        if self._unjudged and (at_once or not self._facts.is_loading()):
            waited, self._unjudged = self._unjudged, []
            for settled in waited:
                self._settled_by_another(settled)

    def _settled_by_another(self, settled: Settled, *, counts: bool = True, just_now: bool = False) -> None:
        request, by_a_peer = settled.request, _is_ours(settled) and not self._reporter.is_dry_run
        is_peers_denial = by_a_peer and request.state is not State.APPROVED
        if not request.concerns_a_node or is_peers_denial or request.uid in self._logged:
            return
        _remember(self._logged, request)
        request, cluster = settled.decoded(), Trial(self._facts, self._settings, self._clock.now())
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
