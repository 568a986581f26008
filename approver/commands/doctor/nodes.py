"""Which nodes need attention, and can a new one get in?"""

from collections.abc import Iterator
from contextlib import suppress

from approver.commands import hosts
from approver.commands.doctor.check import Check, Status
from approver.commands.doctor.cluster import Cluster
from approver.commands.reading.bypasses import Bypasses
from approver.commands.reading.events import newest_by_request
from approver.commands.reading.reader import add_requests
from approver.commands.reading.survey import Survey
from approver.errors import SourceError
from approver.kube import tokens
from approver.kube.events import OUR_EVENTS
from approver.model.inventory import HAND_WRITTEN, HOST_ROLES
from approver.model.request import GROUP_TOKEN_GROUP
from approver.model.text import cluster_flag, listing, show
from approver.sections.groups import NodeGroup, group_of
from approver.telling.review.conditions import Condition, Diagnosis
from approver.telling.review.settled import signing_fault

_MOST_IN_FULL = 5
_FAULTS = (Condition.STUCK, Condition.UNSIGNED, Condition.SILENT, Condition.NOT_REGISTERED)
_NEARLY_FULL = 0.9


def check_nodes(cluster: Cluster) -> Iterator[Check]:
    yield from _check_groups(survey := cluster.survey)
    cluster.session.run(add_requests(survey))
    with suppress(SourceError):  # A request that waits is reported anyway, and its Event only adds the daemon's view.
        survey.events = newest_by_request(cluster.objects(OUR_EVENTS), survey.requests)
    if unsigned := [
        show(r.name)
        for r in survey.requests.values()
        if not r.node and signing_fault(r, survey.now) and r.has_kubelet_signer
    ]:
        yield Check(Status.FAIL, f"Approved but never signed: {listing(unsigned)}", "csr-approver explain NAME")
    diagnoses = survey.diagnoses()
    for condition in (condition for condition in Condition if condition not in (Condition.REVOKED, Condition.FINE)):
        alike = sorted(
            (one for one in diagnoses if one.condition is condition), key=lambda one: _status(one) is Status.WARN
        )
        yield from (
            Check(_status(d), f"{show(d.node)} {d.summary}. {d.cause}", d.next_step) for d in alike[:_MOST_IN_FULL]
        )
        if more := [show(diagnosis.node) for diagnosis in alike[_MOST_IN_FULL:]]:
            yield Check(Status.WARN, f"Likewise {listing(more, limit=20)}", "csr-approver explain node/NAME")
    yield Check(Status.OK, f"Nodes that wait for nothing: {sum(d.condition is Condition.FINE for d in diagnoses)}")


def _status(diagnosis: Diagnosis) -> Status:
    if diagnosis.is_flagged or diagnosis.condition in _FAULTS:
        return Status.FAIL
    return Status.UNCHECKED if diagnosis.is_unchecked else Status.WARN


def _size(survey: Survey, group: NodeGroup) -> int:
    return survey.index.size_of(group, survey.settings.node_groups)


def _is_full(survey: Survey, group: NodeGroup) -> bool:
    return group.join != "never" and _size(survey, group) >= (group.max_nodes or 0)


def _check_groups(survey: Survey) -> Iterator[Check]:
    for group in survey.settings.node_groups:
        lacks_room = group.may_grow and _size(survey, group) >= _NEARLY_FULL * (group.max_nodes or 0)
        room = f", of the {group.max_nodes} at which it is full, so raise its maxNodes" * lacks_room
        message = f"The node group {group.name} has {_size(survey, group)} Nodes{room}"
        yield Check(Status.WARN if lacks_room else Status.OK, message)


def check_group_tokens(cluster: Cluster) -> Iterator[Check]:
    survey = cluster.survey
    if not (groups := [group for group in survey.settings.node_groups if _needs_a_token(survey, group)]):
        return
    with_a_token = cluster.session.run(tokens.groups_that_can_sign_in(cluster.caller, survey.now))
    for group in groups:
        if GROUP_TOKEN_GROUP + group.name in with_a_token:
            yield Check(Status.OK, f"The node group {group.name} has a token")
        else:
            message = (
                f"The node group {group.name} has `join: token` and no token, so its new nodes cannot join. One ends "
                "when it expires, or when the install is deleted and made again. Make one, and give it to new nodes:"
            )
            where = cluster_flag(survey.settings.workload_cluster)
            yield Check(Status.FAIL, message, f"csr-approver token {where}--group {group.name} --ttl 0 -o join")


def _needs_a_token(survey: Survey, group: NodeGroup) -> bool:
    """A control-plane node joins rarely and by hand, so nobody should keep a token lying around for that."""
    members = (node for node in survey.index.nodes() if group_of(node.name, survey.settings.node_groups) is group)
    is_control_plane = {node.is_control_plane for node in members} == {True}
    return group.join == "token" and not _is_full(survey, group) and not is_control_plane


def check_way_in(survey: Survey, ways: Bypasses) -> Iterator[Check]:
    """Call this if a denying guard makes us the only approver of joins."""
    settings, index = survey.settings, survey.index
    if settings.node_client_cert.disabled:
        if not ways.allows_others:
            message = "No new node can join: the guard allows only csr-approver, and nodeClientCert.disabled is set"
            yield Check(
                Status.FAIL, message, "Unset nodeClientCert.disabled, or name an approver in guard.allowedUsers."
            )
        return
    inventories = [source for source in survey.inquiry().in_role(*HOST_ROLES) if source.family not in HAND_WRITTEN]
    has_inventory = any(source.polled or index.table(source.name) for source in inventories)
    groups = () if settings.policy.require_machine else settings.node_groups
    if has_inventory or hosts.awaited(survey) or any(g.join != "never" and not _is_full(survey, g) for g in groups):
        return
    why = [f"{g.label} {'has `join: never`' if g.join == 'never' else 'is full'}" for g in groups]
    message = (
        f"No new node can join, unless `csr-approver token NODE` is run for each: the guard lets only csr-approver "
        f"approve, no source expects a host, and {listing(why) if why else 'no node group admits one'}"
    )
    yield Check(
        Status.WARN, message, "Give a group `join: token` and room in maxNodes, as `csr-approver init --guard` does."
    )
