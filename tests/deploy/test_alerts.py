"""The rules under `promtool test rules`, always with two replicas. A sample is a minute."""

import json
import re
import subprocess

import pytest
import yaml

from lab import tools
from lab.deploy import DEPLOY
from tests.world import ROOT

FILE = DEPLOY / "prometheus-rules.yaml"
RULES = {
    rule["alert"].removeprefix("CSRApprover"): rule for rule in yaml.safe_load(FILE.read_text())["groups"][0]["rules"]
}
W1 = 'node_stuck_seconds{node="w1",kind="serving",reason="NoHost",'
HEALTHY = {
    "build_info{": "1x200",
    "leader{": "1x200",
    "unissued_csrs{": "0x200",
    "nodes_at_risk{": "0x200",
    'source_up{source="nodes",': "1x200",
    'foreign_approvals_total{reason="Localhost",': "0x200",
}
# Series that differ from HEALTHY, the alert's labels, and the minutes when it is quiet, firing and quiet again.
CASES = {
    "NodeStuck": (
        {W1: "0+60x50 stale"},
        {"node": "w1", "kind": "serving", "reason": "NoHost"},
        10,
        [11, 15, 16, 31, 46],
        52,
    ),
    "Localhost": (
        {'node_stuck_seconds{node="localhost",kind="bootstrap",reason="Localhost",': "0+60x20 stale"},
        {"node": "localhost", "reason": "Localhost"},
        0,
        [2, 15],
        22,
    ),
    "NotSigned": ({"unissued_csrs{": "2x10 0x100"}, {}, 4, [6], 12),
    "SourceDown": ({'source_up{source="nodes",': "0x20 1x100"}, {"source": "nodes"}, 14, [16], 22),
    "NodesAtRisk": ({"nodes_at_risk{": "3x70 0x100"}, {}, 59, [61], 72),
    "CertificateNotRenewed": (
        {'kubelet_certificates{status="Expiring",': "1x20 0x100"},
        {"status": "Expiring"},
        4,
        [6],
        22,
    ),
    "CertificateWrong": (
        {'kubelet_certificates{status="WrongNode",': "2x20 0x100"},
        {"status": "WrongNode"},
        14,
        [16],
        22,
    ),
    "Bypassed": ({'foreign_approvals_total{reason="Localhost",': "0x5 1x100"}, {"reason": "Localhost"}, 5, [7], 40),
    "CAExpiring": ({"ca_expiry_timestamp_seconds{": "7776600x20 99999999x100"}, {}, 9, [12], 22),
    "GroupNearlyFull": ({'group_used_ratio{group="w",': "0.9x20 0.5x100"}, {"group": "w"}, 14, [16], 22),
    "RevocationLifted": ({"lifted_revocations_total{": "0x5 1x100"}, {}, 5, [7], 40),
    "DeletedNodeRenewed": ({"deleted_node_renewals_total{": "0x5 1x100"}, {}, 5, [7], 40),
    "UnverifiedApproval": (
        {'unverified_approvals_total{reason="NodeExists",': "0x5 1x100"},
        {"reason": "NodeExists"},
        5,
        [7],
        40,
    ),
    "ClusterUnreachable": (
        {'cluster_up{workload_cluster="a/b",': "0x20 1x100"},
        {"workload_cluster": "a/b"},
        14,
        [16],
        22,
    ),
    "ClusterUnguarded": (
        {
            'cluster_guarded{workload_cluster="a/b",': "0x5 stale _x14 1x100",
            'cluster_guard_expected{workload_cluster="a/b",': "1x200",
        },
        {"workload_cluster": "a/b"},
        14,
        [16],
        22,
    ),
    "Flood": ({f'pending_csrs{{kind="bootstrap",reason="{r}",': "300x20 stale" for r in "AB"}, {}, 9, [11], 22),
    "NoLeader": ({"leader{": "0x10 1x100"}, {}, 4, [6], 12),
    "Absent": ({"build_info{": "_x20 1x100"}, {}, 14, [16], 22),
}


def promtool_test(tmp_path, series, firing, clusters=None, rules=FILE):
    """`firing` gives, for some minutes, the labels of each alert that must fire then."""
    inputs = [
        {"series": f'csr_approver_{start}{cluster}instance="{replica}",pod="{replica}"}}', "values": values}
        for cluster, own in (clusters or {"": series}).items()
        for start, values in (HEALTHY | own).items()
        for replica in "ab"
    ]
    expression = 'sum without (alertstate) (ALERTS{alertstate="firing"})'

    def samples(alerts):
        return [
            {"labels": "{" + ",".join(f'{k}="{v}"' for k, v in labels.items()) + "}", "value": 1} for labels in alerts
        ]

    checks = [
        {"expr": expression, "eval_time": f"{at}m", "exp_samples": samples(alerts)} for at, alerts in firing.items()
    ]
    test = {"interval": "1m", "input_series": inputs, "promql_expr_test": checks}
    (tmp_path / "test.yaml").write_text(yaml.dump({"rule_files": [str(rules)], "tests": [test]}))
    return subprocess.run(
        [tools.find("promtool"), "test", "rules", tmp_path / "test.yaml"], capture_output=True, text=True
    )


@pytest.mark.parametrize("name", RULES)
def test_each_alert_fires_once_and_alone_and_clears(name, tmp_path):
    series, labels, before, during, after = CASES[name]
    alert = labels | RULES[name]["labels"] | {"alertname": RULES[name]["alert"]}
    done = promtool_test(tmp_path, series, {before: [], after: []} | {minute: [alert] for minute in during})
    assert done.returncode == 0, done.stdout + done.stderr
    assert promtool_test(tmp_path, series, {during[0]: []}).returncode == 1
    assert all(f"$labels.{label} " in RULES[name]["annotations"]["summary"] for label in labels)


@pytest.mark.parametrize("name", [name for name in RULES if name != "Absent"])
def test_a_healthy_cluster_does_not_hide_anothers_alert(name, tmp_path):
    series, labels, _, during, _ = CASES[name]
    alert = labels | RULES[name]["labels"] | {"alertname": RULES[name]["alert"], "cluster": "sick"}
    done = promtool_test(tmp_path, {}, {during[0]: [alert]}, {'cluster="sick",': series, 'cluster="well",': {}})
    assert done.returncode == 0, done.stdout + done.stderr


def test_an_alert_keeps_firing_when_a_certificate_expires_and_its_kubelet_shows_none(tmp_path):
    series = {
        'kubelet_certificates{status="Expiring",': "1x20 0x100",
        'kubelet_certificates{status="NoCertificate",': "0x20 1x30 0x70",
    }
    alert = {"alertname": "CSRApproverCertificateNotRenewed", "severity": "warning"}
    expiring, none = (alert | {"status": status} for status in ("Expiring", "NoCertificate"))
    firing = {20: [expiring], 22: [expiring], 25: [expiring], 27: [expiring, none], 35: [none], 53: []}
    done = promtool_test(tmp_path, series, firing)
    assert done.returncode == 0, done.stdout + done.stderr


def test_the_manuals_rule_finds_one_absent_cluster_among_many(tmp_path):
    (rule,) = re.findall(r"```yaml\n# Prometheus rule\n(.*?)```", (ROOT / "docs/monitoring.md").read_text(), re.DOTALL)
    (tmp_path / "rules.yaml").write_text(yaml.dump({"groups": [{"name": "own", "rules": yaml.safe_load(rule)}]}))
    clusters = {'cluster="gone",': {"build_info{": "1x10 stale"}, 'cluster="well",': {}}
    firing = {10: [], 30: [{"alertname": "CSRApproverAbsent", "cluster": "gone", "severity": "critical"}]}
    done = promtool_test(tmp_path, {}, firing, clusters, tmp_path / "rules.yaml")
    assert done.returncode == 0, done.stdout + done.stderr


@pytest.mark.parametrize(
    "series",
    [
        {"build_info{": "_x3 1x200", "leader{": "_x3 0 1x200", 'source_up{source="nodes",': "_x3 0 1x200"},
        {W1: "0+60x6 stale", 'pending_csrs{kind="serving",reason="NoHost",': "1x60"},
        {'unverified_approvals_total{reason="NoHost",': "0+1x100"},
        {'cluster_guarded{workload_cluster="a/b",': "0x99", 'cluster_guard_expected{workload_cluster="a/b",': "0x99"},
        {'kubelet_certificates{status="Unreachable",': "3x99", 'kubelet_certificates{status="Valid",': "9x99"},
    ],
    ids=[
        "a new install",
        "a spot instance that died",
        "another approver that admits nodes by design",
        "a fleet with no guard",
        "unreachable kubelets",
    ],
)
def test_nothing_fires_for(series, tmp_path):
    done = promtool_test(tmp_path, series, {minute: [] for minute in range(90)})
    assert done.returncode == 0, done.stdout + done.stderr


def test_each_alert_has_a_runbook_and_nodes_at_risk_never_pages():
    headings = re.findall(r"^### (CSRApprover\w+)$", (ROOT / "docs/monitoring.md").read_text(), re.MULTILINE)
    assert [rule["annotations"]["runbook_url"] for rule in RULES.values()] == [
        f"docs/monitoring.md#{h.lower()}" for h in headings
    ]
    assert RULES["NodesAtRisk"]["labels"] == {"severity": "info"}


def test_no_figure_on_the_dashboard_outlives_the_daemon():
    panels = json.loads((ROOT / "deploy/chart/files/dashboard.json").read_text())["panels"]
    assert {target.get("instant") for panel in panels if panel["type"] == "stat" for target in panel["targets"]} == {
        True
    }
