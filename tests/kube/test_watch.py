"""The watcher's timing, in virtual time. What it says to a server is tested end to end."""

import asyncio
from contextlib import asynccontextmanager, nullcontext
from dataclasses import replace
from unittest.mock import AsyncMock, Mock

import pytest

from approver.errors import ApiError, StalledError
from approver.kube.resources import NODES
from approver.kube.watch import Watcher
from tests.virtual import CLOCK, run, running
from tests.world import NOW


class Events:
    def __init__(self, queue, ends):
        self.queue, self.ends = queue, ends

    def __aiter__(self):
        return self

    async def __anext__(self):
        try:
            return await asyncio.wait_for(self.queue.get(), self.ends - CLOCK.elapsed())
        except TimeoutError:
            raise StopAsyncIteration from None


@pytest.fixture
def client():
    @asynccontextmanager
    async def watch(_path, query, _timeout):
        yield Events(client.events, CLOCK.elapsed() + query["timeoutSeconds"])

    client = AsyncMock(skew=0, watch=watch, events=asyncio.Queue(), on_one_connection=lambda: client)
    client.counting = nullcontext
    client.get.return_value = {"metadata": {"resourceVersion": "10"}, "items": []}
    return client


@pytest.fixture
def sink():
    async def consume(batches, _as_of):
        async for _ in batches:
            pass

    return Mock(listed=AsyncMock(side_effect=consume))


def watch_for(seconds, client, sink, meanwhile=lambda _: None):
    async def scenario():
        watcher = Watcher(client, NODES, sink, CLOCK)
        async with running(watcher.run()):
            await asyncio.sleep(5)
            meanwhile(watcher)
            await asyncio.sleep(seconds - 5)

    run(scenario())
    return [call.args[0] - NOW for call in sink.confirmed.call_args_list]


def test_a_quiet_watch_is_shown_current_every_half_minute_with_no_new_list(client, sink):
    times = watch_for(600, client, sink)
    assert max(later - earlier for earlier, later in zip(times, [*times[1:], 600], strict=True)) < 31
    assert sink.listed.call_count == 1


def test_watches_that_look_well_prove_nothing_once_etcd_is_lost(client, sink):
    times = watch_for(36, client, sink, lambda _: client.get.configure_mock(side_effect=StalledError("no answer")))
    assert (max(times) < 1, sink.failed.call_args.args) == (True, ("no answer",))


def test_a_revision_that_went_backwards_means_listing_again(client, sink):
    watch_for(36, client, sink, lambda _: client.get.return_value["metadata"].update(resourceVersion="3"))
    assert (sink.loading.call_count, sink.listed.call_count) == (1, 2)


def test_a_refresh_is_prompt_and_confirms_only_after_the_missed_events(client, sink):
    def change(watcher):
        client.get.return_value["metadata"]["resourceVersion"] = "11"
        late = {"type": "ADDED", "object": {"metadata": {"resourceVersion": "11"}}}
        asyncio.get_running_loop().call_later(0.1, client.events.put_nowait, late)
        watcher.refresh()

    assert round(watch_for(6, client, sink, change)[-1]) == 5
    assert [call[0] for call in sink.method_calls[-2:]] == ["changed", "confirmed"]


@pytest.mark.parametrize("error", [ApiError(500, "down"), ZeroDivisionError()])
def test_any_failure_is_retried_with_growing_pauses(client, sink, error):
    client.get.side_effect = error
    watch_for(120, client, sink)
    assert 12 <= sink.failed.call_count <= 25


def test_more_objects_than_the_limit_make_the_resource_unavailable(client, sink):
    async def scenario():
        async with running(Watcher(client, replace(NODES, most=2), sink, CLOCK).run()):
            for number in range(3):
                client.events.put_nowait({"type": "ADDED", "object": {"metadata": {"name": f"w{number}"}}})
            await asyncio.sleep(5)

    run(scenario())
    assert (sink.changed.call_count, sink.failed.call_args.args) == (2, ("there are over 2 nodes",))
