"""A kubeconfig means what it means to kubectl."""

import json
import os
import select
import socket
import socketserver
import subprocess
import threading
from base64 import b64encode

import pytest

from lab import tools
from lab.daemon import run_command
from lab.objects import Objects

make = Objects()


def edited(path, cluster=None, **top):
    config = json.loads(path.read_text()) | top
    config["clusters"][0]["cluster"] |= cluster or {}
    path.write_text(json.dumps(config))
    return path


def test_of_several_files_the_first_current_context_counts(plane, tmp_path):
    other = tmp_path / "other"
    other.write_text(plane.kubeconfig("nobody", "https://127.0.0.1:1").read_text().replace('"lab"', '"other"'))
    (empty := tmp_path / "empty").write_text('current-context: ""\n')
    env = {"KUBECONFIG": os.pathsep.join(map(str, (empty, plane.kubeconfig("auditor"), other, empty)))}
    shown = subprocess.check_output([tools.find("kubectl"), "config", "current-context"], env=env, text=True)
    assert (shown, run_command("audit", env=env).returncode) == ("lab\n", 0)


@pytest.mark.parametrize(
    ("acting", "status"), [({"as": "nobody"}, 2), ({"as": "x", "as-groups": ["system:masters"]}, 0)]
)
def test_impersonation(plane, live, acting, status):
    result = live("audit", user={"token": plane.tokens["admin"]} | acting)
    assert (result.status, 'User "nobody" cannot list' in result.err) == (status, status == 2)


def test_an_exec_plugin_that_failed_is_run_again(plane, api, start, tmp_path):
    version = {"apiVersion": "client.authentication.k8s.io/v1"}
    daemon = start(user={"exec": version | {"command": "cat", "args": [str(tmp_path / "answer")]}}, ready=False)
    assert "exec plugin cat exited with 1" in daemon.logged("source unavailable")["error"]
    answer = version | {"kind": "ExecCredential", "status": {"token": plane.tokens["approver"]}}
    (tmp_path / "answer").write_text(json.dumps(answer))
    api.add(make.node("w1"), csr := make.renewal("w1"))
    daemon.decided(csr, "approve")


def test_a_proxy_with_a_password(plane, stack):
    def tunnel(client, *_):
        if b"Basic " + b64encode(b"me:p@ss") not in client.recv(9999):
            client.sendall(b"HTTP/1.1 407 No\r\nContent-Length: 0\r\n\r\n")
            return
        with socket.create_connection(("127.0.0.1", plane.port)) as server:
            client.sendall(b"HTTP/1.1 200 OK\r\n\r\n")
            while data := (ready := select.select([client, server], [], [])[0][0]).recv(1 << 16):
                (server if ready is client else client).sendall(data)

    proxy = stack.enter_context(socketserver.ThreadingTCPServer(("127.0.0.1", 0), tunnel))
    threading.Thread(target=proxy.serve_forever, daemon=True).start()
    stack.callback(proxy.shutdown)

    def audit(password):
        url = f"http://me:{password}@127.0.0.1:{proxy.server_address[1]}"
        return run_command("audit", "--kubeconfig", edited(plane.kubeconfig("auditor"), {"proxy-url": url}))

    refused = audit("hunter2")
    assert (audit("p%40ss").returncode, "HTTP 407" in refused.stderr, "hunter2" in refused.stderr) == (0, True, False)


def test_a_socks_proxy_is_refused_by_its_key(plane):
    path = edited(plane.kubeconfig("auditor"), {"proxy-url": "socks5://127.0.0.1:1"})
    assert "proxy-url must start with http://" in run_command("audit", "--kubeconfig", path).stderr


def test_a_loopback_server_is_reached_without_the_environments_proxy(live):
    assert live("audit", env={"HTTPS_PROXY": "http://127.0.0.1:1"}).status == 0


def test_an_oidc_auth_provider_is_left_to_the_official_client(live):
    claims = b64encode(json.dumps({"exp": 4 * 10**9}).encode()).decode().rstrip("=")
    provider = {"name": "oidc", "config": {"id-token": f"e30.{claims}.c2ln"}}
    assert "HTTP 401" in live("audit", user={"auth-provider": provider}).err
    assert "auth-provider azure gave no token" in live("audit", user={"auth-provider": {"name": "azure"}}).err
