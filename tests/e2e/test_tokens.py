"""Bound tokens, and the record of each certificate."""

import json
import re
import subprocess
from base64 import b64decode
from hashlib import sha256

import pytest
from cryptography import x509
from cryptography.hazmat.primitives.serialization import Encoding, PublicFormat

from approver.kube.tokens import join_command
from lab import pki, tools
from lab.api import CSRS, Api
from lab.objects import Objects
from lab.processes import wait_for

make = Objects()
SECRET = "0123456789abcdef"


def test_token_prints_only_a_token_that_the_api_server_binds_to_the_node(plane, api, start, live):
    made = live("token", "W1.Corp.Example", "--ttl", "10m", user="admin")
    assert re.fullmatch(r"[a-z0-9]{6}\.[a-z0-9]{16}\n", made.out)
    holder, daemon = Api(plane.port, plane.ca_file, made.out.strip()), start()
    wait_for(lambda: holder.exists(CSRS), "the token to work")
    for csr in (own := make.bootstrap("w1.corp.example"), other := make.bootstrap("w1")):
        holder.send("POST", CSRS, csr)
    daemon.decided(own, "approve", "CredentialVerified")
    daemon.decided(other, "wait", "CredentialMismatch")


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [(["localhost"], "cannot be a node"), (["a:b"], "cannot be a node"), (["w1", "--ttl", "0"], "--ttl")],
)
def test_token_refuses(cli, arguments, cause):
    result = cli("token", *arguments)
    assert (result.status, result.out, cause in result.err) == (2, "", True)


def test_a_machine_refuses_its_neighbours_token_and_no_secret_is_kept(api, start, live, cli, save):
    settings = {"machines": [{"api": "cluster.x-k8s.io", "bindTokens": True}]}
    for name, token in (("w1", "aaaaaa"), ("w2", "bbbbbb")):
        api.add(*make.machine_with_token(name, f"{token}.{SECRET}", name))
    api.add(
        own := make.with_token("w1", "aaaaaa"),
        stolen := make.with_token("w2", "aaaaaa"),
        shared := make.bootstrap("w2"),
    )
    snapshot, audited = live("snapshot", settings=settings), live("audit", "-o", "json", settings=settings)
    assert cli("audit", "-o", "json", "-f", save(snapshot.out)).out == audited.out
    assert json.loads(audited.out)["summary"] == {"approve": 1, "wait": 2, "deny": 0, "ignore": 0}

    daemon = start(settings=settings)
    daemon.decided(own, "approve", "CredentialVerified")
    daemon.decided(stolen, "wait", "CredentialMismatch")
    daemon.decided(shared, "wait", "UnboundCredential")
    assert SECRET not in f"{snapshot}{audited}{daemon.output()}{daemon.metrics()}"


def test_the_log_says_who_got_which_names_for_which_key_and_from_whom(api, start):
    api.add(*make.joined("w1", "192.0.2.1"), *make.joined("w2", "192.0.2.2"))
    daemon = start()
    good = api.create(make.serving("w1", "w1", "192.0.2.1"))
    # As a kubelet does. Only then does the API server note which program writes to the request.
    posing = api.create(make.serving("w1", "192.0.2.2") | {"metadata": {"generateName": "csr-"}})
    daemon.decided(posing, "wait")
    api.approve(posing)
    ours, theirs = daemon.decided(good, "approve"), daemon.logged("settled")
    for line, csr, sans in ((ours, good, ["w1", "192.0.2.1"]), (theirs, posing, ["192.0.2.2"])):
        key = x509.load_pem_x509_csr(b64decode(csr["spec"]["request"])).public_key()
        digest = sha256(key.public_bytes(Encoding.DER, PublicFormat.SubjectPublicKeyInfo)).hexdigest()
        assert (line["uid"], line["requester"], line["sans"], line["key_sha256"]) == (
            csr["metadata"]["uid"],
            "system:node:w1",
            sans,
            digest,
        )
    assert {"value": "192.0.2.1", "source": "Machine openshift-machine-api/w1"} in ours["evidence"]
    assert (theirs["outcome"], theirs["verdict"], theirs["reason"]) == ("approved", "wait", "AddressConflict")
    assert (theirs["settled_as"], theirs["settled_by"]) == ("ByHand", "python-urllib3")
    assert daemon.metric("csr_approver_unverified_approvals_total", reason="AddressConflict") == 1
    assert len(daemon.lines("settled")) == 1


@pytest.mark.parametrize(
    ("server", "address"),
    [("api.example", "api.example:443"), ("[2001:db8::1]/", "'[2001:db8::1]:443'"), ("api:6443", "api:6443")],
)
def test_a_join_line_always_has_a_port(server, address):
    line = join_command(f"https://{server}", pki.authority().pem.encode(), "token", None)
    assert line.startswith(f"kubeadm join {address} --token")


def test_token_says_where_it_or_its_line_cannot_work_and_its_remedy_helps(plane, api, live, stack):
    assert "cannot work" not in live("token", "w1", user="admin").err
    # As on Talos: only another group may bootstrap, and neither of kubeadm's ConfigMaps exists.
    requesters = api.get("/apis/rbac.authorization.k8s.io/v1/clusterrolebindings/requesters")
    stack.callback(api.patch, requesters, {"subjects": requesters["subjects"]})
    api.patch(requesters, {"subjects": [{"kind": "Group", "name": "system:bootstrappers:nodes"}]})
    made = live("token", "w1", "-o", "join", user="admin")
    assert (made.status, made.out.startswith("kubeadm join")) == (0, True)
    assert "needs the ConfigMap kube-public/cluster-info and kube-system/kubeadm-config" in made.err
    remedy = made.err.partition("To allow it: kubectl ")[2].split()
    subprocess.run(
        [
            tools.find("kubectl"),
            *remedy,
            "--kubeconfig",
            plane.kubeconfig("admin"),
            "--cache-dir",
            plane.folder / "cache",
        ],
        check=True,
    )
    assert "cannot work" not in live("token", "w1", user="admin").err
