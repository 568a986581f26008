import asyncio
import threading
from contextlib import aclosing
from itertools import repeat

import pytest
import uvloop

from approver.errors import SourceError
from approver.kube.client import connect
from approver.sources.probes import handshake
from lab import pki
from lab.rubbish import Rubbish
from lab.servers import endless_tls_server, tls_server

CA = pki.authority()


@pytest.mark.parametrize("run", [asyncio.run, uvloop.run])
def test_a_kubelet_port_that_never_stops_sending_is_cut_off(run):
    with endless_tls_server() as port:
        assert "its handshake is over 128 KiB" in run(handshake.look_at("127.0.0.1", port, CA.pem)).cause


def client_of(save, server):
    cluster = {"server": server, "certificate-authority": str(save(CA.pem, "ca.crt"))}
    parts = {"clusters": [{"name": "c", "cluster": cluster}], "contexts": [{"name": "c", "context": {"cluster": "c"}}]}
    return connect(str(save(parts | {"current-context": "c"})))


def test_so_is_an_api_server(save):
    async def ask(client):
        async with aclosing(client):
            await client.get("/version")

    with endless_tls_server() as port, pytest.raises(SourceError, match="its handshake is over 128 KiB"):
        asyncio.run(ask(client_of(save, f"https://127.0.0.1:{port}")))


def test_a_certificate_with_1000_long_names_is_still_read(tmp_path):
    files = pki.issue(CA, "w1", [f"{'x' * 60}.{number}.example" for number in range(1000)]).save(tmp_path / "kubelet")
    with tls_server(files) as port:
        assert len(asyncio.run(handshake.look_at("127.0.0.1", port, CA.pem)).sans) == 1000


def test_a_watch_that_we_leave_is_cut_off_and_not_read_to_its_end(save, tmp_path):
    pki.issue(CA, "api", ["127.0.0.1"]).save(tmp_path / "server")
    ended = threading.Event()

    def events(_query):
        try:
            yield from repeat(b'{"type":"BOOKMARK","object":{}}\n')
        finally:
            ended.set()

    async def leave(client):
        async with aclosing(client):
            async with client.watch("/api/v1/nodes", {"watch": 1}, 60) as stream:
                await anext(stream)
            # A polite close would go on reading for 30 s.
            return await asyncio.to_thread(ended.wait, 20)

    with Rubbish(tmp_path, "nodes", events) as server:
        assert uvloop.run(leave(client_of(save, server.url)))
