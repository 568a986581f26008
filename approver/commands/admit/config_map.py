"""Edit the admitted hosts' ConfigMap without losing anyone else's edit."""

from collections.abc import Callable

from approver.commands.output.report import as_yaml
from approver.kube.client import Client
from approver.kube.editing import edit_object
from approver.kube.fields import Json
from approver.kube.resources import Resource
from approver.sources import admitted
from approver.sources.admitted import StoredEntry


async def edit_hosts(client: Client, where: Resource, edit: Callable[[list[StoredEntry]], list[StoredEntry]]) -> None:
    """Raises SourceError or InputError."""

    def changed(current: Json) -> Json:
        listed = list(map(admitted.as_written, edit(admitted.read_entries(current))))
        body = current | {"data": (current.get("data") or {}) | {admitted.KEY: as_yaml(listed) + "\n"}}
        if client.share:  # Do not write a list that the fleet would refuse.
            admitted.read_entries(body, is_limited=True)
        return body

    await edit_object(client, where, changed)
