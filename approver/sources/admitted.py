"""The hosts that `csr-approver admit` keeps in a ConfigMap."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Annotated

from approver.errors import InputError
from approver.kube.fields import Json, qualified_name, text
from approver.kube.resources import CONFIG_MAPS, Resource
from approver.model.entries import ADMITTED
from approver.model.sources import Rejected, Update
from approver.sections.base import Section
from approver.sections.values import shaped
from approver.sources import static
from approver.sources.interface import Feed, Inventory, OnOdd, unreported

KEY = "hosts.yaml"


def read_hosts(config_map: Json) -> tuple[static.StaticHost, ...]:
    """Raises InputError."""
    return static.parse_hosts(text(config_map, "data", KEY), f"ConfigMap {qualified_name(config_map)}, key {KEY}") or ()


@dataclass(frozen=True)
class _HostsFeed(Feed):
    """One object that holds every record."""

    def listed(self, objects: Iterable[Json], on_odd: OnOdd = unreported) -> Update:
        try:
            return static.listed(tuple(host for obj in objects for host in read_hosts(obj)), source=ADMITTED)
        except InputError as error:
            return Rejected(ADMITTED.name, str(error))

    def changed(self, obj: Json, *, deleted: bool, on_odd: OnOdd = unreported) -> Update:
        return self.listed([] if deleted else [obj])


class AdmittedHosts(Section):
    hosts_config_map: Annotated[str, shaped(r"[a-z0-9-]+/[a-z0-9.-]+", "NAMESPACE/NAME")] | None = None
    """The ConfigMap that `admit` writes. It is watched, and counts as empty while it does not exist."""

    @property
    def admitted_in(self) -> Resource | None:
        namespace, _, name = (self.hosts_config_map or "").partition("/")
        return replace(CONFIG_MAPS, namespace=namespace, name=name) if name else None

    def admitted_hosts(self) -> Iterator[Inventory]:
        if resource := self.admitted_in:
            command = f"kubectl -n {resource.namespace} get configmap {resource.name} -o yaml"
            yield _HostsFeed(ADMITTED, resource, lambda _: None, fields=(("data", KEY),), how_to_dump=command)
