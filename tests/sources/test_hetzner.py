"""The Hetzner source against the lab's stand-in, through the official library."""

import time

import pytest

from approver.errors import InputError, SourceError
from approver.model.sources import unmetered
from approver.sources.hetzner import client
from lab.objects import Objects
from tests.world import World

make = Objects()


def swept(project, *objects):
    world = World(*objects, hetzner=[project.settings()])
    (sweep,) = world.settings.hetzner[0].inventories()
    cloud = sweep.connect(unmetered)
    world.index.apply(cloud.sweep())
    return world, cloud


@pytest.mark.parametrize(
    ("san", "verdict"),
    [
        *((san, "approve") for san in ("w1", "10.0.0.1", "198.51.100.1", "2001:db8:1::1")),
        *((san, "wait") for san in ("2001:db8:1::2", "ptr.example", "10.9.9.9")),
    ],
)
def test_a_server_vouches_for_what_the_cloud_controller_publishes(project, san, verdict):
    project.add("w1", "10.0.0.1")
    world, _ = swept(project, make.node("w1", provider_id="hcloud://1"))
    assert world.decide(make.serving("w1", san), time.time()).verdict == verdict


def test_only_a_running_server_in_scope_joins_and_it_needs_no_public_address(project):
    project.add("w1", "10.0.0.1", public_net={"ipv4": None, "ipv6": None, "floating_ips": []})
    project.add("w2", "10.0.0.2", status="off")
    project.add("w3", "10.0.0.3", cluster="test")
    world, _ = swept(project)
    reasons = [world.decide(make.bootstrap(f"w{number}"), time.time()).reason for number in (1, 2, 3)]
    assert reasons == ["HostVerified", "InstanceNotRunning", "NoHost"]


def test_every_page_is_read_within_a_fifth_of_the_rate_limit(project):
    for number in range(120):
        project.add(f"w{number}", f"10.0.0.{number}")
    world, cloud = swept(project)
    assert len(world.index.records_in_role()) == 120
    assert len(project.calls) * 3600 / cloud.interval == 3600 / 5


@pytest.mark.parametrize(
    ("status", "cause", "pause"), [(401, "token was refused", 0), (429, "rate limit", 30), (503, "unavailable", 0)]
)
def test_a_refusal_is_not_retried_by_the_library_and_names_its_cause(project, status, cause, pause):
    project.failing_with = status
    with pytest.raises(SourceError, match=cause) as refusal:
        swept(project)
    assert (len(project.calls), refusal.value.retry_after, project.token in str(refusal.value)) == (1, pause, False)


def test_a_slow_answer_and_an_outage_are_errors_and_a_new_token_is_followed(project, monkeypatch):
    monkeypatch.setattr(client, "TIMEOUT", 1)
    _, cloud = swept(project)
    project.token = "new"
    project.token_file.write_text("new")
    assert cloud.sweep().items == {}
    project.delay = 2
    with pytest.raises(SourceError, match="ReadTimeout"):
        cloud.sweep()
    project.__exit__()
    with pytest.raises(SourceError, match="ConnectionError"):
        cloud.sweep()


def test_two_projects_may_use_one_label_selector():
    first, second = ({"labelSelector": "a=b", "tokenFile": file} for file in ("one", "two"))
    names = [entry.source.name for entry in World(hetzner=[first, second]).settings.hetzner]
    assert names == ["hetzner/a=b", "hetzner/a=b/project-2"]
    with pytest.raises(InputError, match="the same scope"):
        World(hetzner=[first, first])
