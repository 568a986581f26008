"""Survey a dump. Nothing here opens a connection."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial

from approver.audit.dump import HOW_TO_DUMP, Dump
from approver.audit.survey import Survey
from approver.engine import catalog
from approver.engine.index import Index
from approver.errors import InputError
from approver.kube.fields import Json, moment, qualified_name
from approver.kube.resources import CSRS, NODE_LEASES, Resource
from approver.model.evidence import Failure, NodeRead, NodeStatus, Question, Result
from approver.model.inventory import MACHINE_APIS, Item, KubeletCA
from approver.model.sources import Failed, Listed, Update
from approver.model.text import show
from approver.settings import Settings
from approver.sources import kubelet, machines, static
from approver.sources.aws import instances


def survey_dump(dump: Dump, settings: Settings, now: float | None) -> Survey:
    snapshot = dump.snapshot
    sources = catalog.sources(settings)
    if dump.instances is not None and not settings.aws:
        sources.append(instances.UNSCOPED_DUMP)
    index = Index(sources, settings.policy.domains)
    now = now or (snapshot.taken_at if snapshot else dump.newest) or time.time()
    survey = Survey(settings, index, now, partial(_answer, dump, index), list(dump.warnings))
    unavailable = snapshot.unavailable if snapshot else {}
    readers = _readers(dump, settings)
    for source in sources:
        update = Failed(source.name, unavailable[source.name]) if source.name in unavailable else readers[source.name]()
        index.apply(update)
        if isinstance(update, Failed):
            survey.warnings.append(f"Cannot read {source.scope}: {update.error}.")
    for obj, origin in dump.objects(CSRS):
        with _blaming(obj, origin):
            survey.add_request(obj)
    survey.warnings += _gaps(dump, survey)
    return survey


def require_requests(dump: Dump) -> None:
    if not dump.has_csr_list:
        raise InputError(f"{dump.names}: there is no list of CertificateSigningRequests in it. {HOW_TO_DUMP}")


def add_every_machine(survey: Survey, dump: Dump) -> None:
    for feed in machines.UNSCOPED:
        survey.every_machine += machines.records(feed, (obj for obj, _ in dump.objects(feed.resource)))


@contextmanager
def _blaming(obj: Json, origin: str) -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        raise InputError(f"{origin}: in the {obj['kind']} {show(qualified_name(obj))}, {error}.") from error


def _convert(dump: Dump, name: str, resource: Resource, convert: Callable[[Json], Item | None]) -> Update:
    items = {}
    for obj, origin in dump.objects(resource):
        with _blaming(obj, origin):
            if (item := convert(obj)) is not None:
                items[qualified_name(obj)] = item
    return Listed(name, items)


def _readers(dump: Dump, settings: Settings) -> dict[str, Callable[[], Update]]:
    readers: dict[str, Callable[[], Update]] = {
        feed.source.name: partial(_convert, dump, feed.source.name, feed.resource, feed.convert)
        for feed in catalog.feeds(settings)
    }
    readers[static.SOURCE.name] = partial(static.read_all, settings)
    if settings.kubelet_ca.file or (dump.snapshot and dump.snapshot.has_kubelet_ca):
        # No handshake is made, so all that matters is that there is a CA.
        readers[kubelet.SOURCE.name] = partial(Listed, kubelet.SOURCE.name, {"": KubeletCA("")})
    for name in (instances.UNSCOPED_DUMP.name, *(source.name for source in catalog.cloud_sources(settings))):
        readers[name] = partial(_cloud, dump, settings, name)
    return readers


def _cloud(dump: Dump, settings: Settings, name: str) -> Update:
    if dump.snapshot and name in dump.snapshot.clouds:
        return Listed(name, dump.snapshot.records(name))
    if dump.instances is not None:
        found = list(dump.instances.values())
        if name == instances.UNSCOPED_DUMP.name:
            return Listed(name, instances.records(instances.UNSCOPED_DUMP, found, {}))
        for entry in (entry for entry in settings.aws if entry.source_name == name):
            regional = [instance for instance in found if instances.in_region(instance, entry)]
            # One call covers one region, so of several regions, one with no instance may just not be dumped.
            if regional or len({other.region for other in settings.aws}) == 1:
                scoped = (instance for instance in regional if instances.in_scope(instance, entry))
                return Listed(name, instances.records(instances.source_of(entry), scoped, {}))
    return Failed(name, "the input has no data from it; use a snapshot, or add `aws ec2 describe-instances` for EC2")


def _answer(dump: Dump, index: Index, questions: set[Question]) -> dict[Question, Result]:
    leases = {obj["metadata"]["name"]: (obj, origin) for obj, origin in dump.objects(NODE_LEASES)}
    unavailable = dump.snapshot.unavailable if dump.snapshot else {}

    def read(question: NodeRead) -> Result:
        node = index.node(question.node)
        if question.with_lease and NODE_LEASES.plural in unavailable:
            return Failure(unavailable[NODE_LEASES.plural])
        if question.node not in leases:
            return NodeStatus(node)
        with _blaming(*leases[question.node]):
            return NodeStatus(node, moment(leases[question.node][0], "spec", "renewTime"))

    def recall(question: Question) -> Result:
        recorded = dump.snapshot.result(question) if dump.snapshot else None
        return recorded or Failure("it was not tried, as -f opens no connection and no result is recorded")

    return {q: read(q) if isinstance(q, NodeRead) else recall(q) for q in questions}


def _gaps(dump: Dump, survey: Survey) -> list[str]:
    gaps = []
    if not survey.index.nodes():
        gaps.append("The input has no Nodes, so every node counts as absent. Add: kubectl get nodes -o yaml")
    if survey.settings.machines and not survey.index.records(*MACHINE_APIS):
        # Where both APIs are installed, a plain "machines" means Cluster API's.
        kinds = ",".join(dict.fromkeys(f"machines.{entry.family}" for entry in survey.settings.machines))
        gap = "The input has no Machines."
        if any(dump.objects(feed.resource) for feed in machines.UNSCOPED):
            gap = "The input has no Machines in scope. Cluster API's count only if `machines` names that API."
        gaps.append(f"{gap} If the cluster has any, add: kubectl get {kinds} -A -o yaml")
    return gaps
