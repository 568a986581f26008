"""Properties over small clusters, drawn from few names so that they collide often."""

from functools import cache
from ipaddress import IPv4Address

from hypothesis import given, settings
from hypothesis import strategies as st

from approver.engine import catalog
from approver.model.decision import DENY_REASONS
from approver.model.sources import Listed
from tests.world import AWS, World, belongs_to, instance, make

NAMES = ["a", "b", "a.x", "b.x", "a.y"]
IPS = ["10.0.0.1", "10.0.0.2", "10.0.0.3"]
names, values = st.sampled_from(NAMES), st.sampled_from(NAMES + IPS)
addresses = st.lists(values, max_size=3, unique=True)
provider_ids = st.sampled_from(["", "", "aws:///z/i-1", "aws:///z/i-2"])


def machine(name):
    return st.builds(
        lambda own, **more: make.machine(name, *own, **more),
        addresses,
        link=st.sampled_from(["", "", *NAMES]),
        provider_id=provider_ids,
        phase=st.sampled_from(["Running", "Running", "Failed"]),
    )


def node(name):
    return st.builds(
        lambda own, **more: make.node(name, *own, **more), addresses, provider_id=provider_ids, ready=st.booleans()
    )


def some(strategies):
    return st.tuples(*(st.none() | strategy for strategy in strategies)).map(lambda drawn: list(filter(None, drawn)))


@cache
def request(name, sans, age):
    return make.serving(name, *sans, age=age) if sans else make.bootstrap(name, age=age)


machines, nodes = some(map(machine, ["m1", "m2", "m3"])), some(map(node, NAMES))
instances = some(
    st.builds(instance, st.just(name), st.sampled_from(IPS), st.sampled_from(["running", "stopped"]))
    for name in ("i-1", "i-2")
)


def all_requests(age=0):
    return [request(name, sans, age) for name in NAMES for sans in [(), *((value,) for value in NAMES + IPS)]]


def listed_by(machine):
    own = {entry["address"] for entry in machine["status"]["addresses"]}
    return own | {value.partition(".")[0] for value in own - set(IPS)}


@given(machines, nodes)
def test_an_approved_san_is_of_a_machine_that_is_this_nodes_and_of_no_other_live_one(machines, nodes):
    world = World(machines, nodes)
    for name in NAMES:
        for san in NAMES + IPS:
            decision = world.decide(request(name, (san,), 0))
            if decision.verdict != "approve":
                continue
            (source,) = {e.source.split()[1] for e in decision.evidence if e.value == san}
            (own,) = (m for m in machines if source.endswith(m["metadata"]["name"]))
            assert san in listed_by(own)
            assert name in listed_by(own) or own["status"].get("nodeRef") == {"name": name}
            for other in (m for m in machines if m is not own and m["status"]["phase"] == "Running"):
                assert san not in [entry["address"] for entry in other["status"]["addresses"]]


@st.composite
def localhosts(draw):
    label = st.from_regex(r"[a-z][a-z0-9]{0,5}", fullmatch=True)
    first = st.sampled_from(["localhost", "localhost4", "localhost6", "ip6-localhost", "ip6-loopback"])
    loopback = st.integers(0, 2**24 - 1).map(lambda low: str(IPv4Address(127 << 24 | low)))
    name = draw(first | st.tuples(first, label).map(".".join) | label.map("{}.localhost".format))
    mixed = "".join(draw(st.sampled_from([char, char.upper()])) for char in name) + draw(st.sampled_from(["", "."]))
    others = st.sampled_from(["::1", "0:0:0:0:0:0:0:1", "::", "0.0.0.0", "::ffff:0.0.0.0"])
    return draw(st.just(mixed) | loopback | loopback.map("::ffff:{}".format) | others)


@given(localhosts())
def test_no_spelling_of_localhost_is_approved_whatever_vouches_for_it(value):
    world = World(
        make.joined("w1", value),
        make.node("no-host"),
        hosts=[{"name": value}],
        dns={"namePattern": ".*", "networks": ["0.0.0.0/0", "::/0"], "resolve": False, "hostnameCheck": False},
        policy={"floatingNetworks": ["0.0.0.0/0", "::/0"]},
    )
    for csr in (make.serving("w1", value), make.serving("no-host", value), make.bootstrap(value), make.renewal(value)):
        assert world.outcome(csr) == "deny Localhost"


@settings(max_examples=50)
@given(machines, nodes, instances, st.randoms())
def test_the_order_of_objects_changes_nothing(machines, nodes, instances, random):
    one = World(machines, nodes, instances=instances)
    other = World(random.sample(machines + nodes, len(machines + nodes)), instances=instances[::-1])
    for csr in all_requests():
        first, second = one.decide(csr), other.decide(csr)
        assert (first.verdict, first.findings, first.evidence) == (second.verdict, second.findings, second.evidence)


@settings(max_examples=25)
@given(st.lists(st.tuples(st.one_of(*map(machine, ["m1", "m2"]), *map(node, NAMES[:3])), st.booleans()), max_size=10))
def test_an_index_built_by_events_equals_one_built_at_once_and_wakes_all_that_it_changes(events):
    world, final, requests = World(), {}, all_requests()
    decisions = [world.decide(csr) for csr in requests]
    for obj, deleted in events:
        (feed,) = (feed for feed in catalog.feeds(world.settings) if belongs_to(feed, obj))
        touched = world.index.apply(feed.changed(obj, deleted=deleted))
        world.index.answers.clear()
        final[obj["kind"], obj["metadata"]["name"]] = [] if deleted else obj
        before, decisions = decisions, [world.decide(csr) for csr in requests]
        for old, new in zip(before, decisions, strict=True):
            assert (old.verdict, old.reason) == (new.verdict, new.reason) or touched & set(old.keys)
    at_once = World(*final.values())
    assert [decision.findings for decision in decisions] == [at_once.decide(csr).findings for csr in requests]
    assert world.index._by_key.keys() == at_once.index._by_key.keys()


@given(machines, nodes, instances, names.flatmap(node))
def test_a_kubelet_gains_nothing_by_what_it_writes_to_its_node(machines, nodes, instances, written):
    name = written["metadata"]["name"]
    others = [obj for obj in nodes if obj["metadata"]["name"] != name]
    blank, forged = (World(machines, others, own, instances=instances) for own in (make.node(name), written))
    for san in NAMES + IPS:
        csr = request(name, (san,), 0)
        assert forged.decide(csr).verdict != "approve" or blank.decide(csr).verdict == "approve"


@settings(max_examples=50)
@given(machines, nodes, instances, st.data())
def test_an_unavailable_source_never_causes_a_denial(machines, nodes, instances, data):
    healthy, broken = (World(machines, nodes, instances=instances, aws=AWS) for _ in range(2))
    source = data.draw(st.sampled_from(sorted(broken.index.all_sources)))
    if data.draw(st.booleans()):
        broken.index.apply(Listed(source, {}))
    broken.fail(source)
    for csr in all_requests(age=9999):
        decision = broken.decide(csr)
        assert decision.reason not in DENY_REASONS
        assert decision.verdict != "deny" or healthy.decide(csr).verdict == "deny"
