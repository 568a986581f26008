import json

import yaml

from approver.model.evidence import Untrusted
from lab import pki
from tests.shapes import Network, node, request_of
from tests.world import EXAMPLE, make


def flowing(text):
    return " ".join(text.split())


def test_json_has_the_documented_shape_and_yaml_the_same(cli):
    result = cli("audit", "-f", EXAMPLE, "-o", "json", "--node", "worker-2")
    machine = "Machine openshift-machine-api/worker-2"
    assert json.loads(result.out) == {
        "items": [
            {
                "name": "csr-9hm2c",
                "kind": "serving",
                "node": "worker-2",
                "requester": "system:node:worker-2",
                "created": "2026-01-15T11:59:15Z",
                "state": "pending",
                "verdict": "approve",
                "reason": "HostVerified",
                "message": f"Every SAN is an address of {machine}",
                "hint": "",
                "held": None,
                "headStart": None,
                "findings": [],
                "evidence": [{"value": "worker-2", "source": machine}, {"value": "192.0.2.12", "source": machine}],
                "fix": None,
            }
        ],
        "summary": {"approve": 1, "wait": 0, "deny": 0, "ignore": 0},
    }
    assert (result.status, result.err) == (0, "Settings: the built-in defaults\n")
    assert yaml.safe_load(cli("audit", "-f", EXAMPLE, "-o", "yaml", "--node", "worker-2").out) == json.loads(result.out)


def test_the_table_folds_fits_and_gives_each_hint_once(cli, save):
    name = "a-very-long-node-name-" * 2 + "x." + "sub." * 20 + "example"
    dump = save([*(make.bootstrap(name, name=f"node-csr-{'x' * 60}{n}") for n in range(3)), make.bootstrap("w2")])
    table = cli("audit", "-f", dump).out
    assert table.split()[:6] == ["NAME", "AGE", "KIND", "NODE", "VERDICT", "REASON"]
    assert max(map(len, table.splitlines())) <= 100
    assert (table.count("bootstrap "), table.count("(x3)"), table.count("Hint:")) == (2, 1, 1)
    assert cli("audit", "-f", dump, "-o", "wide").out.count("bootstrap ") == 4


def test_filters_and_the_pointer_to_once(cli):
    assert "run --once" in cli("audit", "-f", EXAMPLE).out
    denied = cli("audit", "-f", EXAMPLE, "--verdict", "deny")
    assert ("0 approve, 0 wait, 1 deny" in denied.out, "run --once" in denied.out) == (True, False)
    assert cli("audit", "-f", EXAMPLE, "--node", "none")[:2] == (0, "No request matches.\n")


def test_only_a_nodes_newest_and_recent_denial_is_shown(cli, save):
    def denied(node, name, age):
        return make.settled(make.bootstrap(node, name=name, age=age), "Denied", age=age)

    dump = save([denied("a", "older", 60), denied("a", "newest", 0), denied("b", "long-ago", 301)])
    assert [item["name"] for item in json.loads(cli("audit", "-f", dump, "-o", "json").out)["items"]] == ["newest"]


def test_all_flags_what_we_would_have_refused_whenever_it_was(cli, save):
    csrs = [
        make.bootstrap("w1", age=9999),
        make.bootstrap("localhost"),
        make.serving("w1", "192.0.2.9"),
        make.serving("gone", "gone"),
    ]
    dump = save([*make.joined("w1"), *(make.settled(csr, "Approved") for csr in csrs)])
    assert cli("audit", "-f", dump).status == 0
    result = cli("audit", "-f", dump, "--all", "-o", "json")
    assert result.status == 1
    wrong = {item["reason"] for item in json.loads(result.out)["items"] if item["review"] == "wrong"}
    assert wrong == {"Localhost", "UnknownAddress"}


def test_hostile_text_stays_text_in_every_report(cli, save):
    name = "x\x1b[2J\n\x9b\u202e[bold]$(id)"
    dump = save([make.bootstrap("w1", name=name, pem=pki.request_pem(pki.node_subject(name)))], "dump.json")
    for arguments in (["audit"], *(["audit", "-o", style] for style in ("wide", "json", "yaml")), ["explain", name]):
        result = cli(*arguments, "-f", dump)
        assert result.status == 1
        assert all(line.isprintable() for line in result.out.split("\n"))
    assert "csr-approver explain 'x" in cli("audit", "-f", dump).out


def test_explain_shows_each_check_each_san_and_the_real_owner(cli):
    result = cli("explain", "csr-bn6cg", "-v", "-f", EXAMPLE)
    assert result.status == 1
    assert "WeakKey" not in cli("explain", "csr-bn6cg", "-f", EXAMPLE).out
    for part in (
        "Subject: O=system:nodes, CN=system:node:worker-3",
        "192.0.2.13 Machine openshift-machine-api/worker-3",
        "192.0.2.12 nothing vouches for it",
        "ok WeakKey",
        "failed AddressConflict",
        "192.0.2.12 is listed by Machine openshift-machine-api/worker-2, of Node worker-2",
        "What to do",
    ):
        assert part in flowing(result.out)


def test_explain_finds_another_domain_and_another_namespace(cli, save):
    cluster = [make.machine("a", "w1.a.example"), make.machine("b", "w1.b.example", namespace="elsewhere")]
    config = save({"machines": [{"api": "machine.openshift.io", "namespace": "openshift-machine-api"}]}, "c.yaml")
    result = cli(
        "explain",
        "w1.b.example",
        "-f",
        save([*cluster, make.bootstrap("w1.b.example")]),
        "--config",
        config,
        "-o",
        "json",
    )
    domain, namespace = json.loads(result.out)["items"][0]["nearMisses"]
    assert domain == "w1.b.example is like w1.a.example of Machine openshift-machine-api/a, but for the domain"
    assert "Machine elsewhere/b" in namespace


def test_explain_takes_a_node_and_suggests_a_name(cli):
    assert "the next serving request of Node worker-2" in cli("explain", "node/worker-2", "-v", "-f", EXAMPLE).out
    missing = cli("explain", "csr-bn6cq", "-f", EXAMPLE)
    assert (missing.status, "Did you mean csr-bn6cg?" in missing.err) == (2, True)


def test_forecast_finds_the_node_that_will_fail_and_drafts_a_list_that_mends_it(cli, save):
    dump = save([*make.joined("w1", "192.0.2.1"), make.node("w2", "w2.corp", "192.0.2.2")])
    result = cli("forecast", "-f", dump, "-o", "json")
    assert [(item["name"], item["reason"]) for item in json.loads(result.out)["items"]] == [
        ("w1", "HostVerified"),
        ("w2", "NoHost"),
    ]
    assert result.status == 1
    save(cli("forecast", "-f", dump, "--verdict", "wait", "-o", "hosts").out, "hosts.yaml")
    assert cli("forecast", "-f", dump, "--config", save({"hostsFile": "hosts.yaml"}, "c.yaml")).status == 0


def test_half_a_surrogate_pair_in_a_dump_is_escaped_in_yaml(cli, save):
    dump = save([make.node("w1", provider_id="\ud800"), make.bootstrap("w1", name="\ud800")], "dump.json")
    assert 'providerID: "\\uD800"' in cli("forecast", "-f", dump, "-o", "hosts").out
    assert 'name: "\\uD800"' in cli("audit", "-f", dump, "-o", "yaml").out


def test_a_forecast_says_that_a_node_with_no_ip_will_file_no_request(cli, save):
    result = cli("forecast", "-f", save(make.joined("w1")))
    assert (result.status, "lists no IP, so its kubelet will file no serving request" in result.out) == (1, True)


def test_the_cure_for_a_failed_handshake_comes_before_the_host_entry_that_avoids_it(cli, save):
    worker = node("w1", "10.0.0.11")
    snapshot = Network({"10.0.0.11": Untrusted("it does not verify")}).snapshot(worker, request_of(worker))
    printed = cli("audit", "-f", save(snapshot, "snapshot.json")).out
    assert printed.index("kubeletCA") < printed.index("`hosts`")
