import pytest

from approver.cli import compat
from approver.cli.run import run
from approver.commands.reading import other_approvers
from approver.commands.reading.settings_file import SettingsFile
from approver.errors import InputError
from approver.sections.values import matcher


def translate(line, document=None, program="csr-approver"):
    arguments = other_approvers.as_our_arguments(program, ["run", *line.split()], run)
    flags = run.make_context("run", arguments[1:], default_map=compat.defaults_of(program)).params
    file = other_approvers.Foreign.take_from(flags).apply(
        SettingsFile("my.yaml", document), has_file=document is not None
    )
    return file.validate(), flags


def test_no_foreign_flag_changes_nothing():
    settings, flags = translate("")
    assert (settings.as_document(), flags["leader_elect"]) == (SettingsFile().validate().as_document(), None)


@pytest.mark.parametrize(
    ("line", "apis"),
    [
        (
            "--api-group-version=machine.openshift.io/v1beta1,cluster.x-k8s.io",
            ["machine.openshift.io/v1beta1", "cluster.x-k8s.io"],
        ),
        ("--apigroup cluster.x-k8s.io", ["cluster.x-k8s.io"]),
        ("-v=4 -logtostderr", ["machine.openshift.io"]),
    ],
)
def test_machine_apis(line, apis):
    settings, _ = translate(f"{line} --machine-namespace=ns --management-cluster-kubeconfig=/k")
    assert [(entry.api, entry.namespace, str(entry.kubeconfig)) for entry in settings.machines] == [
        (api, "ns", "/k") for api in apis
    ]
    assert not settings.node_client_cert.disabled


def test_the_provider_regex_is_a_search_and_turns_the_dns_rules_on_for_serving_requests_only():
    settings, _ = translate(r"--provider-regex=node-\d|^db$")
    assert [matcher(settings.dns.name_pattern)(name) for name in ("a-node-1.x", "db", "db.x")] == [True, True, False]
    assert (settings.dns.max_names, settings.dns.resolve, settings.node_client_cert.disabled) == (1, True, True)
    assert not translate("--provider-regex=a", {})[0].node_client_cert.disabled


@pytest.mark.parametrize("spelling", ["1", "t", "T", "TRUE", "true", "True", "0", "f", "F", "FALSE", "false", "False"])
def test_gos_booleans_as_flags_and_variables(spelling, monkeypatch):
    monkeypatch.setenv("BYPASS_HOSTNAME_CHECK", spelling)
    settings, flags = translate(
        f"--provider-ip-prefixes=10.0.0.0/8 --skip-deny-step={spelling} --leader-election={spelling}"
    )
    meaning = spelling[0] in "1tT"
    assert (not settings.policy.deny, not settings.dns.hostname_check, flags["leader_elect"]) == (meaning,) * 3


@pytest.mark.parametrize(
    ("line", "document"),
    [
        ("--skip-deny-step", {"policy": {"deny": True}}),
        ("--max-expiration-sec=3600", {"policy": {"maxLifetime": "2h"}}),
        ("--provider-ip-prefixes=10.0.0.0/8", {"dns": {"namePattern": "a", "networks": ["192.0.2.0/24"]}}),
        ("--machine-namespace=a", {"machines": [{"api": "cluster.x-k8s.io", "namespace": "b"}]}),
        ("--apigroup=machine.openshift.io", {"machines": [{"api": "cluster.x-k8s.io"}]}),
        ("--apigroup=a --api-group-version=b", None),
        ("--leader-election --leader-elect=false", None),
        ("--workload-cluster-kubeconfig=a --kubeconfig=b", None),
    ],
)
def test_a_contradiction_is_an_error(line, document):
    with pytest.raises(InputError, match="contradicts"):
        translate(line, document)


def test_the_same_value_in_other_words_is_none():
    assert translate("--max-expiration-sec=3600", {"policy": {"maxLifetime": "1h"}})[0].policy.max_lifetime == 3600
    networks = {"dns": {"namePattern": "a", "networks": ["10.0.0.0/8", "::/0"]}}
    assert len(translate("--provider-ip-prefixes=::/0,10.0.0.0/8", networks)[0].dns.networks) == 2


@pytest.mark.parametrize(
    ("host", "port", "address"),
    [("", "9191", ":9191"), ("::1", "9191", "[::1]:9191"), (":9", "", ":9"), ("", "tcp://a:1", None)],
)
def test_metrics_variables(monkeypatch, host, port, address):
    monkeypatch.setenv("METRICS_BIND_ADDRESS", host)
    monkeypatch.setenv("METRICS_PORT", port)
    assert translate("")[1]["metrics_bind_address"] == address


def test_under_its_name_cluster_machine_approvers_defaults_apply(monkeypatch):
    _, flags = translate("", program="machine-approver")
    assert (flags["metrics_bind_address"], flags["health_probe_bind_address"]) == ("127.0.0.1:9191", "0")
    assert (flags["leader_elect"], flags["leader_elect_lease_duration"]) == (True, 137)
    monkeypatch.setenv("METRICS_PORT", "9")
    _, flags = translate("--leader-elect=false", program="machine-approver")
    assert (flags["metrics_bind_address"], flags["leader_elect"]) == (":9", False)


def test_hypershifts_command_line_reads_machines_from_the_pods_own_cluster(monkeypatch):
    line = "--workload-cluster-kubeconfig=/guest --apigroup=cluster.x-k8s.io --tls-min-version=VersionTLS13"
    with pytest.raises(InputError, match="this is no pod"):
        translate(line)
    monkeypatch.setenv("KUBERNETES_SERVICE_HOST", "127.0.0.1")
    settings, flags = translate(f"{line} --tls-cipher-suites=A,B", {"nodeclientcert": {"disabled": True}})
    assert (flags["kubeconfig"], flags["metrics_tls_1_3"], settings.node_client_cert.disabled) == ("/guest", True, True)
    assert str(settings.machines[0].kubeconfig) == "/var/run/secrets/kubernetes.io/serviceaccount"


def test_a_mounted_config_that_cannot_be_read_leaves_client_requests_alone(monkeypatch, tmp_path):
    # Root reads any mode, so the file is made unreadable by linking it to nowhere.
    (mount := tmp_path / "config.yaml").symlink_to("..data/config.yaml")
    monkeypatch.setattr(other_approvers, "USUAL_MOUNT", str(mount))
    settings, flags = translate(f"--config={mount}")
    assert (flags["config"], settings.node_client_cert.disabled) == (None, True)
