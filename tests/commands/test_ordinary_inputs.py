"""Files and settings that people really have, and that look right but are not."""

import io
import json
import tarfile

import pytest

from lab.objects import plain
from tests.world import instance, make

NODE, MACHINE = make.joined("w1", "192.0.2.1")
REQUEST = make.serving("w1", "w1", "192.0.2.1")
CLUSTER = [NODE, MACHINE, REQUEST]


def as_list(*items):
    return {"apiVersion": items[0]["apiVersion"], "kind": f"{items[0]['kind']}List", "items": list(items)}


@pytest.mark.parametrize(
    ("settings", "warning"),
    [
        (
            "policy: {floatingNetworks: [192.0.2.250/24]}",
            "means all of 192.0.2.0/24. For the one address, write 192.0.2.250/32",
        ),
        ("policy: {floatingNetworks: [{network: 192.0.2.250/24}]}", "means all of 192.0.2.0/24"),
        ("policy: {reservedNetworks: ['2001:db8::1/64']}", "means all of 2001:db8::/64"),
        ("", "config.yaml is empty, so the defaults apply"),
        ("policy: {denyAfter: 0}", "write `never`"),
        ("policy: {reservedNames: ['^fedora$']}", "can match no name"),
        ("policy: {ignoreNodes: ['^win-.*']}", "can match no name"),
        ("hosts: [{name: w2, addresses: [192.0.2.311]}]", "not valid IPs"),
        ("hostsFile: empty.yaml", "empty.yaml: is empty"),
        ("hostsFile: cut.yaml", "cut.yaml: is empty"),
        ("hostsFile: mistyped.yaml", "not valid IPs"),
    ],
)
def test_doubtful_settings_still_open_with_a_warning(cli, save, settings, warning):
    for name, text in {"empty": "", "cut": "hosts:\n", "mistyped": "- {name: w2, addresses: [192.0.2.311]}"}.items():
        save(text, f"{name}.yaml")
    for command in ("audit", "forecast", "hosts"):
        result = cli(command, "-f", save(CLUSTER), "--config", save(settings, "config.yaml"))
        assert (result.status, warning in result.err) == (0, True), result.err


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("apiVersion: v1\nkind: ConfigMap", "unknown key apiVersion"),
        ("config: {policy: {deny: false}}", "init -o settings"),
        ("approver: {providerRegex: ^node-}", "docs/migrating.md"),
        ("hosts: [{name: w1, ip: 192.0.2.1}]", "unknown key ip; the keys are name, addresses"),
        ("polcy: {}", "policy"),
        (
            '{"policy": {}, "hosts": [' + '{"name": "padding"},' * 60_000 + '{"name": "w1"}], "policy": {}}',
            "given twice",
        ),
    ],
    ids=lambda text: text[:20],
)
def test_what_is_not_settings_is_named_for_what_it_is(cli, save, text, cause):
    result = cli("audit", "-f", save(CLUSTER), "--config", save(text, "config.yaml"))
    assert result.status == 2
    assert cause in result.err


def test_an_unrelated_file_in_a_bundle_is_skipped(cli, save):
    save(
        json.dumps([{"groupVersion": "v1", "resources": [{"name": "nodes", "kind": "Node"}]}]), "bundle/resources.json"
    )
    assert "1 approve" in cli("audit", "-f", save(CLUSTER, "bundle/all.json").parent).out


@pytest.mark.parametrize("compression", ["", "gz", "bz2", "xz"])
def test_every_compression_of_a_tar_is_read(cli, save, compression):
    archive = io.BytesIO()
    with tarfile.open(fileobj=archive, mode=f"w:{compression}") as tar:
        tar.add(save(CLUSTER), "must-gather/all.yaml")
    assert "1 approve" in cli("audit", "-f", save(archive.getvalue(), f"archive.tar.{compression}".rstrip("."))).out


def test_cluster_info_is_read_without_its_logs_whatever_a_pod_printed(cli, save):
    section = "logs for container c of pod default/p ===="
    forged = f"==== END {section}\n{json.dumps(as_list(make.node('forged')))}"
    logs = f"==== START {section}\n{forged}\n==== END {section}"
    text = "\n".join([json.dumps(as_list(NODE), indent=4), logs, json.dumps(as_list(MACHINE))])
    items = json.loads(cli("forecast", "-o", "json", "-f", save(text)).out)["items"]
    assert [(item["node"], item["verdict"]) for item in items] == [("w1", "approve")]


def test_an_insights_archive_whose_nodes_have_no_kind(cli, save):
    save(
        {key: value for key, value in NODE.items() if key not in ("kind", "apiVersion")}, "archive/config/node/w1.json"
    )
    assert "1 approve" in cli("forecast", "-f", save(MACHINE, "archive/config/machines/w1.json").parents[2]).out


def test_reshaped_ec2_output_gets_advice_on_query_and_not_on_kubectl(cli, save):
    flat = [{key: instance("i-1", "192.0.2.1")[key] for key in ("InstanceId", "PrivateIpAddress")}]
    result = cli("audit", "-f", save(CLUSTER), "-f", save(json.dumps(flat), "instances.json"))
    assert (result.status, "--query" in result.err, "kubectl" in result.err) == (2, True, False)


def test_all_counts_what_it_would_have_held_and_what_it_could_not_check(cli, save):
    approved = [make.settled(make.serving(name, name), "Approved") for name in ("w1", "w2", "gone")]
    text = " ".join(cli("audit", "--all", "-f", save([NODE, MACHINE, make.node("w2"), *approved])).out.split())
    assert "1 approved, although nothing vouches for them today; 1 approved, and could not be checked" in text


def test_a_must_gather_of_a_healthy_cluster_has_no_requests(cli, save):
    result = cli("audit", "-f", save([NODE, MACHINE], "must-gather/nodes.yaml").parent)
    assert (result.status, "A healthy cluster often has none" in result.err) == (0, True)


def test_yaml_that_starts_like_json(cli, save):
    assert cli("audit", "-f", save(CLUSTER), "--config", save('{"policy": {deny: false}}', "config.yaml")).status == 0


def test_admitted_hosts_are_read_from_a_dump(cli, save):
    hosts = plain("v1", "ConfigMap", "hosts", "other", data={"hosts.yaml": "- {name: w1, addresses: [192.0.2.1]}"})
    config = ("--config", save("hostsConfigMap: other/hosts", "config.yaml"))
    assert cli("audit", "-f", save([NODE, REQUEST, hosts]), *config).status == 0
    assert "kubectl -n other get configmap hosts" in cli("audit", "-f", save([NODE, REQUEST]), *config).err


def test_explain_lists_as_passed_only_the_checks_that_ran(cli, save):
    (item,) = json.loads(cli("explain", REQUEST["metadata"]["name"], "-o", "json", "-f", save([NODE, REQUEST])).out)[
        "items"
    ]
    assert (
        item["checks"].items()
        >= {"NoHost": "failed", "BadSAN": "ok", "UnknownAddress": "not run", "HostTaken": "not run"}.items()
    )
