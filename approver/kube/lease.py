"""Leader election on a Lease, by the same rules as client-go's."""

import math
import socket
import uuid
from dataclasses import dataclass, replace

from approver.clock import Clock
from approver.errors import ApiError, InputError
from approver.kube.access import Rule, rule_for
from approver.kube.client import Client
from approver.kube.fields import Json, number, text
from approver.kube.resources import NODE_LEASES, Resource
from approver.model.times import format_time


@dataclass(frozen=True)
class Election:
    """Which Lease, and its timing."""

    namespace: str
    name: str = "csr-approver"
    lease_duration: float = 15
    renew_deadline: float = 10
    retry_period: float = 2

    def __post_init__(self) -> None:
        if not self.lease_duration > self.renew_deadline > self.retry_period > 0:
            raise InputError("Leader election needs lease-duration > renew-deadline > retry-period > 0.")

    @property
    def resource(self) -> Resource:
        return replace(NODE_LEASES, namespace=self.namespace, name=self.name)

    @property
    def rules(self) -> tuple[Rule, Rule]:
        # RBAC cannot limit `create` to one name.
        return rule_for(self.resource, "get", "update"), rule_for(replace(self.resource, name=""), "create")


class Lease:
    """One candidate's view of the Lease."""

    def __init__(self, client: Client, election: Election, clock: Clock) -> None:
        self.identity = f"{socket.gethostname()}_{uuid.uuid4()}"
        self._client = client
        self._clock = clock
        self._terms = 0
        self._election = election
        self._path = election.resource.path(election.name)
        self._timeout = min(election.renew_deadline / 2, 5)
        self._seen: object = None
        self._seen_at = 0.0
        self._held_until = 0.0

    @property
    def term(self) -> int:
        """Return a number that grows each time this process becomes the leader, or 0 if it does not lead.

        It becomes 0 when the renew deadline passes, before another replica may take over.
        """
        return self._terms if self._clock.elapsed() < self._held_until else 0

    async def try_to_hold(self) -> None:
        """Renew the Lease, or take it if it is free or has expired. Raises SourceError."""
        started = self._clock.elapsed()
        current = await self._client.find(self._path, self._timeout)
        if self._is_anothers(current):
            self._held_until = 0
            return
        try:
            if current is None:
                created = self._as_ours({"metadata": {"name": self._election.name}})
                await self._client.send("POST", self._election.resource.path(), created, self._timeout)
            else:
                await self._client.send("PUT", self._path, self._as_ours(current), self._timeout)
        except ApiError as error:
            if error.status != 409:
                raise
        else:
            self._terms += not self.term
            self._held_until = started + self._election.renew_deadline

    async def release(self) -> None:
        self._held_until = 0
        current = await self._client.find(self._path, timeout=1)
        if current and text(current, "spec", "holderIdentity") == self.identity:
            current["spec"] |= {"holderIdentity": "", "leaseDurationSeconds": 1}
            await self._client.send("PUT", self._path, current, timeout=1)

    def _is_anothers(self, lease: Json | None) -> bool:
        # Expiry counts from when we saw the record change, so that clocks need not agree. A Lease that was
        # deleted stands until then too, as its holder may still be writing.
        if lease is not None and lease.get("spec") != self._seen:
            self._seen, self._seen_at = lease.get("spec"), self._clock.elapsed()
        if text(self._seen, "holderIdentity") in ("", self.identity):
            return False
        return self._clock.elapsed() < self._seen_at + (number(self._seen, "leaseDurationSeconds") or 0)

    def _as_ours(self, lease: Json) -> Json:
        now = format_time(self._clock.now(), "microseconds")
        spec = lease.get("spec", {}) | {
            "renewTime": now,
            "leaseDurationSeconds": math.ceil(self._election.lease_duration),
        }
        if spec.get("holderIdentity") != self.identity:
            transitions = spec.get("leaseTransitions", -1) + 1
            spec |= {"holderIdentity": self.identity, "acquireTime": now, "leaseTransitions": transitions}
        return lease | {"spec": spec}
