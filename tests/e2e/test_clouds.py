import json
import threading
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import urlsplit

import pytest

from approver.model.times import parse_time
from lab import ec2
from lab.api import path_of
from lab.objects import Objects
from lab.processes import wait_for
from lab.proxy import Proxy, Refuse
from lab.vcenter import PASSWORD, Simulator

make = Objects()
AWS = {"aws": [ec2.SETTINGS]}


@pytest.fixture
def relay(moto):
    with Proxy(urlsplit(moto.url).port) as relay:
        yield relay


def test_the_replacement_for_a_stopped_control_plane_instance_joins(plane, api, moto, start):
    (old,), (new,) = moto.launch("10.0.140.7"), moto.launch("10.0.132.190")
    moto.ec2.stop_instances(InstanceIds=[old["InstanceId"]])
    name, old_name = new["PrivateDnsName"], old["PrivateDnsName"]
    plane.plant(
        [
            make.node(old_name, provider_id=ec2.provider_id(old), ready=False, age=10**6),
            make.machine("master-0", name, "10.0.132.190", link=old_name, provider_id=ec2.provider_id(new), age=10**6),
        ]
    )
    api.add(bootstrap := make.bootstrap(name))
    without_cloud = start()
    assert "configure EC2 under `aws`" in without_cloud.decided(bootstrap, "wait", "HostTaken")["hint"]
    without_cloud.stop()

    daemon = start(settings=AWS, env=moto.env)
    assert new["InstanceId"] in daemon.decided(bootstrap, "approve")["message"]
    api.add(make.node(name, provider_id=ec2.provider_id(new)), serving := make.serving(name, name, "10.0.132.190"))
    daemon.decided(serving, "approve")


def test_a_vm_with_no_machine_is_served_and_the_one_named_localhost_is_pointed_out(api, vcenter, start):
    vm = vcenter.boot(0, "infra-1", "192.0.2.21")
    vcenter.boot(1, "infra-2", "192.0.2.22", hostname="localhost.localdomain")
    api.add(make.node("infra-1", provider_id=f"vsphere://{vm.config.uuid.upper()}"))
    api.add(*(pile := [make.serving("infra-1", "infra-1", "192.0.2.21") for _ in range(3)]))
    daemon = start(settings={"vsphere": [vcenter.settings()]})
    for csr in pile:
        assert "VM infra-1" in daemon.decided(csr, "approve")["message"]
    api.add(local := make.bootstrap("localhost"), greedy := make.serving("infra-1", "192.0.2.22"))
    assert "The guest of VM infra-2" in daemon.decided(local, "deny", "Localhost")["hint"]
    daemon.decided(greedy, "wait", "AddressConflict")
    assert daemon.stop() == 0
    assert vcenter.other_sessions() == []


def test_a_cluster_that_was_shut_down_recovers_with_one_command_and_a_host_list(plane, api, live):
    names = ("master-0", "master-1", "worker-0")
    settings = {"machines": [], "hosts": [{"name": name, "joinUntil": make.ago(10**6)} for name in names]}
    plane.plant(obj for name in names for obj in (make.node(name, age=10**7), make.lease(name, renewed=10**6)))
    api.add(*(requests := [make.bootstrap(name, name=f"csr-{name}") for name in names]))
    assert "3 wait" in live("audit", settings=settings).out
    preview = live("audit", "--recover", settings=settings)
    assert (preview.status, preview.out.count("Recovered")) == (0, 3)

    with ThreadPoolExecutor() as pool:
        arguments = ("run", "--once", "--recover", "--node", "master-*", "-o", "json")
        command = pool.submit(live, *arguments, settings=settings, user="approver")
        wait_for(lambda: [r for r in plane.requests_by("approver") if "leases/master-1" in r["requestURI"]], "a look")
        # This one only looked silent.
        api.patch(make.lease("master-1", 0), {"spec": make.lease("master-1", 0)["spec"]})
        wait_for(lambda: api.verdict(requests[0]), "the recovery", timeout=120)
        assert not command.done()
        api.add(serving := make.serving("master-0", "master-0"))
        result = command.result()

    verdicts = {item["name"]: item["reason"] for item in json.loads(result.out)["items"]}
    assert verdicts == {
        "csr-master-0": "Recovered",
        "csr-master-1": "NodeExists",
        serving["metadata"]["name"]: "HostVerified",
    }
    assert (result.status, api.verdict(requests[1]), api.verdict(requests[2])) == (1, None, None)
    first_look = next(r for r in plane.requests_by("approver") if "leases/master-0" in r["requestURI"])
    approved_at = api.get(path_of(requests[0]))["status"]["conditions"][0]["lastUpdateTime"]
    assert parse_time(approved_at) - parse_time(first_look["requestReceivedTimestamp"]) >= 39


def test_a_request_that_comes_before_its_instance_is_approved_and_shapes_no_call(plane, api, moto, relay, start):
    daemon = start(settings=AWS, env=ec2.environment(relay.url))
    api.add(make.node(name := "ip-10-0-0-5.us-east-2.compute.internal"), early := make.serving(name, name, "10.0.0.5"))
    plane.plant(make.bootstrap(f"junk-{n}") for n in range(1000))
    daemon.reaches("csr_approver_pending_csrs", 1001, reason="NoHost")
    moto.launch("10.0.0.5")
    daemon.decided(early, "approve")
    assert 2 <= len(relay.calls) <= 20
    assert not [call for call in relay.calls if b"junk" in call.body or b"10-0-0-5" in call.body]


def test_a_hanging_cloud_delays_only_its_own_hosts(api, moto, relay, start):
    (launched,), answering = moto.launch("10.0.0.5"), threading.Event()
    relay.fault = lambda _: answering.wait(100) and None
    daemon = start(settings=AWS | {"policy": {"denyAfter": "0s"}}, env=ec2.environment(relay.url))
    api.add(*make.joined("cloudy", provider_id=ec2.provider_id(launched)), *make.joined("metal"))
    api.add(cloudy := make.serving("cloudy", "10.0.0.5"))
    daemon.decided(cloudy, "wait", "SourceUnavailable")
    api.add(metal := make.serving("metal", "metal"))
    daemon.decided(metal, "approve")
    answering.set()
    daemon.decided(cloudy, "approve")


def test_a_vcenter_that_goes_away_and_comes_back(api, vcenter, start, stack):
    daemon = start(settings={"vsphere": [vcenter.settings()]})
    source = f"vsphere/127.0.0.1:{vcenter.port}/DC0/vm"
    daemon.reaches("csr_approver_source_up", 1, source=source)
    vcenter.stop()
    api.add(make.node("infra-1"), csr := make.serving("infra-1", "192.0.2.21"))
    daemon.decided(csr, "wait", "SourceUnavailable")
    assert daemon.series("csr_approver_source_up", source=source) == [0]
    stack.enter_context(Simulator(vcenter.folder, port=vcenter.port)).boot(0, "infra-1", "192.0.2.21")
    daemon.decided(csr, "approve")
    assert daemon.logged("source available again")["source"] == source


def test_a_snapshot_has_cloud_data_and_no_credential(api, moto, vcenter, live, cli, tmp_path):
    (launched,), _ = moto.launch("10.0.0.5"), vcenter.boot(0, "infra-1", "192.0.2.21")
    api.add(make.node("infra-1", "infra-1", "192.0.2.21"), make.serving("infra-1", "192.0.2.21"))
    api.add(make.bootstrap(launched["PrivateDnsName"]))
    settings = AWS | {"vsphere": [vcenter.settings()]}
    text = live("snapshot", settings=settings, env=moto.env).out
    assert not [secret for secret in (PASSWORD, ec2.ACCESS_KEY, ec2.SECRET_KEY) if secret in text]
    (tmp_path / "snapshot.json").write_text(text)
    for command in ("audit", "forecast"):
        now = live(command, "-o", "json", settings=settings, env=moto.env)
        assert (now.status, cli(command, "-o", "json", "-f", tmp_path / "snapshot.json").out) == (0, now.out)


def test_doctor_finds_a_wrong_scope_and_a_refused_login_and_quotes_no_credential(api, moto, relay, vcenter, live):
    (launched,) = moto.launch(cluster="another")
    api.add(*make.joined("w1", provider_id=ec2.provider_id(launched)))
    (vcenter.folder / "password").write_text("wrong-secret")
    settings = AWS | {"vsphere": [vcenter.settings()]}
    result = live("doctor", "-v", settings=settings, user="approver", env=moto.env)
    assert result.status == 1
    assert "FAIL None of the linked Machines' instances is among EC2 instances tagged" in result.out
    assert "the login was refused" in " ".join(result.out.split())
    error = f"<Error><Code>AuthFailure</Code><Message>{ec2.ACCESS_KEY}</Message></Error>"
    body = f"<Response><Errors>{error}</Errors></Response>"
    relay.fault = lambda _: Refuse(401, body=body.encode())
    refused = live("doctor", "-v", settings=settings, user="approver", env=ec2.environment(relay.url))
    assert "AuthFailure" in refused.out
    assert not [secret for secret in ("wrong-secret", ec2.ACCESS_KEY) if secret in refused.out + refused.err]
