import asyncio

import pytest

from lab.objects import Objects
from tests.replicas import Replica
from tests.virtual import in_virtual_time
from tests.virtual_api import Server


@pytest.mark.parametrize("host_goes", [True, False])
@in_virtual_time
async def test_a_node_that_comes_back_raises_the_alert_only_if_its_host_went_too(host_goes):
    node, machine = Objects().joined("w1")
    replica = await Replica(server := Server(node, machine)).ready()
    for obj in (node, machine) if host_goes else (node,):
        server.delete(obj)
    await asyncio.sleep(1)
    server.add(node)
    await replica.logged("a deleted Node came back with no new bootstrap", node="w1")
    assert replica.counted("csr_approver_deleted_node_renewals_total") == host_goes
    replica.kill()
