"""Change one object without losing anyone else's change."""

import asyncio
from collections.abc import Callable
from typing import TYPE_CHECKING

from approver.errors import ApiError
from approver.kube.backoff import pause
from approver.kube.fields import Json
from approver.kube.resources import Resource

if TYPE_CHECKING:
    from approver.kube.client import Client

_ATTEMPTS = 20


async def edit_object(client: "Client", where: Resource, change: Callable[[Json], Json]) -> None:
    """Apply a change to the object that `where` names, and again if someone else wrote first. Raises SourceError.

    An object that does not exist is created, and `change` is then given only its name.
    """
    new = {"metadata": {"name": where.name} | ({"namespace": where.namespace} if where.namespace else {})}
    for attempt in range(_ATTEMPTS):
        current = await client.find(path := where.path(where.name))
        body = change(current or new)
        try:
            await (client.send("PUT", path, body) if current else client.post(where.path(), body))
        except ApiError as error:
            if error.status != 409 or attempt == _ATTEMPTS - 1:
                raise
            await asyncio.sleep(pause(attempt, first=0.05, longest=1))
        else:
            return
