from types import SimpleNamespace

from approver.sources import cloud


def test_no_minute_holds_more_than_twenty_calls(monkeypatch):
    clock, times = [0.0], []
    fake = SimpleNamespace(monotonic=lambda: clock[0], sleep=lambda seconds: clock.append(clock.pop() + seconds))
    monkeypatch.setattr(cloud, "time", fake)
    budget = cloud.Budget()
    for _ in range(100):
        budget.spend()
        times.append(clock[0])
        fake.sleep(0.3)
    assert max(sum(start <= time <= start + 60 for time in times) for start in times) == 20
