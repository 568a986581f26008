from approver.clock import SYSTEM_CLOCK
from approver.deciding.pending import Pending, Priority, Stage
from approver.deciding.queue import Queue
from approver.kube.csr import read_request
from tests.world import World, make

WORLD = World()


def drain(queue):
    order = []
    while one := queue.peek():
        queue.wait(one, WORLD.decide(make.bootstrap(one.request.name)))
        order.append(one.request.name)
    return order


def filled(**ages):
    queue = Queue(lambda: None, SYSTEM_CLOCK)
    for name, age in ages.items():
        queue.add(Pending(read_request(make.bootstrap(name, name=name, age=age)), "kept", 0))
    return queue


def test_anything_goes_ahead_of_a_denial_and_answers_go_first():
    queue = filled(old=9, denied=0, new=1, answered=99)
    queue.wait(queue.pending["denied"], WORLD.decide(make.bootstrap("localhost")))
    queue.enqueue(queue.pending["denied"], Priority.DENIAL)
    queue.enqueue(queue.pending["answered"], Priority.ANSWERED)
    queue.compact()
    assert drain(queue) == ["answered", "new", "old", "denied"]


def test_the_order_does_not_depend_on_when_a_request_was_seen():
    assert drain(filled(a=0, b=0)) == drain(filled(b=0, a=0))


def test_only_a_consulted_key_or_a_timer_wakes_a_request():
    queue = filled(a=0, b=0)
    drain(queue)
    queue.wake(["address a", "address c"])
    assert drain(queue) == ["a"]
    queue.wake_at(queue.pending["b"], 50)
    assert (queue.fire_timers(49), drain(queue)) == (50, [])
    queue.fire_timers(50)
    assert drain(queue) == ["b"]
    queue.remove(queue.pending["a"])
    assert not queue.wakeups.is_awaited("address a")


def test_only_its_timer_ends_a_back_off():
    queue = filled(a=0)
    drain(queue)
    queue.back_off(one := queue.pending["a"], until=50)
    queue.wake(["address a"])
    assert one.stage is Stage.BACKING_OFF
    queue.fire_timers(50)
    assert one.stage is Stage.QUEUED


def test_a_request_with_a_thousand_sans_keeps_no_keys_and_is_still_woken():
    queue = filled(w1=0)
    decision = World(make.joined("w1")).decide(make.serving("w1", *(f"n{n}.test" for n in range(1000))))
    queue.wait(queue.pending["w1"], decision)
    assert queue.pending["w1"].decision.keys == ()
    for key, woken in (("address other.test", []), ("address n7.test", ["w1"])):
        queue.wake([key])
        queue.wake_in_batch()
        assert drain(queue) == woken
