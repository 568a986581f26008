import asyncio
import json
from base64 import b64encode
from contextlib import aclosing
from pathlib import Path

import pytest

from approver.errors import InputError, SourceError
from approver.kube.client import connect
from approver.kube.kubeconfig import find_target
from lab import pki
from lab.servers import tls_server

CA = pki.authority()


def call(kubeconfig, method, *arguments, **more):
    async def send():
        async with aclosing(connect(str(kubeconfig))) as client:
            return await getattr(client, method)(*arguments, **more)

    return asyncio.run(send())


@pytest.fixture
def kubeconfig(save):
    def kubeconfig(port, **cluster):
        config = {
            "clusters": [{"name": "c", "cluster": {"server": f"https://127.0.0.1:{port}", **cluster}}],
            "contexts": [{"name": "c", "context": {"cluster": "c"}}],
            "current-context": "c",
        }
        return str(save(config, "kubeconfig"))

    return kubeconfig


@pytest.mark.parametrize(
    ("pair", "cluster", "trusted"),
    [
        (pki.issue(CA, "api", ["127.0.0.1"], key_identifier=False), {}, True),
        (pki.issue(CA, "api", ["other.test"]), {}, False),
        (pki.issue(CA, "api", ["other.test"]), {"tls-server-name": "other.test"}, True),
        (pki.issue(pki.authority("other"), "api", ["127.0.0.1"]), {}, False),
        (pki.issue(pki.authority("other"), "api", ["other.test"]), {"insecure-skip-tls-verify": True}, True),
    ],
    ids=["no key identifier, as in older clusters", "another name", "that name expected", "another CA", "insecure"],
)
def test_the_server_is_verified_as_kubectl_would(kubeconfig, save, tmp_path, pair, cluster, trusted):
    cluster = {"certificate-authority": str(save(CA.pem, "ca.crt"))} | cluster
    # This server says nothing after the handshake.
    with tls_server(pair.save(tmp_path / "api")) as port, pytest.raises(SourceError) as error:
        call(kubeconfig(port, **cluster), "get", "/version", timeout=1)
    assert ("CERTIFICATE_VERIFY_FAILED" not in str(error.value)) == trusted


def test_a_ca_that_is_no_certificate_is_named_at_once(kubeconfig, save):
    with pytest.raises(InputError, match="cannot be used: its CA, client certificate or key"):
        connect(kubeconfig(1, **{"certificate-authority": str(save("junk", "ca.crt"))}))


def test_a_client_certificate_and_an_exec_plugin_log_in(plane, tmp_path):
    def user_of(credentials):
        review = call(
            plane.kubeconfig(credentials),
            "post",
            "/apis/authentication.k8s.io/v1/selfsubjectreviews",
            {"kind": "SelfSubjectReview"},
        )
        return review["status"]["userInfo"]["username"]

    files = pki.issue(plane.ca, "w1", ["w1"]).save(tmp_path / "client")
    certificate, key = (b64encode(path.read_bytes()).decode() for path in files)
    assert user_of({"client-certificate-data": certificate, "client-key-data": key}) == "system:node:w1"
    version = {"apiVersion": "client.authentication.k8s.io/v1"}
    answer = json.dumps(version | {"kind": "ExecCredential", "status": {"token": plane.tokens["auditor"]}})
    assert user_of({"exec": version | {"command": "echo", "args": [answer]}}) == "auditor"
    issued = {"clientCertificateData": files[0].read_text(), "clientKeyData": files[1].read_text()}
    answer = json.dumps(version | {"kind": "ExecCredential", "status": issued})
    assert user_of({"exec": version | {"command": "printf", "args": ["%s", answer]}}) == "system:node:w1"


@pytest.mark.parametrize(
    ("server", "no_proxy", "proxied"),
    [
        ("api.test", "", True),
        ("127.0.0.1:6443", "", False),
        ("localhost", "", False),
        ("a.api.test:6443", ".api.test", False),
        ("10.96.0.1", "x,10.96.0.0/12", False),
        ("api.corp.example", "*.corp.example", False),
        ("corp.example", "*.corp.example", True),
        ("corp.example", ".corp.example", True),
        ("api.test", "a,*", False),
        ("api.test", "api.test:443", False),
        ("api.test:6443", "api.test:443", True),
        ("[2001:db8::1]:6443", "[2001:db8::1]:6443", False),
        ("myapi.test", "api.test", True),
    ],
)
def test_the_environments_proxy_is_chosen_as_go_would(kubeconfig, monkeypatch, server, no_proxy, proxied):
    monkeypatch.setenv("HTTPS_PROXY", "127.0.0.1:1")
    monkeypatch.setenv("NO_PROXY", no_proxy)
    assert connect(kubeconfig(1, server=f"https://{server}")).login.proxy == ("http://127.0.0.1:1" if proxied else None)


def test_no_token_is_sent_to_an_http_server(plane):
    assert asyncio.run(connect(str(plane.kubeconfig("admin", "http://127.0.0.1:1"))).login.headers()) == []


def test_only_the_daemon_prefers_a_pods_account_to_the_users_own_kubeconfig(kubeconfig, monkeypatch, save, tmp_path):
    save(Path(kubeconfig(1)).read_text(), ".kube/config")
    monkeypatch.delenv("KUBECONFIG")
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("KUBERNETES_SERVICE_HOST", "127.0.0.2")
    servers = [find_target(None, None, pod_first=first).cluster.server for first in (False, True)]
    assert servers == ["https://127.0.0.1:1", "https://127.0.0.2:443"]
