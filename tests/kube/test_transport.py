import json
from base64 import b64encode

import pytest

from approver.errors import InputError, SourceError
from approver.kube.connection import connect
from lab import pki
from tests.servers import tls_server

CA = pki.authority()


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
@pytest.mark.filterwarnings("ignore:Unverified HTTPS")
def test_the_server_is_verified_as_kubectl_would(kubeconfig, save, tmp_path, pair, cluster, trusted):
    cluster = {"certificate-authority": str(save(CA.pem, "ca.crt"))} | cluster
    # This server says nothing after the handshake.
    with tls_server(pair.save(tmp_path / "api")) as port, pytest.raises(SourceError) as error:
        connect(kubeconfig(port, **cluster)).get("/version", timeout=1)
    assert ("CERTIFICATE_VERIFY_FAILED" not in str(error.value)) == trusted


def test_a_ca_that_is_no_certificate_is_named_at_once(kubeconfig, save):
    with pytest.raises(InputError, match="cannot be used: its CA, client certificate or key"):
        connect(kubeconfig(1, **{"certificate-authority": str(save("junk", "ca.crt"))}))


def test_a_client_certificate_and_an_exec_plugin_log_in(plane, tmp_path):
    def user_of(credentials):
        review = connect(str(plane.kubeconfig(credentials))).post(
            "/apis/authentication.k8s.io/v1/selfsubjectreviews", {"kind": "SelfSubjectReview"}
        )
        return review["status"]["userInfo"]["username"]

    files = pki.issue(plane.ca, "w1", ["w1"]).save(tmp_path / "client")
    certificate, key = (b64encode(path.read_bytes()).decode() for path in files)
    assert user_of({"client-certificate-data": certificate, "client-key-data": key}) == "system:node:w1"
    version = {"apiVersion": "client.authentication.k8s.io/v1"}
    answer = json.dumps(version | {"kind": "ExecCredential", "status": {"token": plane.tokens["auditor"]}})
    assert user_of({"exec": version | {"command": "echo", "args": [answer]}}) == "auditor"
