"""The two calls with which the daemon settles a request."""

from dataclasses import dataclass, replace
from urllib.parse import quote

from approver.kube.client import Client
from approver.kube.fields import Json, text
from approver.kube.listing import read_named
from approver.kube.resources import CSRS
from approver.model.request import Request

_COLLECTION = CSRS.path()


def approval_path(name: str) -> str:
    return f"{_COLLECTION}/{quote(name, safe='')}/approval"


@dataclass(frozen=True)
class Requests:
    client: Client

    @property
    def skew(self) -> float:
        return self.client.skew

    async def log_in(self) -> None:
        await self.client.log_in()

    async def read_again(self, request: Request) -> Json | None:
        objects, _ = await read_named(self.client, replace(CSRS, name=request.name))
        return next((obj for obj in objects if text(obj, "metadata", "uid") == request.uid), None)

    async def put_approval(self, name: str, body: bytes, timeout: float) -> None:
        await self.client.send("PUT", approval_path(name), body, timeout, retry=False)
