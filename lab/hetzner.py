"""A stand-in for the one call that we make to Hetzner Cloud. The official library must parse its answers."""

import json
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any
from urllib.parse import parse_qsl, urlsplit

from lab.objects import Json, timestamp
from lab.processes import InThread

_ERROR_CODES = {401: "unauthorized", 429: "rate_limit_exceeded", 503: "unavailable"}


class Project(InThread, ThreadingHTTPServer):
    daemon_threads = True

    def __init__(self, folder: Path) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.servers: list[Json] = []
        self.calls: list[dict[str, str]] = []
        self.failing_with = 0
        self.delay: float = 0
        self.token = "secret-of-the-project"
        self.token_file = folder / "hetzner-token"
        self.token_file.write_text(self.token + "\n")

    def settings(self) -> Json:
        endpoint = f"http://127.0.0.1:{self.server_address[1]}/v1"
        return {"labelSelector": "cluster=prod", "tokenFile": str(self.token_file), "endpoint": endpoint}

    def add(self, name: str, ip: str, status: str = "running", cluster: str = "prod", **more: Any) -> Json:
        """`ip` is the private one. The public ones follow from the server's ID."""
        number = len(self.servers) + 1
        public = {
            "ipv4": {"id": number, "ip": f"198.51.100.{number % 250}", "blocked": False, "dns_ptr": "ptr.example"},
            "ipv6": {"id": number, "ip": f"2001:db8:{number:x}::/64", "blocked": False, "dns_ptr": []},
            "floating_ips": [],
            "firewalls": [],
        }
        server = {
            "id": number,
            "name": name,
            "status": status,
            "created": timestamp(time.time() - 60),
            "labels": {"cluster": cluster},
            "public_net": public,
            "private_net": [{"network": 1, "ip": ip, "alias_ips": ["10.9.9.9"], "mac_address": "86:00:00:00:00:01"}],
        }
        self.servers.append(server | more)
        return self.servers[-1]

    def page(self, query: dict[str, str]) -> Json:
        key, _, value = query["label_selector"].partition("=")
        found = [server for server in self.servers if server["labels"].get(key) == value]
        page, size = int(query["page"]), min(int(query["per_page"]), 50)
        last = max(1, -(-len(found) // size))
        pagination = {
            "page": page,
            "per_page": size,
            "previous_page": page - 1 or None,
            "next_page": page + 1 if page < last else None,
            "last_page": last,
            "total_entries": len(found),
        }
        return {"servers": found[(page - 1) * size : page * size], "meta": {"pagination": pagination}}


class _Handler(BaseHTTPRequestHandler):
    server: Project

    def do_GET(self) -> None:
        project, query = self.server, dict(parse_qsl(urlsplit(self.path).query))
        project.calls.append(query)
        time.sleep(project.delay)
        status = project.failing_with or (200 if self.headers["Authorization"] == f"Bearer {project.token}" else 401)
        refusal = {"error": {"code": _ERROR_CODES.get(status), "message": "refused", "details": None}}
        body = json.dumps(project.page(query) if status == 200 else refusal).encode()
        self.send_response(status)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_: Any) -> None:
        """Keep the tests' output clean."""
