from approver.telling.reporting import risk
from tests.replicas import Replica, until
from tests.virtual import in_virtual_time
from tests.virtual_api import Server
from tests.world import make


@in_virtual_time
async def test_a_fault_in_the_forecast_counts_the_node_and_stops_nothing(monkeypatch):
    monkeypatch.setattr(risk, "risk_to", lambda *_: 1 / 0)
    server = Server(make.joined("w1"), make.joined("w2"))
    replica = await Replica(server, metrics_address=("127.0.0.1", 0)).ready()
    await until(lambda: replica.approver.risk.at_risk == 2)
    server.add(csr := make.serving("w1", "w1"))
    await replica.decided(csr, "approve")
    assert len(replica.lines("cannot judge this node's next request, so it counts as at risk")) == 1
