"""The one reader: from any origin to a survey. A source that cannot be read is unavailable, and never empty."""

import asyncio
from collections.abc import Callable
from contextlib import aclosing
from dataclasses import replace

from approver.commands.reading import events
from approver.commands.reading.origin import Origin
from approver.commands.reading.survey import Survey
from approver.engine import catalog
from approver.engine.index import Index
from approver.engine.wiring.collecting import Collector
from approver.engine.wiring.sweeping import Sweeper
from approver.errors import ApproverError, InputError, SourceError, cause_of, cause_or_bug, trace_if_wanted
from approver.kube.events import OUR_EVENTS
from approver.kube.fields import qualified_name
from approver.kube.limits import MOST_REQUESTS
from approver.kube.resources import CSRS
from approver.model.request import State
from approver.model.sources import Failed, Source, Update, unmetered
from approver.model.text import show
from approver.model.times import TIMELESS
from approver.sources.interface import Feed, File, Inventory, Sweep, cut_down
from approver.telling.review.daemons_view import EVENT_AFTER


async def read(
    origin: Origin, now: float | None, step: Callable[[str], None] = lambda _: None, *, keep_objects: bool = False
) -> Survey:
    """Read every source side by side. Raises InputError for a file of the user's own that cannot be used."""
    inventories = {inventory.source.name: inventory for inventory in catalog.inventories(origin.settings)}
    index = Index([*(one.source for one in inventories.values()), *origin.more_sources], origin.settings.policy.domains)
    survey = Survey(origin, index)

    async def read_source(source: Source) -> Update:
        inventory = inventories.get(source.name)
        try:
            step(f"Reading {source.scope}")
            return origin.instead_of_reading(source, inventory) or await read_inventory(inventories[source.name])
        except Exception as error:
            if origin.has_the_files and isinstance(error, InputError):
                raise
            if not isinstance(inventory, Sweep):
                return Failed(source.name, cause_or_bug(error))
            trace_if_wanted(error)
            return Failed(source.name, cause_of(error))

    async def read_inventory(inventory: Inventory) -> Update:
        if isinstance(inventory, Feed):
            return await _read_feed(survey, inventory, keep_objects=keep_objects)
        if isinstance(inventory, File):
            return inventory.read()
        async with aclosing(Sweeper(inventory, unmetered)) as sweeper:
            return replace(await sweeper.sweep(TIMELESS), as_of=TIMELESS)

    for update in await asyncio.gather(*map(read_source, index.all_sources.values())):
        survey.apply(update)
    survey.now = now or origin.now()
    survey.warnings += origin.doubts(index)
    return survey


async def _read_feed(survey: Survey, feed: Feed, *, keep_objects: bool) -> Update:
    name = feed.source.name
    collector = Collector(feed, lambda obj, error: survey.warnings.append(survey.origin.set_aside(obj, error)))
    # Two entries of the settings may read different fields of one object.
    alike = (other for other in catalog.feeds(survey.settings) if other.resource.kind == feed.resource.kind)
    fields = [field for other in alike if other.resource.name == feed.resource.name for field in other.fields]
    async for obj in survey.origin.objects(feed.resource, feed):
        collector.add([obj])
        if warning := feed.warning(obj):
            survey.object_warnings.setdefault(warning, []).append(f"{obj['kind']} {show(qualified_name(obj))}")
        if keep_objects and feed.fields and getattr(feed.listed([obj]), "items", None):
            survey.objects.setdefault(name, []).append(feed.scrub(cut_down(obj, fields)))
    return collector.finish()


async def add_requests(survey: Survey) -> None:
    """Raises ApproverError."""
    try:
        async for obj in survey.origin.objects(
            replace(CSRS, most=MOST_REQUESTS) if survey.settings.workload_cluster else CSRS
        ):
            try:
                survey.add_request(obj)
            except ValueError as error:
                survey.warnings.append(survey.origin.set_aside(obj, error))
    except SourceError as error:
        remedy = "Check --kubeconfig and --context, and that you may list them."
        raise ApproverError(f"Cannot list {CSRS.plural}: {error}. {remedy}") from error


async def add_events(survey: Survey) -> None:
    """Raises SourceError. Call it after `add_requests`."""
    if any(survey.now - request.created >= EVENT_AFTER for request in survey.in_state(State.PENDING)):
        found = [event async for event in survey.origin.objects(OUR_EVENTS)]
        survey.events = events.newest_by_request(found, survey.requests)
