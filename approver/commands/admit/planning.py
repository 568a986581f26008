"""What `admit` would write for each node."""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

from approver.commands.reading.survey import Survey
from approver.errors import ApproverError, InputError
from approver.model import keys
from approver.model.decision import DENY_REASONS, Reason, Verdict
from approver.model.entries import ADMITTED, HostEntry
from approver.model.inventory import Record
from approver.model.names import is_ip, matches, normalise, parse_network, usable, without_prefix_length
from approver.model.request import SERVING_SIGNER, Kind, State
from approver.model.sources import Changed, Listed
from approver.model.text import show
from approver.model.times import FIRST_SECOND
from approver.policy.hosts.assembly import Hosts
from approver.policy.hosts.owners import Owners
from approver.policy.rules.screening import classify
from approver.sections.groups import group_of
from approver.sources import admitted
from approver.sources.admitted import StoredEntry
from approver.telling.advice.decision import decide
from approver.telling.advice.entries import JOIN_SECONDS, NoEntryError, Plan, existing_entry, plan_entry
from approver.telling.forecast import first_request, is_given_up, next_request, request_for
from approver.telling.trial import would_approve


@dataclass(frozen=True)
class Proposal:
    """One node's entry, or why it gets none."""

    node: str
    asks: tuple[str, ...]
    origin: str
    """Where the addresses come from."""
    join_until: float | None = None
    plan: Plan | None = None
    refusal: str = ""
    same_as: str = ""
    obstacle: str = ""
    """Why it cannot join yet, although the entry allows that."""
    is_blocked_by_node: bool = False
    """It looks like a reinstall, and its old Node is still there."""


def nodes_without_host(survey: Survey) -> list[str]:
    """Return the Nodes that `admit --all` takes. One that a node group serves needs no entry."""
    hosts, ignored = Hosts(survey.inquiry()), survey.settings.policy.ignore_nodes
    nodes = [node for node in survey.index.nodes() if not (hosts.of_node(node.name) or matches(node.name, ignored))]
    nodes = [node for node in nodes if not survey.inquiry().revocation(node.name)]
    grouped = survey.next_requests([node for node in nodes if group_of(node.name, survey.settings.node_groups)])
    served = {request.node for request, decision in grouped if decision.reason is Reason.GROUP_VERIFIED}
    return sorted({node.name for node in nodes} - served)


def left_waiting(survey: Survey, handled: Collection[str]) -> dict[str, Reason]:
    """Return the other nodes that have a waiting request, each with the reason."""
    return {
        request.node: decision.reason
        for request, decision in reversed(survey.judge(survey.in_state(State.PENDING)))
        if request.node and request.node not in handled and decision.verdict is Verdict.WAIT
    }


def one_address(value: str) -> str:
    """Read an interface's address, such as 192.0.2.17/24, as that IP. Raises InputError for a whole network."""
    address = normalise(without_prefix_length(value))
    if "/" in value and is_ip(address):
        network = parse_network(value)
        if network.num_addresses > 2 and str(network.network_address) == address:
            raise InputError(f"--address {value} is a network. Give each IP, or put the network in a node group.")
    return address


def old_node_warning(name: str) -> str:
    return (
        f"Node {name} exists, and keeps a reinstalled host from joining. If it is left over: kubectl delete node {name}"
    )


def wish_of(survey: Survey, name: str, addresses: Sequence[str], join_for: float | None) -> Proposal:
    node = survey.index.node(name)
    pending = [r for r in survey.in_state(State.PENDING) if r.node == name and classify(r, survey.settings)]
    asks_to_join = any(classify(request, survey.settings) is Kind.BOOTSTRAP for request in pending)
    # Only the node's own requests count: anyone can file one under its name.
    serving = [r for r in pending if r.signer == SERVING_SIGNER and r.username == f"system:node:{name}" and r.content]
    serving = [request for request in serving if not is_given_up(survey.inquiry(), request)]
    if addresses:
        asks, origin = tuple(map(one_address, addresses)), "from --address"
    elif serving:
        newest = max(serving, key=lambda request: (request.created, request.revision))
        asks, origin = newest.content.sans if newest.content else (), f"from its request {show(newest.name)}"
    elif node and (content := next_request(node, survey.now).content):
        asks, origin = content.sans, "from its Node"
    else:
        asks, origin = (), "from its request to join" if asks_to_join else "no Node or request was found"
    if join_for is None and node:
        join_until = min(node.created, survey.now - 1)
    elif join_for == 0:
        # A window that ended now would still admit every request that is pending already.
        join_until = FIRST_SECOND
    else:
        join_until = survey.now + (JOIN_SECONDS if join_for is None else join_for)
    is_blocked = node is not None and (asks_to_join or bool(join_for) or not node.ready)
    return Proposal(name, tuple(dict.fromkeys(asks)), origin, join_until, is_blocked_by_node=is_blocked)


def propose(survey: Survey, wishes: Sequence[Proposal]) -> list[Proposal]:
    """Plan each entry with those before it in place. The survey's index is left holding them.

    The nodes give up their old entries' addresses first, so that two can swap. A node that is refused keeps its old
    entry, so the others are then planned again.
    """
    askers = Counter(value for wish in wishes for value in _owned(survey, wish))
    stored, refused = Listed(ADMITTED.name, dict(survey.index.table(ADMITTED.name))), dict[str, Proposal]()
    while True:
        survey.index.apply(stored)
        open_wishes = [wish for wish in wishes if wish.node not in refused]
        rewritten = {wish.node for wish in open_wishes if _give_up_addresses(survey, wish.node)}
        planned = {wish.node: _propose(survey, wish, askers) for wish in open_wishes}
        if not (kept := {name: planned[name] for name in rewritten if planned[name].refusal}):
            planned |= refused
            return [planned[wish.node] for wish in wishes]
        refused |= kept


def _give_up_addresses(survey: Survey, name: str) -> bool:
    if old := existing_entry(survey.inquiry(), ADMITTED, name):
        survey.index.apply(
            Changed(ADMITTED.name, old.key, replace(old, names=usable([name])[0], ips=usable([name])[1]))
        )
    return old is not None


def _propose(survey: Survey, wish: Proposal, askers: Counter[str]) -> Proposal:
    try:
        plan = _plan(survey, wish, askers)
    except NoEntryError as refusal:
        return replace(wish, plan=None, refusal=str(refusal))
    may_join = wish.join_until is not None and wish.join_until > survey.now
    obstacle = _obstacle_to_joining(plan, wish.node) if may_join else ""
    old = existing_entry(survey.inquiry(), ADMITTED, wish.node)
    key = old.key if old else wish.node
    survey.index.apply(Changed(ADMITTED.name, key, plan.entry.as_record(ADMITTED, key)))
    return replace(wish, plan=plan, obstacle=obstacle)


def _obstacle_to_joining(plan: Plan, name: str) -> str:
    decision = plan.outcome.judge(first_request(name, plan.outcome.now))
    if decision.reason is Reason.UNBOUND_CREDENTIAL:
        return f"a shared token will not do. Give it its own: csr-approver token {name}"
    return decision.message if decision.verdict is Verdict.WAIT and not would_approve(decision) else ""


def _owned(survey: Survey, wish: Proposal) -> list[str]:
    return [san for san in Owners(Hosts(survey.inquiry()), wish.node).needing_an_owner(wish.asks) if san != wish.node]


def _plan(survey: Survey, wish: Proposal, askers: Counter[str]) -> Plan:
    decision = decide(
        request_for(wish.node, (wish.node, *wish.asks), survey.now), survey.index, survey.settings, survey.now
    )
    if decision.reason in (*DENY_REASONS, Reason.REVOKED):
        raise NoEntryError(f"{decision.reason}: {decision.message}")
    owned, inquiry = _owned(survey, wish), survey.inquiry()
    own = Hosts(inquiry).candidates(wish.node)
    for value in owned:
        if askers[value] > 1 and not any(host.has_firmly(value) for host in own):
            raise NoEntryError(f"another node asks for {show(value)} too")
    old, trial = existing_entry(inquiry, ADMITTED, wish.node), survey.trial()
    same_as = wish.same_as or (old.refers_to if old else "")
    named = inquiry.read(keys.label(same_as), Record)
    if wish.same_as and not named:
        raise NoEntryError(f"no record is called {show(wish.same_as)}; `csr-approver hosts` lists them")
    wanted = HostEntry(wish.node, tuple(owned), old.provider_id if old else "", wish.join_until, same_as)
    return plan_entry(trial, ADMITTED, wanted, suspects=named)


def check_again(survey: Survey, stored: Sequence[StoredEntry], proposals: Sequence[Proposal]) -> None:
    """Plan once more on the list as it is now, which another `admit` may have changed."""
    survey.index.apply(admitted.listed(stored))
    for before, now in zip(proposals, propose(survey, proposals), strict=True):
        if (now.plan and now.plan.entry) != (before.plan and before.plan.entry):
            raise ApproverError(
                f"The list changed meanwhile, so nothing was written. {now.node}: {now.refusal or 'try again'}."
            )
