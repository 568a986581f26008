"""Custom resources, Proxmox and Hetzner, in the daemon and in snapshots."""

import json

from lab import records
from lab.objects import Objects
from lab.release import Release

make = Objects()


def test_every_preset_under_the_charts_rbac(plane, api, live, cli, save, namespace, stack, tmp_path):
    settings = {"resources": [records.settings(preset) | {"namespace": "other"} for preset in records.BUILDERS]}
    daemon = stack.enter_context(stack.enter_context(Release(plane, {"config": settings}, namespace)).run(tmp_path))
    for number, (preset, build) in enumerate(records.BUILDERS.items(), start=1):
        api.add(joining := make.bootstrap(preset))
        api.add(build(preset, f"192.0.2.{number}"))
        daemon.decided(joining, "approve", "HostVerified")
        api.add(
            make.node(preset, preset, f"192.0.2.{number}"), serving := make.serving(preset, preset, f"192.0.2.{number}")
        )
        daemon.decided(serving, "approve", "HostVerified")
    api.add(records.agent("unapproved", "192.0.2.9", in_service=False), waiting := make.bootstrap("unapproved"))
    daemon.decided(waiting, "wait", "NoHost")

    snapshot = live("snapshot", settings=settings).out
    assert "bmc-login" not in snapshot
    assert "4 approve, 0 wait" in cli("forecast", "-f", save(snapshot)).out

    api.add(records.bare_metal_host("", "") | {"metadata": {"name": "blank", "namespace": "other"}})
    assert "BareMetalHost other/blank: maps to nothing" in live("doctor", "-v", user="admin").out


def test_a_host_that_appears_after_its_request_in_proxmox_and_hetzner(api, start, live, cli, save, pve, project):
    pve.add("old", assigned="10.0.0.9")
    settings = {"proxmox": [pve.settings()], "hetzner": [project.settings()]}
    daemon = start(settings=settings)
    api.add(vm := make.bootstrap("vm"), server := make.bootstrap("server"), make.node("old", "10.0.0.9"))
    for csr in (vm, server):
        daemon.decided(csr, "wait", "NoHost")
    pve.add("vm")
    project.add("server", "10.1.0.1")
    assert "Proxmox VM vm (101)" in daemon.decided(vm, "approve")["message"]
    assert "Hetzner server server (1)" in daemon.decided(server, "approve")["message"]

    status, snapshot, warnings = live("snapshot", settings=settings)
    assert status == 0, warnings
    assert [host["name"] for host in json.loads(cli("hosts", "-o", "json", "-f", save(snapshot)).out)["items"]] == [
        "old",
        "server",
        "vm",
    ]
    assert "1 approve" in cli("forecast", "-f", save(snapshot)).out

    pve.grant_only("Pool.Audit")
    project.token = "revoked"
    report = live("doctor", "-v", settings=settings, user="approver")
    text = " ".join(report.out.split())
    assert (report.status, "privilege VM.Audit" in text, "the Read permission" in text) == (1, True, True)
    assert "secret-of-the" not in snapshot + daemon.output() + text


def test_a_flood_of_requests_causes_no_more_calls(plane, start, pve, project):
    pve.add("old", assigned="10.0.0.9", reported="10.0.0.9")
    plane.plant(make.bootstrap(f"junk-{number}") for number in range(300))
    daemon = start(settings={"proxmox": [pve.settings()], "hetzner": [project.settings()]})
    daemon.reaches("csr_approver_pending_csrs", 300, reason="NoHost")
    daemon.wait_until(lambda: len(project.calls) >= 2, "a second sweep")
    assert (len(project.calls) < 10, 0 < len(pve.pve.requests) < 20) == (True, True)
