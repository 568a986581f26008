"""The steps of revoking. Each can be repeated, so a command that was cut off is simply run again."""

import asyncio
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace

from approver.clock import SYSTEM_CLOCK
from approver.commands.admit import config_map
from approver.commands.revoke import holdings
from approver.errors import ApiError, InputError, SourceError
from approver.kube import revoked, tokens
from approver.kube.access import IMPERSONATION, Rule, refused_verbs, rule_for, who_am_i
from approver.kube.client import Client
from approver.kube.fields import Json, qualified_name, texts
from approver.kube.listing import list_all
from approver.kube.resources import BINDINGS, CONFIG_MAPS, NODE_LEASES, NODES, PODS, POLICIES, Resource
from approver.model.inventory import Revocation
from approver.model.names import normalise
from approver.model.request import NODE_GROUP, NODE_PREFIX
from approver.model.text import listing, show
from approver.model.times import format_time
from approver.sources import admitted
from approver.sources.admitted import StoredEntry

_CONFIRM_SECONDS = 30
_POLICY_LAG = 1.5
"""Each API server looks for changed policies once a second."""
_MOST_LOOKS = 8
EDIT_THE_LIST = rule_for(revoked.POLICY, "get", "list", "update")
_LASTING_SECONDS = 3600
_USUAL_HOST_LISTS = replace(CONFIG_MAPS, name="csr-approver-hosts")


def rules() -> Iterator[Rule]:
    yield rule_for(POLICIES, "create")
    yield EDIT_THE_LIST
    yield rule_for(BINDINGS, "create")
    yield rule_for(revoked.BINDING, "get", "update")
    yield from (rule_for(resource, "get", "list", "patch", "delete") for resource in (NODES, PODS, NODE_LEASES))
    yield rule_for(tokens.TOKEN_SECRETS, "list", "delete")


async def missing_rights(client: Client, needed: list[Rule]) -> list[Rule]:
    refused = await asyncio.gather(*(refused_verbs(client, rule) for rule in needed))
    return [replace(rule, verbs=verbs) for rule, verbs in zip(needed, refused, strict=True) if verbs]


@dataclass
class Revoking:
    """`say` is told of each step as soon as it is done."""

    client: Client
    names: list[str]
    admitted_in: Resource | None
    """None if the settings are not known, or name no list."""
    say: Callable[[str], None]
    is_confirmed: bool = False
    secrets: set[str] = field(default_factory=set)
    service_accounts: set[str] = field(default_factory=set)
    lasting_tokens: list[str] = field(default_factory=list)
    left: list[str] = field(default_factory=list)
    """What could not be done."""

    async def run(self, wanted: Sequence[Revocation]) -> None:
        """Raises ApproverError if the names cannot be listed. What fails after that is put in `left`."""
        newest = await self._add_to_list(wanted)
        self.say(f"Revoked {listing(self.names)}, in the ValidatingAdmissionPolicy {revoked.NAME}.")
        try:
            await self._confirm(newest)
        except SourceError as error:
            # While it can write, it would only make its Node again.
            self.left.append(f"The API server does not refuse {newest} yet, so nothing was deleted: {error}")
            return
        for step in (self._remove_holdings, self._remove_tokens, self._remove_entries):
            with self._going_on():
                await step()
        for resource in holdings.CONTROLLERS:
            with self._going_on():
                await self._find_controllers(resource)

    @contextmanager
    def _going_on(self) -> Iterator[None]:
        try:
            yield
        except (SourceError, InputError) as error:
            self.left.append(str(error).rstrip("."))

    async def _add_to_list(self, wanted: Sequence[Revocation]) -> str:
        """Return a name that was not listed before, if there is one. All take effect together."""
        by, at = await who_am_i(self.client), format_time(SYSTEM_CLOCK.now() + self.client.skew)
        added, before = {one.node: replace(one, at=one.at or at, by=one.by or by) for one in wanted}, set[str]()

        def add(stored: revoked.Revoked) -> revoked.Revoked:
            before.update(stored)
            return added | stored

        await revoked.edit(self.client, add)
        await revoked.bind(self.client)
        return min(self.names, key=before.__contains__)

    async def _confirm(self, name: str) -> None:
        if await missing_rights(self.client, [IMPERSONATION, replace(IMPERSONATION, resource="groups")]):
            self.say("Not confirmed: you may not act as a node, to see that the API server refuses it.")
            await asyncio.sleep(_POLICY_LAG)
            return
        kubelet, deadline = (
            self.client.acting_as(NODE_PREFIX + name, NODE_GROUP),
            SYSTEM_CLOCK.elapsed() + _CONFIRM_SECONDS,
        )
        while revoked.NAME not in (answer := await _try_to_register(kubelet, name)):
            if SYSTEM_CLOCK.elapsed() > deadline:
                raise SourceError(f"after {_CONFIRM_SECONDS} s, the answer to a trial write is: {answer}")
            await asyncio.sleep(0.2)
        self.is_confirmed = True
        self.say("Confirmed: the API server refuses its writes.")

    async def note_exposed(self, pods: list[Json]) -> None:
        """Name what these pods gave away. Once they are deleted, nothing else can tell."""
        secrets, accounts = holdings.secrets(pods), holdings.service_accounts(pods)
        try:
            if claims := holdings.claims(pods):
                secrets |= await holdings.volume_secrets(self.client, claims)
        except SourceError as error:
            self.say(f"Warning: The Secrets of its PersistentVolumes are left out: {error}.")
        for heading, found, known in (
            ("Secrets to rotate", secrets, self.secrets),
            ("Service accounts that it could act as", accounts, self.service_accounts),
        ):
            if new := sorted(found - known):
                self.say("\n  ".join([f"{heading}:", *map(show, new)]))
            known.update(found)

    async def _remove_holdings(self) -> None:
        names, faults = set(self.names), dict[str, str]()
        for look in range(_MOST_LOOKS):
            found = await holdings.find(self.client, names)
            labels = list(map(holdings.label, (*found.nodes, *found.pods, *found.leases)))
            # Another API server may have let one more write through, so the first look is never the last.
            if look and faults.keys() >= set(labels):
                break
            await self.note_exposed(found.pods)
            for node in found.nodes:
                if not look and (finalizers := texts(node, "metadata", "finalizers")):
                    skipped = (
                        f"The finalizers of {holdings.label(node)} are taken off: {listing(map(show, finalizers))}"
                    )
                    self.say(f"{skipped}. What they would clean up, such as its cloud instance, is left for you.")
            faults = await holdings.remove(self.client, found)
            await asyncio.sleep(0.5 if look else _POLICY_LAG)
        self.left += [f"{label} is still there: {faults.get(label, 'it stays or comes back')}" for label in labels]
        if not labels:
            self.say("Its Node, pods and Lease are gone, so it can open no new read of a Secret.")

    async def _find_controllers(self, resource: Resource) -> None:
        for label in await holdings.pinned_controllers(self.client, resource, set(self.names)):
            self.left.append(f"{label} will bind new pods to it, whose Secrets it can read. Change its nodeName")

    async def _remove_tokens(self) -> None:
        self.lasting_tokens = await tokens.lasting(self.client, SYSTEM_CLOCK.now() + _LASTING_SECONDS)
        for secret, node in (await tokens.bound_to(self.client, self.names)).items():
            with self._going_on():
                await self.client.delete(tokens.TOKEN_SECRETS.path(secret))
                self.say(f"Deleted the token {show(secret)} of {node}.")

    async def _remove_entries(self) -> None:
        """The list outlives an uninstall, and would vouch again after the next install."""
        async for stored in list_all(self.client, self.admitted_in or _USUAL_HOST_LISTS):
            if own := {normalise(host.name) for host in admitted.read_entries(stored)}.intersection(self.names):
                namespace, _, name = qualified_name(stored).partition("/")
                where = replace(CONFIG_MAPS, namespace=namespace, name=name)
                await config_map.edit_hosts(self.client, where, self._without_its_entries)
                self.say(f"Removed the admitted host {listing(sorted(own))} from {show(qualified_name(stored))}.")

    def _without_its_entries(self, hosts: list[StoredEntry]) -> list[StoredEntry]:
        return [host for host in hosts if normalise(host.name) not in self.names]


async def _try_to_register(kubelet: Client, name: str) -> str:
    """Return the server's answer to a dry run of what every kubelet may do."""
    try:
        await kubelet.post(f"{NODES.path()}?dryRun=All", {"metadata": {"name": name}})
    except ApiError as error:
        return str(error)
    return "accepted"
