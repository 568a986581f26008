from types import SimpleNamespace

from approver.sources.budget import Budget


def test_no_minute_holds_more_than_twenty_calls():
    clock, times = [0.0], []
    fake = SimpleNamespace(elapsed=lambda: clock[0], block=lambda seconds: clock.append(clock.pop() + seconds))
    budget = Budget(clock=fake)
    for _ in range(100):
        budget.spend()
        times.append(clock[0])
        fake.block(0.3)
    assert max(sum(start <= time <= start + 60 for time in times) for start in times) == 20
