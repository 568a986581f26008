"""What we think of a request that is already settled. The log, the alerts and `audit --all` all ask here."""

from collections.abc import Iterable
from dataclasses import replace
from enum import StrEnum
from typing import NamedTuple

from approver.model.decision import APPROVE_REASONS, DENY_REASONS, Decision, Finding, Reason, Verdict
from approver.model.inventory import Family
from approver.model.names import is_ip, is_localhost, matches, within
from approver.model.request import Kind, Request, State
from approver.model.text import listing, printable, show
from approver.model.times import TIMELESS, format_age
from approver.policy.hosts.assembly import Hosts
from approver.policy.hosts.owners import Claim, Owners, Strength
from approver.policy.inquiry import CLAIM_SECONDS, Inquiry
from approver.policy.rules.screening import classify, not_ours
from approver.sections.groups import group_of
from approver.telling.review.history import signing_overdue_at
from approver.telling.trial import Trial

TOO_LATE = (
    "It is already approved. If you do not trust that computer, run `csr-approver revoke` for its node. "
    "A serving certificate works until it expires, whatever is done."
)


class Standing(StrEnum):
    RIGHT = "right"
    OVERTAKEN = "overtaken"
    """It was right, and one of its addresses has gone to another node since."""
    UNPROVED = "unproved"
    WRONG = "wrong"


class Review(NamedTuple):
    standing: Standing
    decision: Decision

    @property
    def is_flagged(self) -> bool:
        """Hosts come and go, so a missing one proves nothing. A SAN that the host does not have does."""
        is_anothers = self.decision.reason in (Reason.ADDRESS_CONFLICT, Reason.UNKNOWN_ADDRESS)
        return self.standing is Standing.WRONG or (self.standing is Standing.UNPROVED and is_anothers)


def review(request: Request, cluster: Trial, *, is_ours: bool, just_now: bool = False) -> Review:
    """Judge a settled request again. `is_ours` if some csr-approver settled it, `just_now` if we saw that happen."""
    if request.poses_as:
        message = f"It gives the identity of node {show(request.poses_as)} through the signer {request.signer}"
        hint = "No kubelet asks there. Run `csr-approver doctor` to see who may approve for that signer."
        finding = Finding(Reason.OTHER_SIGNER, message, hint)
        return Review(Standing.WRONG, Decision(Verdict.DENY, None, finding.reason, message, hint, (finding,)))
    is_for_a_kubelet = request.has_kubelet_signer and request.state is State.APPROVED
    if is_for_a_kubelet and classify(request, cluster.settings) is None and not request.is_cleared:
        message = f"{show(request.username)} got a certificate as {show(request.node or 'a node')}, and is no node"
        finding = Finding(Reason.UNKNOWN_REQUESTER, message, f"{not_ours(request).hint} {TOO_LATE}")
        return Review(Standing.WRONG, Decision(Verdict.DENY, None, finding.reason, message, finding.hint, (finding,)))
    if is_ours and request.settled_reason in (Reason.HANDSHAKE_VERIFIED, Reason.CERTIFICATE_RENEWED):
        cluster = cluster.with_kubelet_of(request)  # That handshake cannot be made again, but the vetoes still apply.
    inquiry, today = cluster.inquiry, _as_it_was(request, cluster).judge(replace(request, state=State.PENDING))
    if today.reason in DENY_REASONS:
        return Review(Standing.WRONG, replace(today, verdict=Verdict.DENY))
    is_approved = request.state is State.APPROVED
    if (
        is_approved
        and not request.is_cleared
        and (wrong := _wrong_identity(inquiry, request, today.kind, is_ours=is_ours, just_now=just_now))
    ):
        return Review(Standing.WRONG, _led_by(today, Verdict.WAIT, wrong))
    if is_approved and today.kind is Kind.SERVING and request.content:
        taken = sans_of_others(inquiry, request.node or "", request.content.sans)
        if taken and (is_ours or (not just_now and _were_leases(inquiry, request.node or "", taken))):
            finding = Finding(Reason.ADDRESS_CONFLICT, describe(taken), TOO_LATE)
            return Review(Standing.OVERTAKEN, _led_by(today, Verdict.APPROVE, finding))
        if taken and today.verdict is not Verdict.IGNORE:
            finding = Finding(Reason.ADDRESS_CONFLICT, f"It is for {describe(taken)}", TOO_LATE)
            return Review(Standing.UNPROVED, _led_by(today, Verdict.WAIT, finding))
    return _without_own_traces(inquiry, request, today)


def review_in_hindsight(request: Request, cluster: Trial) -> Review:
    """Review a request that we did not see being settled. Only its reason shows whether we approved it."""
    return review(request, cluster, is_ours=request.settled_reason in APPROVE_REASONS)


def signing_fault(request: Request, now: float) -> tuple[str, str] | None:
    """Say what went wrong after a request's approval, and what to do about it."""
    name, signer = show(request.name), "Check that kube-controller-manager runs, and its --cluster-signing-* flags."
    if request.signer_failed:
        return f"The signer refused {name} ({printable(request.settled_message)})", signer
    if (overdue := signing_overdue_at(request)) is not None and overdue < now:
        return f"{name} was approved {format_age(now - request.settled_at)} ago, and never signed", signer
    if request.sans_not_issued:
        lacking = listing(map(show, request.sans_not_issued))
        return f"The certificate for {name} differs from the request: it lacks {lacking}", "Find out what signed it."
    return None


def _as_it_was(request: Request, cluster: Trial) -> Trial:
    """Undo what the node has done since: it made its Node after a join, and it may list other IPs by now."""
    node, content = cluster.inquiry.node(request.node or ""), request.content
    if node and content and content.sans:
        return cluster.with_node(node.name, content.sans)
    is_join = classify(request, cluster.settings) is Kind.BOOTSTRAP
    is_own_doing = node and is_join and node.created >= request.approved_at(cluster.inquiry.server_now)
    return cluster.without_node(request.node or "") if is_own_doing else cluster


def _without_own_traces(inquiry: Inquiry, request: Request, today: Decision) -> Review:
    """Drop the HostTaken that an approved join causes itself: once the node has joined, its host looks taken."""
    node = inquiry.node(request.node or "")
    has_joined = today.kind is Kind.BOOTSTRAP and node and node.created >= request.approved_at(inquiry.server_now)
    left = [finding for finding in today.findings if not (has_joined and finding.reason is Reason.HOST_TAKEN)]
    if today.admission or (today.findings and not left):
        joined = Finding(Reason.HOST_VERIFIED, f"{request.node} joined after it")
        return Review(Standing.RIGHT, _led_by(today, Verdict.APPROVE, today.admission or joined))
    if today.verdict is Verdict.APPROVE:
        return Review(Standing.RIGHT, today)
    return Review(Standing.UNPROVED, _led_by(today, today.verdict, left[0]) if left else today)


def _wrong_identity(
    inquiry: Inquiry, request: Request, kind: Kind | None, *, is_ours: bool, just_now: bool
) -> Finding | None:
    name, at = request.node or "", inquiry.server_now if just_now else request.approved_at(inquiry.server_now)
    if matches(name, inquiry.policy.ignore_nodes) or not inquiry.facts.health(Family.NODES).up:
        return None
    if kind is Kind.BOOTSTRAP:
        return _second_name(inquiry, name, at)
    # We approve a renewal only while its Node exists. If that is gone now, it was deleted afterwards.
    if kind is not Kind.RENEWAL or (is_ours and not just_now):
        return None
    node = inquiry.node(name)
    if node and (node.created <= at or (inquiry.facts.claimed_at(name) or 0) >= at):
        return None
    return Finding(Reason.NODE_NOT_FOUND, f"It renewed the identity of {name}, whose Node was gone", TOO_LATE)


def _second_name(inquiry: Inquiry, name: str, approved_at: float) -> Finding | None:
    hosts = Hosts(inquiry)
    for host in hosts.candidates(name):
        for other in sorted(hosts.node_names_using_host(host).union(hosts.links(host, name)) - {name}):
            node, claimed = inquiry.node(other), inquiry.facts.claimed_at(other)
            held_until = TIMELESS if node else (claimed or 0) + CLAIM_SECONDS
            if min(claimed or TIMELESS, node.created if node else TIMELESS) <= approved_at < held_until:
                return Finding(Reason.HOST_TAKEN, f"{host.label} was {other} already, and is now {name} too", TOO_LATE)
    return None


def sans_of_others(inquiry: Inquiry, name: str, sans: Iterable[str]) -> dict[str, str]:
    """Map each SAN of a node's certificate that is someone else's today to that owner."""
    owners, values = (
        Owners(Hosts(inquiry), name),
        [san for san in sans if (san != name or is_ip(san)) and not is_localhost(san)],
    )
    floating = owners.floating(values)
    strengths = {san: Strength.FLOATING if san in floating else owners.strength_of(san) for san in values}
    # What its own host lists firmly is the node's, even if a leftover record lists it too.
    found = ((san, next(owners.of(san, strength), None)) for san, strength in strengths.items())
    return {
        san: owner.label
        for san, owner in found
        if owner and (strengths[san] is Strength.WEAK or owner.claim is Claim.API_SERVER)
    }


def describe(taken: dict[str, str]) -> str:
    return listing((f"{show(san)}, which now belongs to {owner}" for san, owner in taken.items()), limit=3)


def _were_leases(inquiry: Inquiry, name: str, sans: Iterable[str]) -> bool:
    """Say whether these lie in the node's group, and the node has given them up, as when DHCP moves it."""
    group, node, owners = group_of(name, inquiry.settings.node_groups), inquiry.node(name), Owners(Hosts(inquiry), name)
    kept = node.ips if node and not owners.is_silent(node) else ()
    return all(group and within(ip, group.networks) and ip not in kept and not owners.api_server(ip) for ip in sans)


def _led_by(decision: Decision, verdict: Verdict, finding: Finding) -> Decision:
    others = (other for other in decision.findings if other.reason is not finding.reason)
    findings = () if finding.reason in APPROVE_REASONS else (finding, *others)
    return replace(decision.led_by(finding), verdict=verdict, findings=findings)
