import copy
import gzip
import io
import json
import shutil
import sys
import tarfile

import pytest
import yaml

from approver import documents
from tests.world import CASES, EXAMPLE, EXPECTED, instance, make

TEXT = EXAMPLE.read_text()
ITEMS = yaml.safe_load(TEXT)["items"]
KINDS = {item["kind"]: item["apiVersion"] for item in ITEMS}


def without(obj, *keys):
    return {key: value for key, value in obj.items() if key not in keys}


def typed_list(kind):
    items = [without(item, "kind", "apiVersion") for item in ITEMS if item["kind"] == kind]
    return {"apiVersion": KINDS[kind], "items": items, "kind": f"{kind}List"}


def as_v1beta1(item):
    if item["kind"] != "CertificateSigningRequest":
        return item
    return item | {"apiVersion": "certificates.k8s.io/v1beta1", "spec": without(item["spec"], "signerName")}


def with_older_copies(step):
    older = [without(item, "status") | {"metadata": item["metadata"] | {"resourceVersion": "9"}} for item in ITEMS]
    newer = [item | {"metadata": item["metadata"] | {"resourceVersion": "10"}} for item in ITEMS]
    return copy.deepcopy((older + newer)[::step])


FORMS = {
    "JSON": json.dumps({"items": ITEMS, "kind": "List"}, indent=4),
    "a bare JSON array": json.dumps(ITEMS),
    "JSON objects in a row": "\n".join(map(json.dumps, ITEMS)),
    "YAML documents": yaml.dump_all(ITEMS, explicit_start=True) + "---\n",
    "lists whose items have no kind": "".join(json.dumps(typed_list(kind)) for kind in KINDS),
    "CRLF": TEXT.replace("\n", "\r\n"),
    "BOM": TEXT.encode("utf-8-sig"),
    "PowerShell's YAML": TEXT.replace("\n", "\r\n").encode("utf-16"),
    "PowerShell's JSON": json.dumps(ITEMS).encode("utf-16"),
    "v1beta1": list(map(as_v1beta1, ITEMS)),
    "older copies first": with_older_copies(1),
    "older copies last": with_older_copies(-1),
    "other kinds": [*ITEMS, {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "p"}}],
}


@pytest.fixture
def audit(cli):
    return lambda *files: cli("audit", "-o", "json", *(part for file in files for part in ("-f", file)))


@pytest.mark.parametrize("case", EXPECTED)
def test_example_clusters(cli, case):
    files = [("--config" if file.stem == "config" else "-f", file) for file in (CASES / case).iterdir()]
    result = cli("audit", "--now", "2026-01-15T12:00:00Z", "-o", "json", *(part for pair in files for part in pair))
    expected = EXPECTED[case]
    (item,) = (item for item in json.loads(result.out)["items"] if item["name"] == expected["csr"])
    assert (item["verdict"], item["reason"]) == (expected["verdict"], expected["reason"]), expected["why"]
    assert result.status == (expected["verdict"] in ("wait", "deny"))
    assert all(finding["message"] and finding["hint"] for finding in item["findings"])


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_clean_files_result(audit, save, form):
    assert audit(save(FORMS[form])) == audit(EXAMPLE)


def test_gzip(audit, save):
    assert audit(save(gzip.compress(TEXT.encode()), "dump.yaml.gz")) == audit(EXAMPLE)


def test_standard_input(audit, monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(TEXT.encode("utf-16"))))
    assert audit("-") == audit(EXAMPLE)


@pytest.mark.parametrize("packing", ["", "gztar", "zip"])
def test_a_must_gather(audit, save, tmp_path, packing):
    folders = {
        "Node": "cluster-scoped-resources/core/nodes",
        "CertificateSigningRequest": "cluster-scoped-resources/certificates.k8s.io/certificatesigningrequests",
        "Machine": "namespaces/openshift-machine-api/machine.openshift.io/machines",
    }
    for item in ITEMS:
        save(item, f"gather/image/{folders[item['kind']]}/{item['metadata']['name']}.yaml")
    for name, junk in {
        "timestamp": "2026",
        "namespaces/x/pods/p/p.yaml": "kind: Node\n[",
        "etcd_info/broken.json": "{",
        "cluster-scoped-resources/core/nodes/._worker-2.yaml": "\0\5",
    }.items():
        save(junk, f"gather/image/{name}")
    path = shutil.make_archive(tmp_path / "packed", packing, tmp_path / "gather") if packing else tmp_path / "gather"
    before = sorted(tmp_path.rglob("*"))
    assert audit(path) == audit(EXAMPLE)
    assert sorted(tmp_path.rglob("*")) == before


BOMB = "a0: &a0 [x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(60))
REFUSED = {
    "Its line 1 is '$ kubectl get": "$ kubectl get csr -o yaml\n" + TEXT,
    "Its line 1 is '-----BEGIN CERT": "-----BEGIN CERTIFICATE REQUEST-----\nMIIB\n",
    "has no kind": [without(item, "kind", "apiVersion") for item in ITEMS],
    "Its line 1 is 'NAME ": "NAME        AGE   SIGNERNAME\ncsr-bn6cg   2m    kubernetes.io/kubelet-serving\n",
    "the file is truncated": json.dumps({"items": ITEMS})[:-40],
    "is empty": "",
    "no Kubernetes object": "No resources found\n",
    "not JSON or YAML": b"\x7fELF\x02\x01\x01\x00",
    "aliases expand beyond the limit": BOMB,
    "nested deeper than the limit": "[" * 100_000,
    "is nested deeper": '{"a":' * 100_000,
    "is not a time": TEXT.replace("2026-01-15T11:56:00Z", "yesterday"),
    "Upgrade csr-approver": {"apiVersion": "csr-approver/v2", "kind": "Snapshot"},
}


@pytest.mark.parametrize("cause", REFUSED)
def test_bad_input_names_the_file_the_cause_and_the_remedy(audit, save, cause):
    result = audit(path := save(REFUSED[cause]))
    assert (result.status, result.out) == (2, "")
    assert all(part in result.err for part in (f"Error: {path}", cause, "kubectl get csr,nodes -o"))


def test_yaml_cut_at_any_line_is_refused(audit, save):
    lines = TEXT.splitlines(keepends=True)
    assert {audit(save("".join(lines[:count]))).status for count in range(len(lines))} == {2}


def test_a_cut_archive_a_missing_file_and_a_huge_one(audit, save, tmp_path):
    with tarfile.open(tmp_path / "whole.tgz", "w:gz") as archive:
        archive.add(EXAMPLE, "dump.yaml")
    assert "the archive is truncated" in audit(save((tmp_path / "whole.tgz").read_bytes()[:-9], "cut.tgz")).err
    assert "No such file" in audit(tmp_path / "missing").err
    with (tmp_path / "huge").open("wb") as huge:
        huge.truncate(documents.MAX_BYTES + 1)
    assert "over the size limit of 1024 MiB" in audit(tmp_path / "huge").err


def test_a_dump_with_no_nodes_or_machines_warns(audit, save):
    result = audit(save([make.bootstrap("w1")]))
    assert ("has no Nodes" in result.err, "has no Machines" in result.err) == (True, True)
    assert "kubectl get machines.machine.openshift.io -A" in result.err
    assert "Warning" not in audit(EXAMPLE).err


def test_an_empty_list_is_a_cluster_with_nothing_pending(cli, save):
    assert cli("audit", "-f", save([]))[:2] == (0, "No request is pending.\n")


def test_ec2_output_is_a_source_and_a_configured_cloud_without_data_is_unavailable(cli, audit, save):
    dump = save([make.bootstrap("i-1")])
    ec2 = save({"Reservations": [{"Instances": [instance("i-1", "10.0.0.1")]}]}, "ec2.json")
    assert "EC2 instance i-1" in audit(dump, ec2).out
    config = save({"aws": [{"region": "us-east-2", "clusterName": "prod"}]}, "config.yaml")
    assert "SourceUnavailable" in cli("audit", "-f", dump, "--config", config).out


def test_a_dump_makes_no_lookup_and_says_so(cli, save):
    config = save(
        {"dns": {"namePattern": ".*", "networks": ["192.0.2.0/24"], "nameservers": ["127.0.0.1:1"]}}, "c.yaml"
    )
    result = cli("audit", "-o", "json", "-f", save([make.node("w1"), make.serving("w1", "w1")]), "--config", config)
    assert "Cannot resolve w1: -f opens no connection" in result.out


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("kind: Machine", "kind: machine", "is machine, which should be Machine"),
        ("kind: Node", "kind: \uff2eode.", "which should be Node"),
        ("apiVersion: v1\nitems", "```yaml\napiVersion: v1\nitems", "Remove the ``` lines"),
        ("apiVersion: v1\nitems", "// mine\napiVersion: v1\nitems", "Remove the // comments"),
        ("apiVersion: v1\nitems", "apiVersion:\xa0v1\nitems", "no-break spaces"),
    ],
)
def test_a_slip_in_pasting_or_editing_is_named(cli, save, old, new, cause):
    result = cli("audit", "-f", save(EXAMPLE.read_text().replace(old, new, 1)))
    assert (result.status, cause in result.err) == (2, True), result.err
