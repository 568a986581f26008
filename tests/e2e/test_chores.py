"""One command for each chore of a cluster with no inventory, and what each one tells the operator."""

import json
import shlex
import subprocess
from base64 import b64decode
from hashlib import sha256

import pytest
import yaml
from cryptography.hazmat.primitives.serialization import Encoding, PublicFormat

from lab import objects, tools
from lab.daemon import run_command
from lab.objects import Objects
from lab.plane import ControlPlane
from lab.release import Release

make = Objects()
LIST = {"hostsConfigMap": "other/hosts"}
GROUP = {"name": "workers", "nodes": ["w*"], "networks": ["192.0.2.0/24"], "join": "token", "maxNodes": 9}
SECRETS = "/api/v1/namespaces/kube-system/secrets"


@pytest.fixture
def command(live):
    return lambda *arguments, user="admin", **settings: live(*arguments, settings=LIST | settings, user=user)


def stored(command):
    return {entry["name"]: entry for entry in yaml.safe_load(command("hosts", "-o", "hosts").out)}


def secret_of(api, token):
    data = api.get(f"{SECRETS}/bootstrap-token-{token[:6]}")["data"]
    return {key: b64decode(value).decode() for key, value in data.items()}


def test_two_nodes_that_swapped_addresses_are_admitted_together_and_keep_their_reason(api, command):
    api.add(make.node("w2", "192.0.2.2"), make.node("w3", "192.0.2.3"))
    assert command("admit", "--all", "-y", "--reason", "rack 4").status == 0
    for name, ip in (("w2", "192.0.2.3"), ("w3", "192.0.2.2")):
        api.patch(node := make.node(name, ip), {"status": node["status"]}, "/status")
        api.add(make.serving(name, ip))

    everyone = command("admit", "--all", "-y").out
    assert "Every Node has a host" not in everyone
    assert "w2 (AddressConflict), w3 (AddressConflict)" in everyone
    assert command("admit", "w2", "-y").status == 1
    assert command("admit", "w2", "w3", "-y").status == 0
    assert {name: (entry["addresses"], entry["reason"]) for name, entry in stored(command).items()} == {
        "w2": (["192.0.2.3"], "rack 4"),
        "w3": (["192.0.2.2"], "rack 4"),
    }
    assert command("audit").status == 0


def test_a_network_is_no_address(command):
    refused = command("admit", "w1", "--address", "192.0.2.0/24", "-y")
    assert (refused.status, "is a network" in refused.err, stored(command)) == (2, True, {})
    assert command("admit", "w1", "--address", "192.0.2.7/24", "-y").status == 0
    assert stored(command)["w1"]["addresses"] == ["192.0.2.7"]


def test_admit_does_not_promise_a_join_that_needs_a_bound_token(command):
    told = command("admit", "w1", "-y", policy={"requireBoundCredential": True}).out
    assert ("may join" in told, "csr-approver token w1" in told) == (False, True)
    assert "may join until" in command("admit", "w1", "-y").out


def test_an_old_node_is_named_as_what_blocks_a_reinstall(api, command):
    api.add(make.node("w1", "192.0.2.1", ready=False))
    for arguments in (("token", "w1"), ("admit", "w1", "-y")):
        assert "kubectl delete node w1" in command(*arguments).err
    assert "kubectl delete node" not in command("token", "w2").err


def test_removing_a_node_deletes_its_tokens_or_says_that_it_may_not(api, command):
    own, other = (
        command("token", name, "--address", ip).out for name, ip in (("a1", "192.0.2.1"), ("a2", "192.0.2.2"))
    )
    assert command("admit", "--remove", "a1").status == 0
    assert [api.exists(f"{SECRETS}/bootstrap-token-{token[:6]}") for token in (own, other)] == [False, True]

    api.add(objects.role("editor", ("", "configmaps,nodes,services", "*")))
    api.add(binding := objects.binding("editor", "editor", "User", "auditor"))
    limited = command("admit", "--remove", "a2", user="auditor")
    api.delete(binding)
    assert (limited.status, "could still work" in limited.err, stored(command)) == (1, True, {})


def test_a_token_with_an_address_leads_to_both_certificates_and_opens_nothing_to_others(api, command, start):
    api.add(shared := make.bootstrap("w1"))
    token, daemon = command("token", "w1", "--address", "192.0.2.1").out, start(settings=LIST)
    daemon.decided(shared, "wait", "OutsideJoinWindow")
    api.add(own := make.with_token("w1", token[:6], "w1"))
    daemon.decided(own, "approve")
    api.add(make.node("w1", "192.0.2.1"), serving := make.serving("w1", "w1", "192.0.2.1"))
    daemon.decided(serving, "approve")

    before = len(api.items(SECRETS))
    taken = command("token", "w2", "--address", "192.0.2.1")
    assert (taken.status, taken.out, len(api.items(SECRETS))) == (1, "", before)


def test_a_groups_token_may_last_forever_and_comes_as_a_join_line(plane, api, command):
    words = shlex.split(command("token", "--group", "workers", "--ttl", "0", "-o", "join", nodeGroups=[GROUP]).out)
    key = plane.ca.key.public_key().public_bytes(Encoding.DER, PublicFormat.SubjectPublicKeyInfo)
    assert words[:4] == ["kubeadm", "join", f"127.0.0.1:{plane.port}", "--token"]
    assert words[5:] == ["--discovery-token-ca-cert-hash", f"sha256:{sha256(key).hexdigest()}"]
    secret = secret_of(api, words[4])
    assert (secret["auth-extra-groups"].split(",")[1], "expiration" in secret) == (
        "system:bootstrappers:group:workers",
        False,
    )

    assert "They have: workers" in command("token", "--group", "wrokers", nodeGroups=[GROUP]).err
    assert "admits nobody" in command("token", "--group", "workers", nodeGroups=[GROUP | {"join": "never"}]).err


def test_hosts_and_doctor_name_what_is_left_over_and_what_is_listed_twice(api, command):
    api.add(gone := make.node("gone", "192.0.2.1"), make.node("both", "192.0.2.2"))
    command("admit", "--all", "-y")
    command("admit", "late", "--join-for", "0s", "-y")
    api.delete(gone)
    in_git = {"hosts": [{"name": "both", "addresses": ["192.0.2.9"]}]}

    listed = command("hosts", "-o", "json", **in_git)
    states = {host["name"]: host["state"] for host in json.loads(listed.out)["items"]}
    assert states == {"both": "joined", "gone": "Node gone", "late": "not joined"}
    checks = json.loads(command("doctor", "-o", "json", **in_git).out)["items"]
    for told in (listed.err, " ".join(check["message"] for check in checks if check["status"] == "warn")):
        assert "csr-approver admit --remove gone" in told
        assert "both is listed differently" in told


def test_doctor_names_a_guard_that_outlived_its_daemon_and_the_command_removes_it():
    with ControlPlane(crds=()) as plane:
        Release(plane, {"guard": {"enabled": True}})
        admin = ("--kubeconfig", plane.kubeconfig("admin"))
        plane.api.delete(objects.plain("apps/v1", "Deployment", "csr-approver", "csr-approver"))
        plane.api.delete(objects.plain("v1", "ConfigMap", "csr-approver", "csr-approver"))

        done = run_command("doctor", "-v", *admin)
        assert (done.returncode, "FAIL The guard csr-approver lets only" in done.stdout) == (1, True)
        (removal,) = (line.split() for line in done.stdout.splitlines() if "kubectl delete" in line)
        subprocess.run([tools.find("kubectl"), *removal[1:], *admin], check=True)
        assert "guard" not in run_command("doctor", "-v", *admin).stdout


def test_init_and_install_are_all_that_a_cluster_with_no_inventory_needs(plane, api, live, namespace, stack, tmp_path):
    api.add(*(make.node(f"node-{n}", f"node-{n}", f"192.0.2.{n}") for n in (1, 2)))
    proposed = live("init")
    assert (proposed.status, proposed.err.count("GroupVerified")) == (0, 2)
    assert "Cannot read deployments" in proposed.err
    assert {request["verb"] for request in plane.requests_by("auditor")} <= {"get", "list"}

    release = stack.enter_context(Release(plane, yaml.safe_load(proposed.out), namespace))
    daemon = stack.enter_context(release.run(tmp_path))
    api.add(own := make.serving("node-1", "node-1", "192.0.2.1"), neighbours := make.serving("node-2", "192.0.2.1"))
    daemon.decided(own, "approve", "GroupVerified")
    daemon.decided(neighbours, "wait", "AddressConflict")
