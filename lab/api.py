"""The lab's own client of the API server. It shares no code with the product that it checks."""

import json
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, TypeVar
from urllib.parse import quote

import urllib3

from lab.objects import WITH_STATUS, Json, plural_of
from lab.processes import wait_for

T = TypeVar("T")
CSRS = "/apis/certificates.k8s.io/v1/certificatesigningrequests"


class RefusedError(Exception):
    def __init__(self, status: int, body: bytes) -> None:
        super().__init__(f"HTTP {status}: {body[:1500].decode(errors='replace')}")
        self.status = status


def collection_of(obj: Json) -> str:
    version, namespace = obj["apiVersion"], obj["metadata"].get("namespace")
    scope = f"/namespaces/{namespace}" if namespace else ""
    return f"/{'apis' if '/' in version else 'api'}/{version}{scope}/{plural_of(obj['kind'])}"


def path_of(obj: Json) -> str:
    return f"{collection_of(obj)}/{quote(obj['metadata']['name'], safe='')}"


def in_parallel(work: Callable[[T], Any], items: Iterable[T], threads: int = 8) -> list[Any]:
    with ThreadPoolExecutor(threads) as pool:
        return list(pool.map(work, items))


def verdict_of(csr: Json) -> tuple[str, str] | None:
    """Return the type and reason of a CSR's first condition."""
    return next(((c["type"], c.get("reason", "")) for c in csr.get("status", {}).get("conditions", [])), None)


class Api:
    def __init__(self, port: int, ca: Path, credential: str | tuple[Path, Path]) -> None:
        """`credential` is a token, or the files of a client certificate and its key."""
        is_token = isinstance(credential, str)
        files: Json = {} if is_token else {"cert_file": str(credential[0]), "key_file": str(credential[1])}
        self._pool = urllib3.HTTPSConnectionPool(
            "127.0.0.1", port, ca_certs=str(ca), maxsize=16, retries=False, **files
        )
        bearer = {"Authorization": f"Bearer {credential}"} if is_token else {}
        self._headers = bearer | {"Content-Type": "application/json"}

    def send(self, method: str, path: str, body: Json | None = None, headers: Iterable[tuple[str, str]] = ()) -> bytes:
        sent = urllib3.HTTPHeaderDict(headers)
        sent.extend({key: value for key, value in self._headers.items() if key not in sent})
        data = None if body is None else json.dumps(body)
        response = self._pool.urlopen(method, path, data, sent, timeout=120)
        if response.status >= 300:
            raise RefusedError(response.status, response.data)
        return response.data

    def get(self, path: str) -> Json:
        found: Json = json.loads(self.send("GET", path))
        return found

    def exists(self, path: str) -> bool:
        try:
            return bool(self.send("GET", path))
        except (RefusedError, urllib3.exceptions.HTTPError):
            return False

    def items(self, path: str) -> list[Json]:
        listed = self.get(path)
        kind = {"apiVersion": listed["apiVersion"], "kind": listed["kind"].removesuffix("List")}
        return [kind | item for item in listed["items"]]

    def watch(self, path: str, seconds: int) -> Iterator[Json]:
        """Yield objects as they change from now on."""
        version = self.get(f"{path}?limit=1")["metadata"]["resourceVersion"]
        url = f"{path}?watch=1&resourceVersion={version}&timeoutSeconds={seconds}"
        response = self._pool.urlopen("GET", url, headers=self._headers, timeout=seconds + 10, preload_content=False)

        def objects() -> Iterator[Json]:
            partial = b""
            try:
                while chunk := response.read1(1 << 16):
                    *lines, partial = (partial + chunk).split(b"\n")
                    yield from (json.loads(line)["object"] for line in lines)
            finally:
                response.close()

        return objects()

    def create(self, obj: Json) -> Json:
        """Create an object. A CSR is filed as the requester that it names."""
        headers = []
        if obj["kind"] == "CertificateSigningRequest":
            headers = [("Impersonate-User", obj["spec"]["username"])]
            headers += [("Impersonate-Group", group) for group in obj["spec"]["groups"]]
        created: Json = json.loads(self.send("POST", collection_of(obj), obj, headers))
        if obj["kind"] in WITH_STATUS and "status" in obj:
            self.patch(obj, {"status": obj["status"]})
        return created

    def add(self, *objects: Json) -> None:
        for obj in objects:
            self.create(obj)

    def patch(self, obj: Json, change: Json, subresource: str = "") -> None:
        if obj["kind"] in WITH_STATUS and "status" in change:
            subresource = "/status"
        self.send("PATCH", path_of(obj) + subresource, change, [("Content-Type", "application/merge-patch+json")])

    def delete(self, obj: Json) -> None:
        self.send("DELETE", path_of(obj))

    def install(self, *crds: Json) -> None:
        self.add(*crds)
        for spec in (crd["spec"] for crd in crds):
            group = f"/apis/{spec['group']}"
            paths = [group, f"{group}/{spec['versions'][0]['name']}/{spec['names']['plural']}"]
            wait_for(lambda: all(map(self.exists, paths)), f"the CRD in {group}")  # noqa: B023 - used at once

    def approve(self, csr: Json, reason: str = "ByHand") -> None:
        """Approve as another approver would."""
        self.patch(
            csr, {"status": {"conditions": [{"type": "Approved", "status": "True", "reason": reason}]}}, "/approval"
        )

    def verdict(self, csr: Json) -> tuple[str, str] | None:
        return verdict_of(self.get(path_of(csr)))

    def events(self) -> list[Json]:
        return self.items("/api/v1/namespaces/default/events?fieldSelector=source=csr-approver")
