import asyncio

import pytest
import uvloop

from approver.errors import SourceError
from approver.kube.client import connect
from approver.sources.probes import handshake
from lab import pki
from lab.servers import endless_tls_server, tls_server

CA = pki.authority()


@pytest.mark.parametrize("run", [asyncio.run, uvloop.run])
def test_a_kubelet_port_that_never_stops_sending_is_cut_off(run):
    with endless_tls_server() as port:
        assert "its handshake is over 128 KiB" in run(handshake.look_at("127.0.0.1", port, CA.pem)).cause


def test_so_is_an_api_server(save):
    async def ask(client):
        try:
            await client.get("/version")
        finally:
            await client.aclose()

    with endless_tls_server() as port:
        parts = {
            "clusters": [{"name": "c", "cluster": {"server": f"https://127.0.0.1:{port}"}}],
            "current-context": "c",
        }
        kubeconfig = save(parts | {"contexts": [{"name": "c", "context": {"cluster": "c"}}]})
        with pytest.raises(SourceError, match="its handshake is over 128 KiB"):
            asyncio.run(ask(connect(str(kubeconfig))))


def test_a_certificate_with_1000_long_names_is_still_read(tmp_path):
    files = pki.issue(CA, "w1", [f"{'x' * 60}.{number}.example" for number in range(1000)]).save(tmp_path / "kubelet")
    with tls_server(files) as port:
        assert len(asyncio.run(handshake.look_at("127.0.0.1", port, CA.pem)).sans) == 1000
