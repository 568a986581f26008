from types import SimpleNamespace

import pytest

from approver.daemon import polling
from approver.model.sources import Listed


@pytest.mark.parametrize(("awaited", "gap"), [(False, 301), (True, 5)])
def test_a_cloud_is_swept_often_only_while_a_request_waits_on_it(monkeypatch, awaited, gap):
    clock, sweeps = SimpleNamespace(now=0), []

    def wait(seconds):
        clock.now += seconds

    monkeypatch.setattr(polling, "time", SimpleNamespace(monotonic=lambda: clock.now))
    cloud = SimpleNamespace(interval=5, sweep=lambda: sweeps.append(clock.now) or Listed("cloud", {}))
    stop = SimpleNamespace(is_set=lambda: len(sweeps) == 3, wait=wait)
    sweeper = polling.Sweeper(cloud, lambda _: None, lambda: awaited, stop)
    sweeper.wanted.wait = wait
    sweeper.run()
    assert sweeps == [0, gap, 2 * gap]
