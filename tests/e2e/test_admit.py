"""`admit`, `hosts`, and how commands find the installed daemon."""

import json
import shlex
from subprocess import PIPE, Popen

import pytest
import yaml

from lab import objects
from lab.api import Api, RefusedError, in_parallel, path_of
from lab.objects import Objects
from lab.processes import COMMAND
from lab.release import Release

make = Objects()
LIST = {"hostsConfigMap": "other/hosts"}


def stored(api):
    return {
        entry["name"]: entry
        for entry in yaml.safe_load(api.get("/api/v1/namespaces/other/configmaps/hosts")["data"]["hosts.yaml"])
    }


@pytest.fixture
def admit(live):
    return lambda *arguments, **more: live("admit", *arguments, settings=LIST, user="admin", **more)


def test_after_a_default_install_one_command_serves_every_node(plane, api, live, namespace, stack, tmp_path):
    release = stack.enter_context(Release(plane, {}, namespace))
    down = live("doctor", "-v", user="admin")
    assert (down.status, "FAIL No pod runs, and no replica holds the Lease" in down.out) == (1, True)
    daemon = stack.enter_context(release.run(tmp_path))
    requests = [make.serving(f"w{n}", f"w{n}", f"192.0.2.{n}") for n in (1, 2)]
    api.add(*(make.node(f"w{n}", f"w{n}", f"192.0.2.{n}") for n in (1, 2)), *requests)
    assert "csr-approver admit w1 --address 192.0.2.1" in daemon.decided(requests[0], "wait", "NoHost")["hint"]

    done = live("admit", "--all", "--yes", "--reason", "checked the rack", user="admin")
    assert (done.status, f"Settings: configmap:{namespace}/csr-approver; admitted hosts:" in done.err) == (0, True)
    for csr in requests:
        daemon.decided(csr, "approve", "HostVerified")
    assert live("doctor", "-v", user="admin").status == 0

    release.upgrade({"logLevel": "warning"})
    api.delete(make.node("w2"))
    listed = json.loads(live("hosts", "-o", "json", user="admin").out)["items"]
    assert [(host["name"], host["state"]) for host in listed] == [("w1", "joined"), ("w2", "Node gone")]
    api.add(again := make.bootstrap("w2"))
    daemon.decided(again, "wait", "OutsideJoinWindow")

    hosts = objects.plain("v1", "ConfigMap", "csr-approver-hosts", namespace)
    with pytest.raises(RefusedError, match="403"):
        Api(plane.port, plane.ca_file, plane.account_token(namespace, "csr-approver")).patch(hosts, {"data": {}})


def test_commands_believe_only_an_install_and_ask_which_of_two(plane, api, live, namespace, stack):
    look_alike = objects.plain("v1", "ConfigMap", "csr-approver", "other", data={"config.yaml": "hosts: [{name: w1}]"})
    look_alike["metadata"]["labels"] = {"app.kubernetes.io/name": "csr-approver"}
    api.add(look_alike, make.bootstrap("w1"))
    unbelieved = live("explain", "node/w1", "-v", user="admin")
    assert (unbelieved.status, "Settings: the built-in defaults" in unbelieved.err) == (1, True)

    cloud = {"hetzner": [{"labelSelector": "a=b", "tokenFile": "/etc/hetzner/token", "endpoint": "http://127.0.0.1:1"}]}
    stack.enter_context(Release(plane, {"hosts": [{"name": "w1"}], "config": cloud}, namespace, "one"))
    believed = live("explain", "node/w1", "-v", user="admin")
    assert "passes every check" in believed.out
    assert "Cannot read Hetzner servers labelled a=b: only the daemon reads it" in believed.err

    stack.enter_context(Release(plane, {}, namespace, "two"))
    unsure = live("explain", "node/w1", "-v", user="admin")
    assert (unsure.status, f"--config configmap:{namespace}/two-csr-approver" in unsure.err) == (2, True)


def test_run_once_uses_the_installed_settings_and_sends_no_local_file(plane, api, live, namespace, stack):
    cloud = [{"labelSelector": "a=b", "tokenFile": "/etc/hetzner/token", "endpoint": "http://127.0.0.1:1"}]
    stack.enter_context(
        Release(plane, {"config": {"policy": {"reservedNames": ["api*"]}, "hetzner": cloud}}, namespace)
    )
    api.add(make.machine("m", "api-1"), reserved := make.bootstrap("api-1"), make.bootstrap("unknown"))
    result = live("run", "--once", user="admin")
    assert (api.verdict(reserved), f"Settings: configmap:{namespace}/" in result.err) == (
        ("Denied", "ReservedName"),
        True,
    )
    assert "only the daemon reads it" in " ".join(result.out.split())


def test_nothing_is_written_without_confirmation(api, admit):
    api.add(make.node("w1", "192.0.2.1"))
    assert "asks for 192.0.2.1 (from its Node)" in admit("w1", "--dry-run").out
    assert [admit("w1", input=answer).status for answer in ("n\n", "")] == [2, 2]
    assert not api.exists("/api/v1/namespaces/other/configmaps/hosts")
    assert admit("w1", "--reason", "mine", input="y\n").status == 0
    assert stored(api)["w1"].items() >= {"addresses": ["192.0.2.1"], "admittedBy": "admin", "reason": "mine"}.items()
    assert (admit("--remove", "w9").status, admit("--remove", "w1").status, stored(api)) == (2, 0, {})


def test_no_node_gets_its_neighbours_name_or_ip(api, admit):
    api.add(*make.joined("known", "192.0.2.1"), make.node("honest", "192.0.2.2"), make.node("quiet", "192.0.2.3"))
    wishes = {
        "a": "192.0.2.1",
        "b": "honest",
        "c": "kubernetes.default",
        "d": "192.0.2.9",
        "e": "192.0.2.9",
        "f": "192.0.2.3",
    }
    for name, wish in wishes.items():
        api.add(make.node(name), make.serving(name, wish))
    result = admit("--all", "--yes")
    assert (result.status, result.out.count("REFUSED")) == (1, 7)
    assert list(stored(api)) == ["honest"]


def test_admits_at_the_same_time_lose_nothing_and_give_no_address_twice(api, admit, live, tmp_path):
    (config := tmp_path / "shared.yaml").write_text(json.dumps(LIST))
    wishes = [("w1", "192.0.2.1"), ("w2", "192.0.2.2"), ("w3", "192.0.2.3"), ("w4", "192.0.2.3")]
    results = in_parallel(
        lambda wish: live("admit", wish[0], "--address", wish[1], "-y", "--config", config, user="admin"), wishes
    )
    assert [result.status == 0 for result in results] in ([True, True, True, False], [True, True, False, True])
    assert sorted(entry["addresses"] for entry in stored(api).values()) == [[f"192.0.2.{n}"] for n in (1, 2, 3)]


def test_an_address_that_was_given_away_while_the_operator_was_asked_is_refused(plane, api, admit, save):
    flags = ("--address", "192.0.2.1", "--config", save(LIST, "own.yaml"), "--kubeconfig", plane.kubeconfig("admin"))
    with Popen([*COMMAND, "admit", "slow", *flags], stdin=PIPE, stdout=PIPE, stderr=PIPE, text=True) as slow:
        assert slow.stdout.readline() == "slow\n"
        assert admit("quick", "--address", "192.0.2.1", "--yes").status == 0
        _, error = slow.communicate("y\n")
    assert (slow.returncode, "belongs to admitted host quick" in error, list(stored(api))) == (2, True, ["quick"])


def test_the_command_of_a_fix_works_as_it_is_printed(api, start, live):
    api.add(
        make.node("w1"),
        make.machine("m", "192.0.2.1", link="w1"),
        csr := make.serving("w1", "w1", "192.0.2.1", "100.64.0.1"),
    )
    daemon = start(settings=LIST)
    daemon.decided(csr, "wait")
    (line,) = (
        line
        for line in live("explain", csr["metadata"]["name"], settings=LIST).out.splitlines()
        if line.startswith("csr-approver admit")
    )
    result = live(*shlex.split(line)[1:], "--yes", settings=LIST, user="admin")
    assert (result.status, "is Machine openshift-machine-api/m" in result.out) == (0, True)
    daemon.decided(csr, "approve")


def test_a_list_that_is_not_yaml_keeps_the_last_good_one_and_is_never_overwritten(api, start, admit):
    api.add(hosts := objects.plain("v1", "ConfigMap", "hosts", "other", data={"hosts.yaml": "- name: w1\n- name: w2"}))
    daemon = start(settings=LIST)
    api.patch(hosts, {"data": {"hosts.yaml": "- [w1"}})
    daemon.logged("source not reloaded", source="admitted")
    api.add(make.node("w1"), serving := make.serving("w1", "w1"), joining := make.bootstrap("w2"))
    daemon.decided(serving, "approve")
    daemon.decided(joining, "approve")
    assert (admit("w3", "--yes").status, api.get(path_of(hosts))["data"]) == (2, {"hosts.yaml": "- [w1"})


def test_an_entry_with_a_typo_is_set_aside_alone_holds_its_name_and_can_be_removed(api, start, admit):
    text = "- {name: good}\n- {name: typo, adresses: [192.0.2.1]}\n- {nam: nameless}"
    api.add(objects.plain("v1", "ConfigMap", "hosts", "other", data={"hosts.yaml": text}), make.machine("m", "backed"))
    api.add(make.node("thief"), make.serving("thief", "typo"))
    daemon = start(settings=LIST)
    api.add(
        *(joins := [make.bootstrap(name) for name in ("good", "backed")]), held := make.with_token("typo", "a", "typo")
    )
    for csr in joins:
        daemon.decided(csr, "approve")
    assert "entry 2 (typo) is set aside: unknown key adresses" in daemon.lines("object set aside")[0]["error"]
    assert "adresses" in daemon.decided(held, "wait", "SourceUnavailable")["message"]
    assert "belongs to admitted host typo" in admit("thief", "--yes").out
    assert "--address typo" not in daemon.output()

    assert admit("new", "--yes").status == 0
    written = yaml.safe_load(api.get("/api/v1/namespaces/other/configmaps/hosts")["data"]["hosts.yaml"])
    assert written[0] == {"nam": "nameless"}
    assert written[-1] == {"name": "typo", "adresses": ["192.0.2.1"]}
    assert admit("--remove", "typo").status == 0
    daemon.decided(held, "approve")
