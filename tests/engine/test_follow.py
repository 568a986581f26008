"""Sweeps and files, in virtual time."""

import asyncio
import sys
import threading
from types import SimpleNamespace

import pytest

from approver.engine.wiring.follow import FileFollower, SweepFollower
from approver.model.sources import Failed, Listed, Rejected, Source, unmetered
from approver.settings import loading
from approver.sources.interface import Sweep
from tests.virtual import CLOCK, run, running


def follow_sweeps(sweep, seconds, *, awaited):
    async def scenario():
        posts = []
        subscriber = SimpleNamespace(
            post=lambda u: posts.append((round(CLOCK.elapsed()), u)), is_awaited=lambda _: awaited
        )
        cloud = SimpleNamespace(interval=5, sweep=sweep, close=lambda: None)
        follower = SweepFollower(Sweep(Source("c", "c", "c"), lambda _: cloud, 20), subscriber, unmetered, CLOCK)
        async with running(follower.run()):
            await asyncio.sleep(seconds)
        return posts

    return run(scenario(), threads=True)


@pytest.mark.parametrize(("awaited", "gap"), [(False, 301), (True, 5)])
def test_a_cloud_is_swept_often_only_while_a_request_waits_on_it(awaited, gap):
    posts = follow_sweeps(lambda: Listed("c", {}), 2.5 * gap, awaited=awaited)
    assert [time for time, _ in posts] == [0, gap, 2 * gap]


@pytest.mark.parametrize("sweep", [lambda: 1 / 0, sys.exit, lambda: None, lambda: next(iter(()))])
def test_whatever_a_sweep_does_wrong_it_is_only_unavailable(sweep):
    assert [type(update) for _, update in follow_sweeps(sweep, 7, awaited=True)] == [Failed, Failed]


def test_a_sweep_that_hangs_once_is_called_again():
    calls, released = [], threading.Event()

    def sweep():
        calls.append(1)
        return Listed("c", {}) if len(calls) > 1 else released.wait()

    posts = follow_sweeps(sweep, 23, awaited=True)
    released.set()
    assert (posts[0], type(posts[1][1])) == ((20, Failed("c", "it did not answer within 20s")), Listed)


def test_a_sweep_that_always_hangs_takes_a_bounded_number_of_threads():
    calls, released = [], threading.Event()
    posts = follow_sweeps(lambda: calls.append(1) or released.wait(), 300, awaited=True)
    released.set()
    assert (len(calls), "8 calls to it still hang" in posts[-1][1].error) == (8, True)


def after_edits(file, *edits):
    async def scenario():
        posts = []
        (inventory,) = loading.validate({"hostsFile": str(file)}, "test").host_lists()
        async with running(FileFollower(inventory, SimpleNamespace(post=posts.append)).run()):
            for edit in edits:
                await asyncio.sleep(0.45)
                edit()
            await asyncio.sleep(2)
        return posts[1:]

    return run(scenario(), threads=True)


@pytest.mark.parametrize(("text", "cause"), [("", "is empty"), ("hosts:", "is empty"), (None, "cannot be read")])
def test_an_emptied_or_removed_file_keeps_the_last_good_list(save, text, cause):
    file = save("- name: w1")
    (update,) = after_edits(file, file.unlink if text is None else lambda: file.write_text(text))
    assert (type(update), cause in update.error) == (Rejected, True)


def test_a_half_written_file_is_never_used(save):
    edits = (lambda: save("- name: w1\n"), lambda: save("- name: w1\n  joinUntil: 2026-01-01\n"))
    (update,) = after_edits(save("[]"), *edits)
    assert [record.join_until for record in update.items.values()] == [1767225600]
