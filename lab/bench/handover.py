"""From the end of one leader to the first approval by the next, with the default Lease times."""

import signal
import time
from functools import partial

from lab.bench import big_cluster, timing
from lab.bench.results import Results
from lab.daemon import Daemon
from lab.objects import Json
from lab.plane import ControlPlane


def _end(plane: ControlPlane, leader: Daemon, how: signal.Signals, request: Json) -> None:
    leader.stop(how)
    plane.api.create(request)


def measure(results: Results, rounds: int) -> None:
    with big_cluster.cluster(1000) as plane:
        for how, limit in ((signal.SIGTERM, 5), (signal.SIGKILL, 20)):
            times = []
            for turn in range(rounds):
                flags = (
                    "--leader-elect",
                    "--leader-elect-resource-namespace=other",
                    f"--leader-elect-resource-name=l{how}-{turn}",
                )
                with timing.ours(plane, *flags) as leader, timing.ours(plane, *flags):
                    time.sleep(2 * turn / rounds)  # To land on each phase of the standby's polling.
                    request = big_cluster.request(0)
                    times.append(
                        timing.time_until_approved(plane.api, [request], partial(_end, plane, leader, how, request))
                    )
            results.check(f"Handover after {how.name}, slowest", max(times), limit, "s")
