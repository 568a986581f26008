"""Losing a source or a right never gets a request approved that would otherwise wait or be denied."""

import pytest

from approver.model.sources import Listed
from lab import objects
from tests.generated import NODES, generate, judged
from tests.world import NOW, make

pytestmark = pytest.mark.slow
JOINS = [make.bootstrap(name) for name in NODES]


def approved(cluster, world):
    serving = {(name, sans) for name, sans in cluster.requests() if judged(world, name, sans).verdict == "approve"}
    return serving | {csr["metadata"]["name"] for csr in JOINS if world.decide(csr).verdict == "approve"}


@pytest.mark.parametrize("error", ["it is down", "forbidden (HTTP 403)"])
def test_no_lost_source_turns_a_refusal_into_an_approval(error):
    lost = 0
    for cluster in map(generate, range(12)):
        # As `revoke` does, the revoked node's Node is deleted.
        cluster.objects.append(objects.revoked("w2"))
        cluster.listed.pop("w2", None)
        world = cluster.world()
        before = approved(cluster, world)
        for source in world.index.all_sources:
            items = dict(world.index.table(source))
            world.index.apply(Listed(source, {}))
            after = approved(cluster, world.fail(source, error))
            assert after <= before, (cluster, source)
            lost += len(before - after)
            world.index.apply(Listed(source, items, as_of=NOW))
    assert lost > 100
