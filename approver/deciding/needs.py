"""All that the worker can do to the API server, and all that it knows of the election."""

from typing import Protocol

from approver.kube.fields import Json
from approver.model.request import Request


class RequestApi(Protocol):
    """Its calls raise SourceError."""

    @property
    def skew(self) -> float:
        """Return how far the server's clock is ahead of ours."""

    async def log_in(self) -> None:
        """Have credentials ready, so that the next call starts at once."""

    async def read_again(self, request: Request) -> Json | None:
        """Read a request past the watch, or return None if it is gone."""

    async def put_approval(self, name: str, body: bytes, timeout: float) -> None:
        """Write a request's approval subresource, once."""


class Leader(Protocol):
    @property
    def term(self) -> int:
        """Return a number that changes each time this process becomes the leader, or 0 if it does not lead."""

    @property
    def took_over_at(self) -> float: ...
