"""Every converter, on objects that an API server would store but nobody expects."""

import copy

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from approver.engine import catalog
from approver.engine.index import Index
from approver.kube.csr import keep_for_writing, read_request, settled_by
from approver.settings import loading
from approver.telling.advice.decision import decide
from lab import objects, records
from tests.world import NOW, belongs_to, make

MACHINE_APIS = [{"api": "machine.openshift.io"}, {"api": "cluster.x-k8s.io", "bindTokens": True}]
RESOURCES = [records.settings(preset) for preset in records.BUILDERS]
SETTINGS = loading.validate({"machines": MACHINE_APIS, "resources": RESOURCES, "hostsConfigMap": "other/hosts"}, "test")
TIMES = st.sampled_from(
    [
        "0000-03-01T00:00:00Z",
        "0001-01-01T00:00:00Z",
        "9999-12-31T23:59:59Z",
        "10000-01-01T00:00:00Z",
        "-0001-12-31T23:00:00Z",
    ]
)
TEXTS = (
    st.text() | TIMES | st.sampled_from(["::ffff:0:0/80", "fe80::1%", "1" * 5000, "aws:///", "vsphere://-", "\ud800"])
)
ANYTHING = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False) | TEXTS,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=3), inner, max_size=3),
    max_leaves=5,
)
BUILT_IN = [
    make.node("w1", "w1", "192.0.2.1", provider_id="aws:///a/i-1"),
    objects.plain("v1", "Service", "kubernetes", "default", spec={"clusterIP": "10.0.0.1", "clusterIPs": ["10.0.0.1"]}),
    objects.kubelet_ca("pem"),
    objects.plain("v1", "ConfigMap", "hosts", "other", data={"hosts.yaml": "- name: w1"}),
]
CUSTOM = [
    make.machine("m", "w1", "192.0.2.1", link="w1", provider_id="x"),
    *make.machine_with_token("m", "abcdef.0123456789abcdef", "w1", "192.0.2.1", link="w1"),
    *(build("w1", "192.0.2.1") for build in records.BUILDERS.values()),
    objects.egress_ip("e", "w1", "192.0.2.9"),
    objects.plain("network.openshift.io/v1", "HostSubnet", "w1", egressIPs=["192.0.2.9"], egressCIDRs=["192.0.2.0/28"]),
]
REQUESTS = [make.serving("w1", "w1", "192.0.2.9"), make.bootstrap("w1")]


def places(value):
    for key, inner in value.items() if isinstance(value, dict) else enumerate(value):
        if key not in ("apiVersion", "kind", "metadata"):
            yield value, key
            if isinstance(inner, dict | list):
                yield from places(inner)


def made_odd(data, obj):
    """The server holds built-in kinds to their types, and a custom resource to nothing."""
    is_custom, obj = obj in CUSTOM, copy.deepcopy(obj)
    for holder, key in data.draw(st.lists(st.sampled_from(list(places(obj))), min_size=1, max_size=4)):
        if is_custom:
            holder[key] = data.draw(ANYTHING)
        elif isinstance(holder[key], str | int):
            kind = TIMES if str(key).endswith("Time") else TEXTS if isinstance(holder[key], str) else st.integers()
            holder[key] = data.draw(kind)
    return obj


@pytest.mark.parametrize("obj", BUILT_IN + CUSTOM, ids=lambda obj: obj["kind"])
@settings(max_examples=80)
@given(data=st.data())
def test_no_converter_raises_and_the_rules_take_what_it_gives(obj, data):
    odd, index = made_odd(data, obj), Index(catalog.sources(SETTINGS), ())
    for feed in catalog.feeds(SETTINGS):
        index.apply(feed.listed([odd] if belongs_to(feed, odd) else [], lambda _, error: pytest.fail(repr(error))))
    decisions = [decide(read_request(csr), index, SETTINGS, NOW) for csr in REQUESTS]
    assert all(decision.message.isprintable() for decision in decisions)
    assert (index.node("w1") is not None) == (obj["kind"] == "Node")


@settings(max_examples=80)
@given(data=st.data())
def test_any_request_is_read(data):
    odd = made_odd(data, make.settled(REQUESTS[0], "Approved"))
    assert read_request(odd, decode_settled=True).name in keep_for_writing(odd) + settled_by(odd)
