"""Read each inventory once, for a command."""

import asyncio
from collections.abc import Callable, Sequence
from contextlib import aclosing
from dataclasses import replace

from approver.engine.wiring.collecting import Collector
from approver.engine.wiring.sweeping import Sweeper
from approver.errors import InputError, cause_of, cause_or_bug, trace_if_wanted
from approver.kube.client import Client
from approver.kube.fields import Json
from approver.kube.listing import list_all
from approver.model.sources import Failed, Update, unmetered
from approver.model.times import TIMELESS
from approver.sources.interface import Feed, File, Inventory, OnOdd, Sweep

Tap = Callable[[Feed, Json], None]
"""Is shown each object that is read."""


async def read_all(
    inventories: Sequence[Inventory], *, client_for: Callable[[Feed], Client], tap: Tap, on_odd: OnOdd, strict: bool
) -> list[Update]:
    """Read side by side. If `strict`, a file or kubeconfig that cannot be used raises InputError."""

    async def read(inventory: Inventory) -> Update:
        try:
            if isinstance(inventory, Feed):
                return await _read_feed(inventory, client_for(inventory), tap, on_odd)
            if isinstance(inventory, File):
                return inventory.read()
            async with aclosing(Sweeper(inventory, unmetered)) as sweeper:
                return replace(await sweeper.sweep(TIMELESS), as_of=TIMELESS)
        except Exception as error:
            if strict and isinstance(error, InputError):
                raise
            if not isinstance(inventory, Sweep):
                return Failed(inventory.source.name, cause_or_bug(error))
            trace_if_wanted(error)
            return Failed(inventory.source.name, cause_of(error))

    return await asyncio.gather(*map(read, inventories))


async def _read_feed(feed: Feed, client: Client, tap: Tap, on_odd: OnOdd) -> Update:
    collector = Collector(feed, on_odd)
    async for obj in list_all(client, feed.resource):
        collector.add([obj])
        tap(feed, obj)
    return collector.finish()
