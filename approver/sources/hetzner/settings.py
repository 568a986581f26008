"""The `hetzner` settings, and the source that they describe."""

import re
from collections.abc import Iterable, Sequence
from typing import Annotated, Self
from urllib.parse import urlsplit

from pydantic import PrivateAttr

from approver.kube.fields import Json
from approver.model.inventory import Role
from approver.model.names import is_localhost
from approver.model.sources import Source
from approver.sections.values import File, Text, shaped
from approver.sources.interface import CloudEntry, Entry


def _instance_of(provider_id: str) -> str | None:
    """Return a cloud server's ID. Dedicated servers (hrobot://N, hcloud://bm-N) are in another API, and get None."""
    return match[1] if (match := re.fullmatch(r"hcloud://([0-9]+)", provider_id)) else None


class Hetzner(CloudEntry):
    client = "approver.sources.hetzner.client:Project"
    time_limit = 300

    label_selector: Text
    token_file: File
    endpoint: Annotated[str, shaped(r"https?://[^\s@?#]+", "https://api.hetzner.cloud/v1")] = (
        "https://api.hetzner.cloud/v1"
    )

    _number: int = PrivateAttr(default=1)
    """Counts the projects that use this label selector."""

    def numbered(self, earlier: Sequence[Entry]) -> Self:
        """A token is for one project, so another token file means another scope."""
        alike: list[Hetzner] = [
            entry for entry in earlier if isinstance(entry, Hetzner) and entry.label_selector == self.label_selector
        ]
        alike.append(self)
        projects = list(dict.fromkeys((entry.token_file, entry.endpoint) for entry in alike))
        numbered = self.model_copy()
        numbered._number = projects.index((self.token_file, self.endpoint)) + 1
        return numbered

    @property
    def source(self) -> Source:
        is_first = self._number == 1
        return Source(
            f"hetzner/{self.label_selector}" + ("" if is_first else f"/project-{self._number}"),
            "hetzner",
            f"Hetzner servers labelled {self.label_selector}" + ("" if is_first else f" in project {self._number}"),
            Role.INSTANCE,
            polled=True,
            instance_of=_instance_of,
        )

    @classmethod
    def example_for(cls, provider_id: str) -> Json | None:
        entry = {"labelSelector": "cluster=prod", "tokenFile": "/etc/hetzner/token"}
        return entry if provider_id.startswith("hcloud://") else None

    def warnings(self, key: str) -> Iterable[str]:
        address = urlsplit(self.endpoint)
        is_exposed = address.scheme == "http" and not is_localhost(address.hostname or "")
        return [f"{key}.endpoint is not https, so the token travels in the clear."] if is_exposed else []
