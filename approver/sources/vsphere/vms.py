"""Turn a VM's properties into a record."""

from typing import Any
from urllib.parse import unquote

from approver.model.inventory import Family, Record
from approver.model.names import normalise, usable
from approver.model.text import show
from approver.sources.vsphere.settings import VSphere

PROPERTIES = (
    "name",
    "config.uuid",
    "config.template",
    "config.createDate",
    "runtime.powerState",
    "runtime.bootTime",
    "guest.hostName",
    "guest.ipAddress",
    "guest.net",
)


def read_vm(entry: VSphere, reference: str, properties: dict[str, Any]) -> Record | None:
    """Return None for a template, and for a VM so new or so broken that it has no UUID."""
    if properties.get("config.template") or not properties.get("config.uuid"):
        return None
    name, state = unquote(properties.get("name", "")), str(properties.get("runtime.powerState", ""))
    reported = [properties.get("guest.ipAddress") or ""]
    for adapter in properties.get("guest.net") or ():
        if adapter.deviceConfigId != -1:  # Not a virtual adapter, but a bridge or tunnel inside the guest.
            reported += adapter.ipAddress or ()
            reported += [address.ipAddress for address in (adapter.ipConfig.ipAddress if adapter.ipConfig else ())]
    # A VM cannot start before it is created, so using the creation time can only make the join window end earlier.
    started = properties.get("runtime.bootTime") or properties.get("config.createDate")
    return Record(
        family=Family.VSPHERE,
        source=entry.source_name,
        key=f"{entry.server}/{reference}",
        label=f"VM {show(name)} ({reference})",
        provider_id=f"vsphere://{properties['config.uuid']}",
        names=usable([name])[0],
        ips=usable([*reported, name])[1],
        status=state,
        active=state == "poweredOn",
        started=started.timestamp() if started else None,
        guest_hostname=normalise(properties.get("guest.hostName") or "")[:253],
    )
