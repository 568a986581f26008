import pytest

from approver.deciding.silence import Silences
from approver.model.evidence import Failure, NodeStatus
from approver.model.inventory import Node

STILL = NodeStatus(Node("w1"), lease_renewed=1)


@pytest.mark.parametrize(
    ("readings", "seconds"),
    [
        ({0: STILL, 10: STILL, 20: STILL}, 30),
        ({0: STILL, 10: NodeStatus(Node("w1"), lease_renewed=2), 20: STILL}, 10),
        ({0: STILL, 10: Failure("down"), 20: STILL}, 10),
        ({0: STILL, 10: STILL, 15: "outage", 20: STILL}, 10),
        ({0: STILL}, 0),
    ],
    ids=["unbroken", "renewed", "a failed reading", "an outage", "a gap"],
)
def test_only_an_unbroken_watch_counts(readings, seconds):
    silences = Silences()
    for clock, reading in readings.items():
        silences.interrupt() if reading == "outage" else silences.observe("w1", reading, clock)
    assert silences.observe("w1", STILL, 30).unchanged_for == seconds
