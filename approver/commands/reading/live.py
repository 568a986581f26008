"""Read a live cluster and its clouds once."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import partial
from typing import Protocol

from approver.clock import LARGE_SKEW, SYSTEM_CLOCK, describe_skew
from approver.commands.reading.session import Session
from approver.commands.reading.survey import Survey
from approver.engine import catalog
from approver.engine.fetching import Fetcher
from approver.engine.index import Index
from approver.engine.wiring.once import Tap, read_all
from approver.errors import ApproverError, SourceError, cause_of
from approver.kube.client import Client
from approver.kube.fields import Json, qualified_name
from approver.kube.resources import CSRS
from approver.model.sources import Failed, Update
from approver.model.text import show
from approver.settings.schema import Settings
from approver.sources.interface import Feed, Inventory, OnOdd
from approver.sources.machines import entry as machines


def survey_cluster(
    session: Session,
    client: Client,
    settings: Settings,
    *,
    now: float | None = None,
    remote: bool = False,
    withheld: Mapping[str, str],
    tap: Tap,
) -> Survey:
    """Read every source side by side. One that cannot be read is unavailable, not empty.

    `remote` settings are an installed daemon's, so the files that they name need not exist here. `withheld`
    says, by source, why one is not to be read.
    """
    reading = read_cluster(
        session,
        client,
        settings,
        partial(read_all, client_for=lambda feed: session.client_for(feed, client), strict=not remote),
        now=now,
        withheld=withheld,
        tap=tap,
    )
    return session.run(reading)


class Reader(Protocol):
    async def __call__(self, inventories: Sequence[Inventory], *, tap: Tap, on_odd: OnOdd) -> list[Update]: ...


async def read_cluster(
    session: Session,
    client: Client,
    settings: Settings,
    read: Reader,
    *,
    now: float | None,
    withheld: Mapping[str, str],
    tap: Tap,
) -> Survey:
    inventories, fetcher = catalog.inventories(settings), Fetcher(client, settings, is_command=True)
    index = Index((inventory.source for inventory in inventories), settings.policy.domains)
    survey = Survey(settings, index, now or SYSTEM_CLOCK.now(), lambda asked: session.run(fetcher.answer_all(asked)))

    def set_aside(obj: Json, error: Exception) -> None:
        survey.warnings.append(f"The {obj['kind']} {show(qualified_name(obj))} is set aside: {cause_of(error)}.")

    def look_at(feed: Feed, obj: Json) -> None:
        if warning := feed.warning(obj):
            survey.object_warnings.setdefault((feed.source.name, warning), []).append(
                f"{obj['kind']} {show(qualified_name(obj))}"
            )
        tap(feed, obj)

    survey.withheld, survey.client = withheld, client
    for name, why in withheld.items():
        survey.apply(Failed(name, why))
    wanted = [inventory for inventory in inventories if inventory.source.name not in withheld]
    for update in await read(wanted, tap=look_at, on_odd=set_aside):
        survey.apply(update)
    survey.now = now or survey.now + client.skew
    if abs(client.skew) > LARGE_SKEW:
        survey.warnings.append(describe_skew(client.skew))
        survey.source_warnings.append(describe_skew(client.skew))
    survey.warnings.sort()
    return survey


def add_requests(survey: Survey, session: Session, client: Client, tap: Callable[[Json], None]) -> None:
    def add(obj: Json) -> None:
        tap(obj)
        survey.add_request(obj)

    try:
        session.each(CSRS, add, client)
    except SourceError as error:
        remedy = "Check --kubeconfig and --context, and that you may list them."
        raise ApproverError(f"Cannot list {CSRS.plural}: {error}. {remedy}") from error


def add_every_machine(survey: Survey, session: Session) -> None:
    # In a fleet, other clusters' Machines are no near misses.
    for feed in () if session.workload else machines.UNSCOPED:
        with suppress(SourceError):  # They only add near misses.
            survey.every_machine += machines.records(feed, session.items(feed.resource))
