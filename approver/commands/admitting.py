"""What `admit` would write for each node, and writing it without losing anyone else's edit."""

import asyncio
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from approver.commands.report import as_yaml
from approver.commands.survey import Survey
from approver.errors import ApiError, ApproverError
from approver.kube.backoff import pause
from approver.kube.client import Client
from approver.kube.fields import Json, text
from approver.kube.resources import Resource
from approver.model import keys
from approver.model.decision import DENY_REASONS
from approver.model.entries import ADMITTED, HostEntry
from approver.model.inventory import Record
from approver.model.names import matches, normalise, without_prefix_length
from approver.model.request import SERVING_SIGNER, Kind, State
from approver.model.sources import Changed
from approver.model.text import show
from approver.policy import decide
from approver.policy.entries import JOIN_SECONDS, NoEntryError, Plan, existing_entry, plan_entry
from approver.policy.forecast import next_request, request_for
from approver.policy.hosts import Hosts
from approver.policy.screening import classify
from approver.policy.serving import owned_sans
from approver.policy.trial import Trial
from approver.sources import admitted
from approver.sources.admitted import StoredEntry

_ATTEMPTS = 10


@dataclass(frozen=True)
class Proposal:
    """One node's entry, or why it gets none."""

    node: str
    asks: tuple[str, ...]
    origin: str
    """Whose word the addresses are."""
    join_until: float | None = None
    plan: Plan | None = None
    refusal: str = ""
    same_as: str = ""


def nodes_without_host(survey: Survey) -> list[str]:
    hosts, ignored = Hosts(survey.inquiry()), survey.settings.policy.ignore_nodes
    return sorted(n.name for n in survey.index.nodes() if not (hosts.of_node(n.name) or matches(n.name, ignored)))


def wish_of(survey: Survey, name: str, addresses: Sequence[str], join_for: float | None) -> Proposal:
    node = survey.index.node(name)
    pending = [r for r in survey.in_state(State.PENDING) if r.node == name and classify(r, survey.settings)]
    # Only the node's own requests count: anyone can file one under its name.
    serving = [r for r in pending if r.signer == SERVING_SIGNER and r.username == f"system:node:{name}" and r.content]
    if addresses:
        asks, origin = tuple(normalise(without_prefix_length(value)) for value in addresses), "--address"
    elif serving:
        newest = max(serving, key=lambda request: (request.created, request.revision))
        asks, origin = newest.content.sans if newest.content else (), f"its request {show(newest.name)}"
    elif node and (content := next_request(node, survey.now).content):
        asks, origin = content.sans, "its Node"
    else:
        is_asking = any(classify(request, survey.settings) is Kind.BOOTSTRAP for request in pending)
        asks, origin = (), "its request to join" if is_asking else "nobody: it has no Node and no request"
    if join_for is None and node:
        return Proposal(name, tuple(dict.fromkeys(asks)), origin, node.created)
    return Proposal(
        name, tuple(dict.fromkeys(asks)), origin, survey.now + (JOIN_SECONDS if join_for is None else join_for)
    )


def propose(survey: Survey, wishes: Sequence[Proposal]) -> list[Proposal]:
    """Plan each entry with those before it in place. The survey's index is left holding them."""
    askers = Counter(value for wish in wishes for value in _owned(survey, wish))
    proposals = []
    for wish in wishes:
        try:
            plan = _plan(survey, wish, askers)
        except NoEntryError as refusal:
            proposals.append(replace(wish, plan=None, refusal=str(refusal)))
        else:
            old = existing_entry(survey.inquiry(), ADMITTED, wish.node)
            key = old.key if old else wish.node
            survey.index.apply(Changed(ADMITTED.name, key, plan.entry.as_record(ADMITTED, key)))
            proposals.append(replace(wish, plan=plan))
    return proposals


def _owned(survey: Survey, wish: Proposal) -> list[str]:
    content = request_for(wish.node, wish.asks, survey.now).content
    return [san for san in owned_sans(survey.inquiry(), content, wish.node) if san != wish.node] if content else []


def _plan(survey: Survey, wish: Proposal, askers: Counter[str]) -> Plan:
    decision = decide(
        request_for(wish.node, (wish.node, *wish.asks), survey.now), survey.index, survey.settings, survey.now
    )
    if decision.reason in DENY_REASONS:
        raise NoEntryError(f"{decision.reason}: {decision.message}")
    owned, inquiry = _owned(survey, wish), survey.inquiry()
    own = Hosts(inquiry).candidates(wish.node)
    for value in owned:
        if askers[value] > 1 and not any(host.has_firmly(value) for host in own):
            raise NoEntryError(f"another node asks for {show(value)} too")
    old, trial = existing_entry(inquiry, ADMITTED, wish.node), Trial(survey.index, survey.settings, survey.now)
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


async def edit_hosts(client: Client, where: Resource, edit: Callable[[list[StoredEntry]], list[StoredEntry]]) -> None:
    """Apply an edit to the newest list, and again if someone else wrote first. Raises SourceError or InputError."""
    for attempt in range(_ATTEMPTS):
        current: Json = await client.find(where.path(where.name)) or {
            "metadata": {"name": where.name, "namespace": where.namespace}
        }
        listed = list(map(admitted.as_written, edit(admitted.read_entries(current))))
        body = current | {"data": (current.get("data") or {}) | {admitted.KEY: as_yaml(listed) + "\n"}}
        try:
            await (
                client.send("PUT", where.path(where.name), body)
                if "kind" in current
                else client.post(where.path(), body)
            )
        except ApiError as error:
            if error.status != 409 or attempt == _ATTEMPTS - 1:
                raise
            await asyncio.sleep(pause(attempt, first=0.05, longest=1))
        else:
            return


async def who_am_i(client: Client) -> str:
    try:
        review = await client.post("/apis/authentication.k8s.io/v1/selfsubjectreviews", {"kind": "SelfSubjectReview"})
    except ApiError:  # Before Kubernetes 1.28.
        return "unknown"
    return text(review, "status", "userInfo", "username")
