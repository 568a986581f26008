"""Keep the guard in one workload cluster as it should be. Every replica watches it, and only the leader writes."""

import asyncio
from collections.abc import AsyncIterable, Callable
from contextlib import suppress
from dataclasses import replace

from approver.daemon.reconciler import Reconciler
from approver.errors import ApiError, SourceError, cause_or_bug, is_forbidden
from approver.kube import guard
from approver.kube.access import Rule, own_identity, refused_verbs
from approver.kube.client import Client
from approver.kube.fields import Json, dig, text
from approver.kube.guard import Mode
from approver.kube.resources import BINDINGS, CSRS, POLICIES, Resource
from approver.kube.watch import Watcher
from approver.log import log

_LOOK_SECONDS = 2
_RETRY_SECONDS = 10
_WRITE_PAUSE = 1
"""If another controller keeps changing the guard back, this limits how often we write."""
_MAY_APPROVE = Rule(CSRS.group, f"{CSRS.plural}/approval", ("update",))


class _Stored:
    """Holds what a watch shows of the guard's policy, or of its binding."""

    def __init__(self, on_change: Callable[[], None]) -> None:
        self.obj: Json | None = None
        self.is_current = False
        self.error = ""
        self._on_change = on_change

    async def listed(self, batches: AsyncIterable[list[Json]], as_of: float) -> None:
        found = None
        async for batch in batches:
            found = next(iter(batch), found)
        self.obj, self.is_current, self.error = found, True, ""
        self._on_change()

    def changed(self, obj: Json, *, deleted: bool) -> None:
        self.obj = None if deleted else obj
        self._on_change()

    def confirmed(self, as_of: float, skew: float) -> None:
        """Do nothing: no verdict depends on how old this object is."""

    def loading(self) -> None:
        self.is_current = False

    def failed(self, error: str) -> None:
        self.is_current, self.error = False, error


class GuardKeeper:
    def __init__(self, client: Client, reconciler: Reconciler) -> None:
        self.fault = ""
        """Why the guard is not as it should be."""
        self._client = client
        self._reconciler = reconciler
        self._guard = reconciler.process.options.fleet_guard
        self._changed = asyncio.Event()
        self._stored = {resource: _Stored(self._changed.set) for resource in (POLICIES, BINDINGS)}
        # As for a CRD, the watch asks discovery whether the kind exists, and notices when an upgrade brings it.
        self._watchers = [
            Watcher(client, replace(kind, name=self._guard.name, custom=True, most=1), stored, reconciler.process.clock)
            for kind, stored in self._stored.items()
        ]
        self._wanted: dict[Resource, Json] = {}
        self._last_write: dict[Resource, tuple[Json, Json]] = {}
        """The spec that we sent, and the one that was stored: a newer API server may add defaults."""
        self._must_ask_name = True

    @property
    def is_hidden(self) -> bool:
        """Say whether our user may not see the guard. One that an earlier user wrote may be there all the same."""
        return any(is_forbidden(stored.error) for stored in self._stored.values())

    @property
    def is_denying(self) -> bool:
        """Say whether our denying guard is in place. One that still names our earlier user counts too."""
        users, _ = guard.allowed_by(self._stored[POLICIES].obj) or ((), ())
        if self._guard.mode is not Mode.DENY or not users:
            return False
        specs = self._guard.specs(users[0])
        return all(self._is_in_place(resource, specs[resource]) for resource in self._stored)

    def credential_changed(self) -> None:
        """Ask again who we are, since the guard must allow our new user."""
        self._must_ask_name = True
        self._changed.set()

    async def run(self) -> None:
        async with asyncio.TaskGroup() as tasks:
            for watcher in self._watchers:
                tasks.create_task(watcher.run())
            while True:
                self._changed.clear()
                try:
                    self.fault = await self._repair()
                except Exception as error:  # noqa: BLE001 - requests are judged without a guard too
                    self.fault = cause_or_bug(error)
                    await asyncio.sleep(_RETRY_SECONDS)
                with suppress(TimeoutError):
                    await asyncio.wait_for(self._changed.wait(), _LOOK_SECONDS)

    async def _repair(self) -> str:
        """Return what keeps the guard from being put in place, if that is more than a wait. Raises SourceError."""
        if not all(stored.is_current for stored in self._stored.values()):
            return max(stored.error for stored in self._stored.values()) if self._reconciler.is_ready else ""
        if self._watchers[0].located is None:
            return f"The cluster is {guard.TOO_OLD}"
        if self._must_ask_name:
            wanted = self._guard.specs((await own_identity(self._client)).name)
            self._wanted, self._must_ask_name = wanted, False
        wrong = [resource for resource in self._stored if not self._is_in_place(resource, self._wanted[resource])]
        if not (wrong and self._may_write()):
            return ""
        if self._guard.mode is Mode.DENY and (obstacle := await self._why_nobody_would_approve()):
            raise SourceError(f"{obstacle}, so a denying guard would keep every node out")
        for resource in wrong:
            if self._may_write():
                await self._write(resource)
        await asyncio.sleep(_WRITE_PAUSE)
        return ""

    def _may_write(self) -> bool:
        reconciler = self._reconciler
        is_deciding = reconciler.core.can_admit or self._guard.mode is not Mode.DENY
        return bool(reconciler.process.leadership.term) and not reconciler.core.is_stopping and is_deciding

    async def _why_nobody_would_approve(self) -> str:
        if self._reconciler.settings.node_client_cert.disabled and not self._guard.allowed_users:
            return "nodeClientCert.disabled is set and guard.allowedUsers is empty"
        return "Its kubeconfig may not approve requests" if await refused_verbs(self._client, _MAY_APPROVE) else ""

    def _is_in_place(self, resource: Resource, spec: Json) -> bool:
        obj = self._stored[resource].obj
        is_labelled = all(text(obj, "metadata", "labels", key) == value for key, value in guard.LABELS.items())
        return is_labelled and (dig(obj, "spec") == spec or (spec, dig(obj, "spec")) == self._last_write.get(resource))

    async def _write(self, resource: Resource) -> None:
        stored, name = self._stored[resource].obj, self._guard.name
        metadata = dig(stored, "metadata") or {"name": name}
        metadata = metadata | {"labels": (metadata.get("labels") or {}) | guard.LABELS}
        body = {"apiVersion": resource.api_version, "kind": resource.kind, "metadata": metadata}
        method, path = ("PUT", resource.path(name)) if stored else ("POST", resource.path())
        try:
            answer = await self._client.send(method, path, body | {"spec": self._wanted[resource]})
        except ApiError as error:
            if error.status not in (404, 409):  # The watch is about to show what changed.
                raise
        else:
            self._last_write[resource] = self._wanted[resource], self._client.decode(answer).get("spec") or {}
            log.info("guard written", kind=resource.kind, name=name, mode=self._guard.mode)
