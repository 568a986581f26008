"""Edit the admitted hosts' ConfigMap without losing anyone else's edit."""

import asyncio
from collections.abc import Callable

from approver.commands.output.report import as_yaml
from approver.errors import ApiError
from approver.kube.backoff import pause
from approver.kube.client import Client
from approver.kube.fields import Json
from approver.kube.resources import Resource
from approver.sources import admitted
from approver.sources.admitted import StoredEntry

_ATTEMPTS = 10


async def edit_hosts(client: Client, where: Resource, edit: Callable[[list[StoredEntry]], list[StoredEntry]]) -> None:
    """Apply an edit to the newest list, and again if someone else wrote first. Raises SourceError or InputError."""
    for attempt in range(_ATTEMPTS):
        current: Json = await client.find(where.path(where.name)) or {
            "metadata": {"name": where.name, "namespace": where.namespace}
        }
        listed = list(map(admitted.as_written, edit(admitted.read_entries(current))))
        body = current | {"data": (current.get("data") or {}) | {admitted.KEY: as_yaml(listed) + "\n"}}
        if client.share:  # Do not write a list that the fleet would refuse.
            admitted.read_entries(body, is_limited=True)
        try:
            await (
                client.send("PUT", where.path(where.name), body)
                if "kind" in current
                else client.post(where.path(), body)
            )
        except ApiError as error:
            if error.status != 409 or attempt == _ATTEMPTS - 1:
                raise
            await asyncio.sleep(pause(attempt, first=0.05, longest=1))
        else:
            return
