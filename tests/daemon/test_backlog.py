from approver.daemon.backlog import Backlog, Entry, Priority
from approver.kube.csr import read_request
from tests.world import World, make


def drain(backlog):
    order = []
    while entry := backlog.peek():
        backlog.dequeue(entry)
        order.append(entry.request.name)
    return order


def filled(**ages):
    backlog = Backlog()
    for name, age in ages.items():
        backlog.add(Entry(read_request(make.bootstrap(name, name=name, age=age)), "", 0))
    return backlog


def test_anything_goes_ahead_of_a_denial_and_answers_go_first():
    backlog = filled(old=9, denied=0, new=1, answered=99)
    backlog.dequeue(backlog.entries["denied"])
    backlog.enqueue(backlog.entries["denied"], Priority.DENIAL)
    backlog.enqueue(backlog.entries["answered"], Priority.ANSWERED)
    backlog.compact()
    assert drain(backlog) == ["answered", "new", "old", "denied"]


def test_only_a_consulted_key_or_a_timer_wakes_a_request():
    backlog = filled(a=0, b=0)
    drain(backlog)
    for name, entry in backlog.entries.items():
        backlog.park(entry, World().decide(make.bootstrap(name)))
    backlog.wake(["address a", "address c"])
    assert drain(backlog) == ["a"]
    backlog.wake_at(backlog.entries["b"], 50)
    assert (backlog.fire_timers(49), drain(backlog)) == (50, [])
    backlog.fire_timers(50)
    assert drain(backlog) == ["b"]
    backlog.remove(backlog.entries["a"])
    assert not backlog.is_awaited("address a")
