"""The Proxmox source against fakepve."""

import time

import pytest

from approver.errors import SourceError
from approver.model.sources import unmetered
from approver.sources.proxmox import api, client
from lab import pki
from lab.objects import Objects
from tests.world import SWAPPED_UUID, UUID, World

make = Objects()
APPROVED = "approve HostVerified"


def swept(pve, *objects, **entry):
    world = World(*objects, proxmox=[pve.settings(**entry)])
    (sweep,) = world.settings.proxmox[0].inventories()
    cloud = sweep.connect(unmetered)
    world.index.apply(cloud.sweep())
    return world, cloud


def outcome(world, csr):
    return world.outcome(csr, time.time())


def test_cloud_init_is_the_operators_word_and_wins_over_a_guests_claim(pve):
    pve.add("w1", assigned="192.0.2.1")
    pve.add("w2", assigned="10.0.0.2")
    pve.add("w3", reported="10.0.0.2")
    world, _ = swept(pve, [make.node(f"w{number}") for number in (1, 2, 3)])
    assert outcome(world, make.serving("w1", "w1", "192.0.2.1")) == APPROVED
    assert outcome(world, make.serving("w2", "10.0.0.2")) == APPROVED
    assert outcome(world, make.serving("w3", "10.0.0.2")) == "wait AddressConflict"


@pytest.mark.parametrize(
    ("networks", "verdict"), [(["10.0.0.0/8"], "approve"), (["10.1.0.0/16"], "wait"), ([], "wait")]
)
def test_the_guest_agent_counts_only_inside_the_networks(pve, networks, verdict):
    vm = pve.add("w1", reported="10.0.0.1")
    world, _ = swept(pve, make.node("w1"), networks=networks)
    assert outcome(world, make.serving("w1", "10.0.0.1")).startswith(verdict)
    assert bool(vm.agent_requests) == bool(networks)


@pytest.mark.parametrize(
    ("provider_id", "expected"),
    [
        ("proxmox://lab/100", APPROVED),
        (f"proxmox://{UUID}", APPROVED),
        (f"proxmox://{SWAPPED_UUID.upper()}", APPROVED),
        ("proxmox://lab/101", "wait ProviderIDMismatch"),
    ],
)
def test_both_spellings_of_the_provider_id_are_one_vm(pve, provider_id, expected):
    pve.add("vm-name", assigned="10.0.0.1", config={"smbios1": f"uuid={UUID}"})
    machine = make.machine("m", "w1", link="w1", provider_id=f"proxmox://{UUID}")
    world, _ = swept(pve, make.node("w1", provider_id=provider_id), machine)
    assert outcome(world, make.serving("w1", "10.0.0.1")) == expected


def test_only_running_vms_in_scope_vouch(pve):
    pve.add("ours")
    pve.add("tagged", pool="another", config={"tags": "a;k8s"})
    pve.add("template", status="stopped", template=True)
    pve.add("stopped", status="stopped")
    names = ("ours", "tagged", "template", "stopped")
    by_pool, by_tag = swept(pve)[0], swept(pve, pool=None, tag="k8s")[0]
    assert [outcome(by_pool, make.bootstrap(name)) for name in names] == [
        APPROVED,
        "wait NoHost",
        "wait NoHost",
        "wait InstanceNotRunning",
    ]
    assert [outcome(by_tag, make.bootstrap(name)) for name in names[:2]] == ["wait NoHost", APPROVED]


def test_an_offline_hypervisor_is_not_no_such_host(pve):
    pve.add("w1")
    pve.add("w2", node="pve2")
    pve.pve.nodes["pve2"]["online"] = False
    world, _ = swept(pve)
    assert outcome(world, make.bootstrap("w1")) == APPROVED
    decision = world.decide(make.bootstrap("w2", age=9999), time.time())
    assert (decision.verdict, decision.reason, "is pve2 offline?" in decision.message) == (
        "wait",
        "SourceUnavailable",
        True,
    )


@pytest.mark.parametrize("missing", ["VM.Audit", "Pool.Audit", "VM.GuestAgent.Audit"])
def test_a_missing_right_is_named(pve, missing):
    # Without Pool.Audit, Proxmox leaves each VM's pool out. The simulator does not.
    pve.add("w1", reported="10.0.0.1", pool=None if missing == "Pool.Audit" else "k8s")
    pve.grant_only(*{"VM.Audit", "Pool.Audit", "VM.GuestAgent.Audit"} - {missing})
    with pytest.raises(SourceError, match=f"privilege {missing}"):
        swept(pve)


def test_a_refused_token_is_not_quoted_and_a_new_one_is_followed(pve):
    pve.add("w1")
    _, cloud = swept(pve)
    pve.pve.apitokens.clear()
    with pytest.raises(SourceError, match="the token was refused") as refusal:
        cloud.sweep()
    assert "secret-of" not in str(refusal.value)
    pve.rotate_token("new")
    assert len(cloud.sweep().items) == 1


def test_an_outage_and_a_slow_answer_are_errors_that_pass(pve, monkeypatch):
    monkeypatch.setattr(api, "TIMEOUT", 1)
    pve.add("w1")
    _, cloud = swept(pve)
    pve.stop()
    with pytest.raises(SourceError, match="the connection failed"):
        cloud.sweep()
    pve.start()
    pve.pve.time_scale = 1
    pve.pve.slow_network(2)
    with pytest.raises(SourceError, match="did not answer within 1s"):
        cloud.sweep()
    pve.pve.slow_network(0)
    assert len(cloud.sweep().items) == 1


def test_only_the_named_certificate_is_trusted(pve):
    pve.add("w1")
    assert swept(pve, caFile=None, thumbprint=pve.thumbprint)[0].index.has_hosts()
    pve.pve.requests.clear()
    for trust in ({}, {"thumbprint": "00" * 32}):
        with pytest.raises(SourceError, match="does not verify"):
            swept(pve, caFile=None, **trust)
    assert pve.pve.requests == []


def test_500_vms_fit_the_budget_and_a_second_sweep_is_one_call(pve):
    for number in range(500):
        pve.add(f"w{number}", reported=f"10.0.{number // 250}.{number % 250 + 1}")
    world, cloud = swept(pve, make.node("w499"))
    assert outcome(world, make.serving("w499", "10.0.1.250")) == APPROVED
    assert len(pve.pve.requests) == 1001 < api.CALLS_PER_MINUTE / 2
    cloud.sweep()
    assert len(pve.pve.requests) == 1002


def test_an_edited_cloud_init_address_stays_valid_until_the_vm_restarts(pve, monkeypatch):
    monkeypatch.setattr(client, "_DETAILS_SECONDS", -1)
    vm = pve.add("w1", assigned="10.0.0.1")
    _, cloud = swept(pve)
    vm.config["ipconfig0"] = "ip=10.0.0.2/16"
    assert [record.ips for record in cloud.sweep().items.values()] == [("10.0.0.1", "10.0.0.2")]
    monkeypatch.setattr(cloud, "_started", lambda *_: 1)
    assert [record.ips for record in cloud.sweep().items.values()] == [("10.0.0.2",)]


def test_a_ca_with_no_key_usage_is_trusted_as_proxmox_made_it(pve, tmp_path):
    ca = pki.authority(key_usage=False)
    pve.restart_with(*pki.issue(ca, "pve", [pve.pve.host]).save(tmp_path / "pve"))
    pve.add("w1", assigned="192.0.2.1")
    world, _ = swept(pve, make.node("w1"), caFile=str(ca.save(tmp_path / "old-ca")[0]))
    assert outcome(world, make.serving("w1", "w1", "192.0.2.1")) == APPROVED
