"""Survey a dump. Nothing here opens a connection."""

from functools import partial
from typing import NoReturn

from approver.clock import SYSTEM_CLOCK
from approver.commands.reading.dump import HOW_TO_DUMP, Dump
from approver.commands.reading.survey import Survey
from approver.engine import catalog
from approver.engine.index import Index
from approver.engine.wiring.replay import Recording, replay
from approver.errors import InputError
from approver.kube.fields import Json, moment, qualified_name
from approver.kube.resources import CSRS, NODE_LEASES, NODES
from approver.model.evidence import Failure, Inconclusive, NodeRead, NodeStatus, Question, Result
from approver.model.inventory import Family, KubeletCA, Role
from approver.model.sources import Listed, Source
from approver.model.text import show
from approver.settings.schema import Settings
from approver.sources.interface import Items
from approver.sources.machines import entry as machines
from approver.sources.registry import exports


def survey_dump(dump: Dump, settings: Settings, now: float | None) -> Survey:
    snapshot, inventories, exported = dump.snapshot, catalog.inventories(settings), _exported(dump, settings)
    index = Index([*(inventory.source for inventory in inventories), *exported], settings.policy.domains)
    now = now or (snapshot.taken_at if snapshot else dump.newest) or SYSTEM_CLOCK.now()
    survey = Survey(settings, index, now, partial(_answer, dump, index), list(dump.warnings))
    items = {source.name: found for source, found in exported.items()}
    for name, found in items.items():
        survey.apply(Listed(name, found))
    if snapshot:
        items |= {name: snapshot.records(name) for name in snapshot.clouds}
    if settings.kubelet_ca.file or (snapshot and snapshot.has_kubelet_ca):
        # No handshake is made, so all that matters is that there is a CA.
        items[Family.KUBELET_CA] = {"": KubeletCA("")}
    recording = Recording(dump.objects, items, *((snapshot.unavailable, snapshot.gaps) if snapshot else ({}, {})))
    for inventory in inventories:
        survey.apply(replay(inventory, recording, partial(_blame, dump)))
    for obj in dump.objects(CSRS):
        try:
            survey.add_request(obj)
        except ValueError as error:
            _blame(dump, obj, error)
    survey.warnings += _gaps(dump, survey)
    return survey


def require_requests(dump: Dump) -> None:
    if dump.has_csr_list:
        return
    # A must-gather leaves the folder out when a cluster has no request.
    if not (dump.is_bundle and dump.objects(NODES)):
        skipped = "".join(f" {warning}" for warning in dump.warnings[:3])
        raise InputError(f"{dump.names}: there is no list of CertificateSigningRequests in it.{skipped} {HOW_TO_DUMP}")
    dump.warnings.append("The input has no CertificateSigningRequests. A healthy cluster often has none.")


def add_every_machine(survey: Survey, dump: Dump) -> None:
    for feed in machines.UNSCOPED:
        survey.every_machine += machines.records(feed, dump.objects(feed.resource))


def _blame(dump: Dump, obj: Json, error: Exception) -> NoReturn:
    raise InputError(f"{dump.origin(obj)}: in the {obj['kind']} {show(qualified_name(obj))}, {error}.") from error


def _exported(dump: Dump, settings: Settings) -> dict[Source, Items]:
    replayed = (exports()[key].replay(getattr(settings, key), found) for key, found in dump.exports.items())
    return {catalog.ignoring(source, settings): items for covered in replayed for source, items in covered.items()}


def _answer(dump: Dump, index: Index, questions: set[Question]) -> dict[Question, Result]:
    leases = {obj["metadata"]["name"]: obj for obj in dump.objects(NODE_LEASES)}
    unavailable = dump.snapshot.unavailable if dump.snapshot else {}

    def read(question: NodeRead) -> Result:
        if question.with_lease and NODE_LEASES.plural in unavailable:
            return Failure(unavailable[NODE_LEASES.plural])
        try:
            return NodeStatus(index.node(question.node), moment(leases.get(question.node), "spec", "renewTime"))
        except ValueError as error:
            _blame(dump, leases[question.node], error)

    def recall(question: Question) -> Result:
        recorded = dump.snapshot.result(question) if dump.snapshot else None
        return recorded or Inconclusive("it was not tried, as -f opens no connection and no result is recorded")

    return {q: read(q) if isinstance(q, NodeRead) else recall(q) for q in questions}


def _gaps(dump: Dump, survey: Survey) -> list[str]:
    gaps = []
    if not survey.index.nodes():
        gaps.append("The input has no Nodes, so every node counts as absent. Add: kubectl get nodes -o yaml")
    if survey.settings.machines and not survey.index.records_in_role(Role.MACHINE):
        out_of_scope = any(dump.objects(feed.resource) for feed in machines.UNSCOPED)
        gaps.append(machines.missing_from_dump(survey.settings.machines, out_of_scope=out_of_scope))
    if dump.snapshot is None:
        needed = (feed for feed in catalog.feeds(survey.settings) if feed.how_to_dump)
        gaps += [
            f"The input has none of {feed.source.scope}. Add: {feed.how_to_dump}"
            for feed in needed
            if not dump.objects(feed.resource)
        ]
    return gaps
