"""Read a live cluster and its clouds once."""

import time
from collections.abc import Callable, Iterator
from contextlib import closing, suppress
from dataclasses import replace
from functools import partial
from queue import SimpleQueue

from approver.audit.survey import Survey
from approver.engine import catalog
from approver.engine.fetching import Fetcher
from approver.engine.index import Index
from approver.engine.judging import fetch_all
from approver.engine.workers import Workers
from approver.errors import ApproverError, InputError, SourceError
from approver.kube.connection import Connection
from approver.kube.fields import Json
from approver.kube.resources import CSRS, Resource, list_all
from approver.model.inventory import Item
from approver.model.sources import Failed, Update
from approver.model.times import TIMELESS
from approver.settings import Settings
from approver.sources import kubelet, machines, static
from approver.sources.cloud import Cloud
from approver.sources.feed import Feed

Tap = Callable[[Json], None]
"""Is shown each object that is read and in scope, from any thread."""


def survey_cluster(
    connection: Connection, settings: Settings, *, now: float | None = None, remote: bool = False, tap: Tap
) -> Survey:
    """Read every source side by side. One that cannot be read is unavailable, not empty.

    `remote` settings are an installed daemon's, so the files that they name need not exist here.
    """
    index = Index(catalog.sources(settings), settings.policy.domains)
    survey = Survey(settings, index, now or time.time(), partial(fetch_all, Fetcher(connection, settings)))
    readers: dict[str, Callable[[], Update]] = {
        feed.source.name: partial(_read_feed, connection, feed, tap) for feed in catalog.feeds(settings)
    }
    readers |= {cloud.source.name: partial(_sweep, cloud) for cloud in catalog.clouds(settings)}
    if settings.hosts or settings.hosts_file:
        readers[static.SOURCE.name] = partial(static.read_all, settings)
    if settings.kubelet_ca.file:
        readers[kubelet.SOURCE.name] = partial(kubelet.read_ca_file, settings.kubelet_ca.file)
    for name, outcome in _side_by_side(readers):
        if isinstance(outcome, SourceError) or (remote and isinstance(outcome, InputError)):
            index.apply(Failed(name, str(outcome).rstrip(".")))
            survey.warnings.append(f"Cannot read {index.all_sources[name].scope}: {str(outcome).rstrip('.')}.")
        elif isinstance(outcome, Exception):
            raise outcome
        else:
            index.apply(outcome)
    survey.warnings.sort()
    return survey


def add_requests(survey: Survey, connection: Connection, tap: Tap) -> None:
    for obj in must_list(connection, CSRS):
        tap(obj)
        survey.add_request(obj)


def must_list(connection: Connection, resource: Resource) -> Iterator[Json]:
    try:
        yield from list_all(connection, resource)
    except SourceError as error:
        remedy = "Check --kubeconfig and --context, and that you may list them."
        raise ApproverError(f"Cannot list {resource.plural}: {error}. {remedy}") from error


def add_every_machine(survey: Survey, connection: Connection) -> None:
    for feed in machines.UNSCOPED:
        with suppress(SourceError):  # They only add near misses.
            survey.every_machine += machines.records(feed, list_all(connection, feed.resource))


def _read_feed(workload: Connection, feed: Feed, tap: Tap) -> Update:
    def convert(obj: Json) -> Item | None:
        if (item := feed.convert(obj)) is not None:
            tap(obj)
        return item

    return replace(feed, convert=convert).listed(list_all(catalog.connection_for(feed, workload), feed.resource))


def _sweep(cloud: Cloud) -> Update:
    with closing(cloud):
        return replace(cloud.sweep(), as_of=TIMELESS)


def _side_by_side(readers: dict[str, Callable[[], Update]]) -> Iterator[tuple[str, Update | Exception]]:
    outcomes: SimpleQueue[tuple[str, Update | Exception]] = SimpleQueue()

    def read(name: str) -> None:
        try:
            outcomes.put((name, readers[name]()))
        except Exception as error:  # noqa: BLE001 - handed to the caller's thread
            outcomes.put((name, error))

    workers = Workers("survey", len(readers))
    for name in readers:
        workers.submit(partial(read, name))
    return (outcomes.get() for _ in readers)
