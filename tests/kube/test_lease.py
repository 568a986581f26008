"""The Lease's timing, in virtual time."""

import asyncio
from unittest.mock import AsyncMock

from approver.errors import ApiError
from approver.kube.lease import Election, Lease
from tests.virtual import CLOCK, run


def candidate(found=None):
    client = AsyncMock(**{"find.return_value": found})
    return client, Lease(client, Election("ns"), CLOCK)


async def term_after(lease, seconds):
    await asyncio.sleep(seconds)
    await lease.try_to_hold()
    return lease.term


def test_a_hold_lapses_by_the_clock_alone_and_the_next_is_a_new_term():
    async def scenario():
        _, lease = candidate()
        terms = [await term_after(lease, 0), await term_after(lease, 9)]
        await asyncio.sleep(10.1)
        return [*terms, lease.term, await term_after(lease, 0)]

    assert run(scenario()) == [1, 1, 0, 2]


def test_anothers_lease_expires_from_when_we_saw_it_change_whatever_its_time_says():
    async def scenario():
        theirs = {"holderIdentity": "other", "leaseDurationSeconds": 15, "renewTime": "2000-01-01T00:00:00.000000Z"}
        _, lease = candidate({"spec": theirs})
        return [await term_after(lease, seconds) for seconds in (0, 14, 2)]

    assert run(scenario()) == [0, 0, 1]


def test_a_slow_or_conflicting_write_gives_no_hold():
    async def slow(*_):
        await asyncio.sleep(11)

    async def scenario(effect):
        client, lease = candidate()
        client.send.side_effect = effect
        return await term_after(lease, 0)

    assert (run(scenario(slow)), run(scenario(ApiError(409, "conflict")))) == (0, 0)
