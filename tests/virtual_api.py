"""An API server in memory, for tests in virtual time. The real client's callers run against it unchanged."""

import asyncio
import json
from collections import defaultdict
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from functools import lru_cache
from types import SimpleNamespace
from urllib.parse import parse_qsl, unquote, urlsplit

from approver.errors import ApiError, SourceError, StalledError
from approver.kube.client import Client
from approver.kube.selectors import selects
from lab.api import collection_of, verdict_of
from lab.objects import MACHINE_CRDS, timestamp
from tests.virtual import CLOCK
from tests.world import flatten

CSRS = "certificates.k8s.io", "certificatesigningrequests"


@lru_cache(maxsize=4096)
def _route(path):
    """Return the kind as (group, plural), and the namespace, name and subresource."""
    parts = [unquote(part) for part in path.strip("/").split("/")]
    group, rest = ("", parts[2:]) if parts[0] == "api" else (parts[1], parts[3:])
    namespace, rest = (rest[1], rest[2:]) if rest[:1] == ["namespaces"] else ("", rest)
    plural, name, subresource = [*rest, "", "", ""][:3]
    return (group, plural), namespace, name, subresource


def _place(obj):
    kind, namespace, _, _ = _route(collection_of(obj))
    return kind, (namespace, obj["metadata"]["name"])


def _matches(obj, namespace, query):
    metadata, name = obj["metadata"], query.get("fieldSelector", "").partition("=")[2]
    in_scope = namespace in ("", metadata.get("namespace")) and name in ("", metadata["name"])
    return in_scope and selects(query.get("labelSelector", ""), metadata.get("labels"))


class Server:
    """Stored objects are never changed in place, so they are handed out without copying."""

    def __init__(self, *objects, crds=MACHINE_CRDS, skew=0):
        self.skew = skew
        self.objects = defaultdict(dict)
        self.changes = defaultdict(list)
        self.revision = 1
        self.listeners = defaultdict(set)
        self.crds = [crd["spec"] for crd in crds]
        self.add(*objects)

    def now(self):
        return CLOCK.now() + self.skew

    def add(self, *objects):
        for obj in flatten(objects):
            self.store(obj | {"metadata": obj["metadata"] | {"creationTimestamp": timestamp(self.now())}})

    def store(self, obj, event=None):
        kind, key = _place(obj)
        self.revision += 1
        obj = obj | {"metadata": obj["metadata"] | {"resourceVersion": str(self.revision)}}
        event = event or ("MODIFIED" if key in self.objects[kind] else "ADDED")
        self.objects[kind][key] = obj
        if event == "DELETED":
            del self.objects[kind][key]
        self.changes[kind].append((self.revision, CLOCK.elapsed(), event, obj))
        for listener in self.listeners[kind]:
            listener.set()
        return obj

    def current(self, obj):
        kind, key = _place(obj)
        return self.objects[kind].get(key)

    def delete(self, obj):
        if found := self.current(obj):
            self.store(found, "DELETED")

    def verdict(self, csr):
        return verdict_of(self.current(csr) or {})

    def settle(self, csr, verdict="Approved", reason="ByHand"):
        """Write a verdict as another approver would."""
        if (found := self.current(csr)) and not verdict_of(found):
            condition = {"type": verdict, "status": "True", "reason": reason, "lastUpdateTime": timestamp(self.now())}
            self._add_verdict(found, [condition], "kubectl")

    def _add_verdict(self, csr, conditions, program):
        metadata = csr["metadata"] | {"managedFields": [{"manager": program, "subresource": "approval"}]}
        return self.store(csr | {"metadata": metadata, "status": {"conditions": conditions}})

    def answer(self, method, path, query, body):
        kind, namespace, name, subresource = _route(path)
        if not kind[1]:
            return self._discover(kind[0])
        if method == "GET" and not name:
            found = [obj for _, obj in sorted(self.objects[kind].items()) if _matches(obj, namespace, query)]
            return {"metadata": {"resourceVersion": str(self.revision)}, "items": found}
        if method == "POST":
            return self._create(kind, namespace, body)
        if (found := self.objects[kind].get((namespace, name))) is None:
            raise ApiError(404, "not found")
        if method == "GET":
            return found
        if method == "DELETE":
            return self.store(found, "DELETED")
        if body["metadata"]["resourceVersion"] != found["metadata"]["resourceVersion"]:
            raise ApiError(409, "the object has been modified")
        if subresource == "approval":
            found = found | {"metadata": body["metadata"] | {"uid": found["metadata"].get("uid")}}
            conditions = body["status"]["conditions"]
            return self._add_verdict(found, conditions, "csr-approver") if conditions else self.store(found)
        return self.store(body)

    def _create(self, kind, namespace, body):
        name = body["metadata"].get("name") or f"generated-{self.revision}"
        if (namespace, name) in self.objects[kind]:
            raise ApiError(409, "it exists already")
        types = {"apiVersion": f"{kind[0]}/v1".lstrip("/"), "kind": kind[1].removesuffix("s").title()}
        return self.store(types | body | {"metadata": {"name": name, "namespace": namespace}})

    def _discover(self, group):
        if not (crds := [crd for crd in self.crds if crd["group"] == group]):
            raise ApiError(404, "not found")
        resources = [{"name": crd["names"]["plural"], "kind": crd["names"]["kind"]} for crd in crds]
        return {"versions": [{"version": crds[0]["versions"][0]["name"]}], "resources": resources}


@dataclass(eq=False)
class Link:
    """One process's way to a server, with the faults that a test gives it."""

    server: Server
    lag: float = 0
    """How late its watches deliver."""
    is_cut: bool = False
    failing: tuple = ()
    """A kind whose lists and watches are answered with 503."""
    list_seconds: float = 0.01
    """How long a list of the requests takes."""
    on_write: object = lambda _csr: (0, None)
    """Returns how long a verdict takes to land, and "lost" or an error to raise in place of the answer."""
    writes: list = field(default_factory=list)
    """When each verdict was sent, the request's name, and the verdict."""
    delivered: dict = field(default_factory=lambda: defaultdict(dict))
    """By kind, the objects as its lists and watches have shown them."""
    lists: list = field(default_factory=list)
    expired_before: int = 0
    # With no CA, no kubelet is dialled.
    target = SimpleNamespace(cluster=SimpleNamespace(certificate_authority_data="", certificate_authority=""))

    def take_over(self, newer):
        return newer is self

    def client(self):
        return _Client(self)

    def fail(self, kind):
        self.failing = kind
        for listener in self.server.listeners[kind]:
            listener.set()

    def expire_watches(self):
        """Make every watch answer 410 Gone, so that it must list again."""
        self.server.revision += 1
        self.expired_before = self.server.revision
        for listeners in self.server.listeners.values():
            for listener in listeners:
                listener.set()


class _Client(Client):
    server = "the server in memory"

    @property
    def skew(self):
        return self.login.server.skew

    async def log_in(self):
        pass

    async def send(self, method, path, body, timeout=15, *_, **__):
        link, address = self.login, urlsplit(path)
        if link.is_cut:
            await asyncio.sleep(timeout)
            raise StalledError("the server stopped answering")
        query, body = dict(parse_qsl(address.query)), json.loads(body if isinstance(body, bytes) else json.dumps(body))
        if address.path.endswith("/approval"):
            return await self._write(address.path, body, timeout)
        is_long = "limit" in query and "fieldSelector" not in query and _route(address.path)[0] == CSRS
        await asyncio.sleep(link.list_seconds if is_long else 0.01)
        if _route(address.path)[0] == link.failing:
            raise ApiError(503, "unavailable")
        answer = link.server.answer(method, address.path, query, body)
        if "limit" in query:
            kind = _route(address.path)[0]
            link.lists.append(kind[1])
            link.delivered[kind] = {_place(obj)[1]: obj for obj in answer["items"]} if kind[1] != "configmaps" else {}
        return json.dumps(answer).encode()

    async def _write(self, path, body, timeout):
        link = self.login
        if verdict := verdict_of(body):
            link.writes.append((CLOCK.elapsed(), body["metadata"]["name"], verdict[0]))
        seconds, fault = link.on_write(body)
        if isinstance(fault, Exception):
            await asyncio.sleep(seconds)
            raise fault

        async def land():
            await asyncio.sleep(min(seconds + 0.01, timeout))
            if seconds >= timeout:
                return StalledError("the server stopped answering")
            try:
                link.server.answer("PUT", path, {}, body)
            except ApiError as error:
                return error
            return SourceError("the connection failed") if fault == "lost" else None

        # A write that was sent lands even if its sender dies.
        if error := await asyncio.shield(land()):
            raise error
        return b"{}"

    @asynccontextmanager
    async def watch(self, path, query, _timeout):
        if self.login.is_cut:
            raise SourceError("the connection failed")
        if _route(path)[0] == self.login.failing:
            raise ApiError(503, "unavailable")
        events = _Events(self.login, path, query)
        listeners = self.login.server.listeners[events.kind]
        listeners.add(events.changed)
        try:
            yield events
        finally:
            listeners.discard(events.changed)


class _Events:
    def __init__(self, link, path, query):
        self.kind, self.namespace, _, _ = _route(path)
        self.link, self.query, self.changed = link, query, asyncio.Event()
        self.opened_at = int(query["resourceVersion"])
        self.changes, self.ends = link.server.changes[self.kind], CLOCK.elapsed() + query["timeoutSeconds"]
        self.position = sum(revision <= self.opened_at for revision, *_ in self.changes)

    def __aiter__(self):
        return self

    async def __anext__(self):
        link = self.link
        while (now := CLOCK.elapsed()) < self.ends and not link.is_cut and link.failing != self.kind:
            if self.opened_at < link.expired_before:
                return {"type": "ERROR", "object": {"code": 410, "message": "too old"}}
            due = self.ends
            if self.position < len(self.changes):
                _, happened, event, obj = self.changes[self.position]
                if (due := happened + link.lag) <= now:
                    self.position += 1
                    if _matches(obj, self.namespace, self.query):
                        link.delivered[self.kind][_place(obj)[1]] = None if event == "DELETED" else obj
                        return {"type": event, "object": obj}
                    continue
            self.changed.clear()
            timer = asyncio.get_running_loop().call_at(min(due, self.ends), self.changed.set)
            try:
                await self.changed.wait()
            finally:
                timer.cancel()
        raise StopAsyncIteration
