"""Sweep the VMs in scope. The list has no addresses, so each running VM is read too, and kept for a while."""

import re
from multiprocessing.pool import ThreadPool
from typing import NamedTuple
from urllib.parse import quote

from approver.errors import SourceError
from approver.kube.fields import Json, entries, number, text
from approver.model.inventory import Item, Record
from approver.model.names import usable, within
from approver.model.sources import Listed, Meter
from approver.model.text import listing, show
from approver.sources.budget import SHORTEST_INTERVAL
from approver.sources.proxmox.api import Api, NoAnswerError
from approver.sources.proxmox.settings import Proxmox

_AT_ONCE = 8
_DETAILS_SECONDS = 40
_BOOT_SECONDS = 600
_BOOTING_PER_SWEEP = 10
_RESTART_SECONDS = 30
"""Uptime is sampled every 10 s, so a start time that moves by less than this is the same start."""
_MOST_GUEST_IPS = 64
_AGENT_RIGHT = (
    "VM.GuestAgent.Audit. Before version 9 there is only VM.Monitor, which gives root in every guest: "
    "leave `networks` out instead, and set addresses with cloud-init"
)


class _Details(NamedTuple):
    read_at: float
    started: float
    uuid: str
    assigned: tuple[str, ...]
    reported: tuple[str, ...]


class ProxmoxCluster:
    def __init__(self, entry: Proxmox, meter: Meter) -> None:
        self.interval: float = SHORTEST_INTERVAL
        self._entry = entry
        self._source = entry.source
        self._api = Api(entry, meter)
        self._clock = self._api.budget.clock
        self._details: dict[int, _Details] = {}

    def close(self) -> None:
        self._api.close()

    def sweep(self) -> Listed:
        self._api.log_in()
        now, vms = self._clock.now(), self._list()
        due = self._due([vm for vm in vms.values() if text(vm, "status") == "running"], now)
        with ThreadPool(max(1, min(_AT_ONCE, len(due)))) as pool:
            read = dict(pool.imap_unordered(lambda vm: (vm["vmid"], self._read(vm, now)), due))
        unknown = {vmid for vmid, vm in vms.items() if text(vm, "status") in ("", "unknown") or not text(vm, "name")}
        unknown |= {vmid for vmid, details in read.items() if details is None}
        # Keep what we last read of VMs whose state is unknown, so that no other guest can take their addresses.
        kept = {
            vmid: old
            for vmid, old in self._details.items()
            if vmid in unknown or text(vms.get(vmid), "status") == "running"
        }
        self._details = kept | {vmid: details for vmid, details in read.items() if details}
        taken = {ip for vmid in unknown & kept.keys() for ip in kept[vmid].assigned}
        items: dict[str, Item] = {}
        for vmid in vms.keys() - unknown:
            items[f"{self._entry.server}/{vmid}"] = self._record(vms[vmid], taken)
        oldest = min((details.read_at for vmid, details in self._details.items() if vmid not in unknown), default=now)
        hypervisors = listing(sorted({show(text(vms[vmid], "node")) for vmid in unknown}))
        gap = (
            f"the state of VM {listing(map(str, sorted(unknown)))} is unknown; is {hypervisors} offline?"
            if unknown
            else ""
        )
        return Listed(self._source.name, items, as_of=oldest, gap=gap)

    def _list(self) -> dict[int, Json]:
        entry, found = self._entry, self._api.get("cluster/resources", "VM.Audit", type="vm")
        if not isinstance(found, list):
            raise SourceError("the answer is not Proxmox's; check the server and any proxy before it")
        # Missing rights look like missing VMs.
        if not found:
            raise SourceError("the token sees no VM at all; it needs the privilege VM.Audit")
        if entry.pool and not any(text(vm, "pool") for vm in found):
            raise SourceError("the token sees no VM in any pool; it needs the privilege Pool.Audit")
        return {
            vm["vmid"]: vm
            for vm in found
            if text(vm, "type") == "qemu" and not vm.get("template") and entry.pool in (None, text(vm, "pool"))
            if entry.tag is None or entry.tag in re.split(r"[;, ]", text(vm, "tags"))
        }

    def _due(self, running: list[Json], now: float) -> list[Json]:
        """Choose the VMs to read: the new, the restarted, the stale, and a few that are still booting."""
        due, booting = [], []
        for vm in running:
            old = self._details.get(vm["vmid"])
            if old is None or now - old.read_at > _DETAILS_SECONDS or self._started(vm, now) != old.started:
                due.append(vm)
            elif self._entry.networks and not old.reported and now - old.started < _BOOT_SECONDS:
                booting.append(vm)
        return due + sorted(booting, key=lambda vm: self._details[vm["vmid"]].read_at)[:_BOOTING_PER_SWEEP]

    def _started(self, vm: Json, now: float) -> float:
        started, old = now // 1 - (number(vm, "uptime") or 0), self._details.get(vm["vmid"])
        return old.started if old and abs(old.started - started) < _RESTART_SECONDS else started

    def _read(self, vm: Json, now: float) -> _Details | None:
        path = f"nodes/{quote(text(vm, 'node'), safe='')}/qemu/{int(vm['vmid'])}"
        try:
            # Without `current`, pending changes are shown as if they were applied.
            config = self._api.get(f"{path}/config", "VM.Audit", current=1)
        except NoAnswerError:
            return None
        cloud_init = [_options(text(config, key)) for key in config if re.fullmatch(r"ipconfig\d+", key)]
        _, assigned = usable(options.get(key, "") for options in cloud_init for key in ("ip", "ip6"))
        uuid = _options(text(config, "smbios1")).get("uuid", "")
        started, old = self._started(vm, now), self._details.get(vm["vmid"])
        if old and old.started == started:
            # A cloud-init edit shows in the config at once, but the guest keeps its address until it restarts.
            assigned = tuple(sorted({*assigned, *old.assigned}))
        return _Details(now, started, uuid, assigned, self._ask_agent(path) if self._entry.networks else ())

    def _ask_agent(self, path: str) -> tuple[str, ...]:
        try:
            answer = self._api.get(f"{path}/agent/network-get-interfaces", _AGENT_RIGHT)
        except NoAnswerError:
            return ()
        _, ips = usable(
            text(address, "ip-address") for nic in entries(answer, "result") for address in entries(nic, "ip-addresses")
        )
        return tuple(ip for ip in ips if within(ip, self._entry.networks))[:_MOST_GUEST_IPS]

    def _record(self, vm: Json, taken: set[str]) -> Record:
        details = self._details.get(vm["vmid"]) or _Details(0, 0, "", (), ())
        return Record(
            family=self._source.family,
            source=self._source.name,
            key=f"{self._entry.server}/{vm['vmid']}",
            label=f"Proxmox VM {show(text(vm, 'name'))} ({vm['vmid']})",
            provider_id=f"proxmox://{self._entry.region or 'pve'}/{vm['vmid']}",
            other_ids=(f"proxmox://{details.uuid}",) if details.uuid else (),
            names=usable([text(vm, "name")])[0],
            ips=tuple(sorted({*details.assigned, *(set(details.reported) - taken)})),
            assigned_ips=details.assigned,
            status=text(vm, "status"),
            active=text(vm, "status") == "running",
            started=details.started or None,
        )


def _options(line: str) -> dict[str, str]:
    """Read one of Proxmox's property strings, such as ip=192.0.2.5/24,gw=192.0.2.1."""
    return {key.strip(): value.strip() for key, _, value in (part.partition("=") for part in line.split(","))}
