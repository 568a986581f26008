"""Sources in other packages. `Plugin` and `Host` are the public interface; docs/plugins.md describes it."""

import threading
from collections.abc import Iterable, Iterator
from datetime import datetime
from functools import cache, partial
from itertools import islice
from typing import Any, ClassVar, Literal

from pydantic import (
    AwareDatetime,
    BaseModel,
    ConfigDict,
    Field,
    StrictBool,
    ValidationError,
    ValidationInfo,
    field_serializer,
    field_validator,
)

from approver.errors import SourceError, trace_if_wanted
from approver.model.inventory import Item, Record, Role
from approver.model.names import usable
from approver.model.sources import Listed, Meter, Source
from approver.model.text import listing, printable, show
from approver.sections.base import Section
from approver.sections.reading import describe
from approver.sections.values import Network
from approver.sources.budget import SHORTEST_INTERVAL, Budget
from approver.sources.interface import Sweep

__all__ = ["Host", "Plugin", "Plugins", "SourceError"]

GROUP = "csr_approver.sources"
MAX_HOSTS = 100_000
TIME_LIMIT = 20


class Host(BaseModel):
    """One computer, as a plug-in knows it."""

    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True, revalidate_instances="always")

    id: str = Field(min_length=1, max_length=300)
    names: tuple[str, ...] = ()
    ips: tuple[str, ...] = ()
    provider_id: str = ""
    running: StrictBool = False
    started: AwareDatetime | None = None
    always_admit: StrictBool = False


class Plugin(Section):
    """Subclass this. The fields are one entry's settings, and the class variables describe the source."""

    role: ClassVar[Literal["instance", "list"]] = "instance"
    guest_reported: ClassVar[bool] = True
    scheme: ClassVar[str] = ""
    sweeps_per_minute: ClassVar[int] = 6

    networks: tuple[Network, ...] = ()

    def hosts(self) -> Iterable[Host]:
        raise NotImplementedError


class Plugins(Section):
    plugins: dict[str, tuple[dict[str, Any], ...]] = Field(default={})
    """By the name of a plug-in's entry point, that plug-in's own entries."""

    @field_validator("plugins")
    @classmethod
    def _check_entries(cls, plugins: dict[str, tuple[Any, ...]], info: ValidationInfo) -> dict[str, tuple[Any, ...]]:
        return {name: tuple(_checked(name, entry, info.context) for entry in plugins[name]) for name in plugins}

    @field_serializer("plugins")
    def _without_secrets(self, plugins: dict[str, tuple[Any, ...]]) -> dict[str, list[Any]]:
        return {name: [_shown(entry) for entry in entries] for name, entries in plugins.items()}

    def plugin_sweeps(self) -> Iterator[Sweep]:
        for name, entries in self.plugins.items():
            for position, entry in enumerate(entries):
                source = _describe(name, position, entry)
                yield Sweep(source, partial(_Lister, source, entry), TIME_LIMIT)


def _checked(name: str, entry: dict[str, Any], context: Any) -> Plugin | SourceError:
    """Return an entry in its plug-in's own model, or why the plug-in cannot be used."""
    found = _load(name)
    if isinstance(found, SourceError):
        return found
    try:
        return found.model_validate(entry, context=context)
    except ValidationError as error:
        raise ValueError(f"{show(name)}: {describe(error)}") from None
    except Exception as error:  # noqa: BLE001 - a plug-in's fault makes only its own source unavailable
        trace_if_wanted(error)
        return SourceError(f"the plug-in raised {type(error).__name__} on its settings")


def _shown(entry: Plugin | SourceError) -> dict[str, Any]:
    return entry.model_dump(mode="json", by_alias=True, exclude_none=True) if isinstance(entry, Plugin) else {}


@cache
def _load(name: str) -> type[Plugin] | SourceError:
    from importlib.metadata import entry_points

    installed = entry_points(group=GROUP)
    if name not in installed.names:
        return SourceError(f"no such plug-in is installed (installed: {listing(sorted(installed.names))})")
    outcome: list[Any] = [SourceError(f"the plug-in did not load within {TIME_LIMIT}s")]

    def load() -> None:
        try:
            outcome.append(installed[name].load())
        except BaseException as error:  # noqa: BLE001 - even sys.exit()
            trace_if_wanted(error)
            outcome.append(SourceError(f"the plug-in raised {type(error).__name__} as it was loaded"))

    loader = threading.Thread(target=load, daemon=True)
    loader.start()
    loader.join(TIME_LIMIT)
    found = outcome[-1]
    if isinstance(found, SourceError) or (isinstance(found, type) and issubclass(found, Plugin)):
        return found
    return SourceError("its entry point is not a subclass of approver.sources.plugins.Plugin")


def _describe(name: str, position: int, entry: object) -> Source:
    family, scope = f"plugin/{name}", f"the hosts of plugins.{printable(name)}[{position}]"
    if not isinstance(entry, Plugin):
        return Source(f"{family}/{position}", family, scope, Role.INSTANCE, polled=True, guest_reported=True)
    prefix = f"{entry.scheme}://"
    return Source(
        f"{family}/{position}",
        family,
        scope,
        Role.LIST if entry.role == "list" else Role.INSTANCE,
        polled=True,
        guest_reported=entry.guest_reported is not False,
        networks=entry.networks,
        networks_setting=f"plugins.{printable(name)}[{position}].networks",
        instance_of=lambda provider_id: provider_id.removeprefix(prefix) if provider_id.startswith(prefix) else None,
    )


class _Lister:
    """Turns what a plug-in returns into records, or fails the whole sweep."""

    def __init__(self, source: Source, entry: object, meter: Meter) -> None:
        if not isinstance(entry, Plugin):
            raise SourceError(str(entry))
        self.interval = max(SHORTEST_INTERVAL, 60 / entry.sweeps_per_minute)
        self._source = source
        self._entry = entry
        self._budget = Budget(meter)

    def sweep(self) -> Listed:
        found = self._budget.call(lambda: list(islice(self._entry.hosts(), MAX_HOSTS + 1)))
        if len(found) > MAX_HOSTS or not all(isinstance(host, Host) for host in found):
            raise SourceError(f"the plug-in should return at most {MAX_HOSTS:,} Host objects, and nothing else")
        items: dict[str, Item] = {host.id: self._record(Host.model_validate(host)) for host in found}
        if len(items) < len(found):
            raise SourceError("the plug-in returned two hosts with one id")
        return Listed(self._source.name, items)

    def close(self) -> None:
        """A plug-in keeps no session that we know of."""

    def _record(self, host: Host) -> Record:
        return Record(
            family=self._source.family,
            source=self._source.name,
            key=f"{self._source.name}/{host.id}",
            label=f"{printable(self._source.family.removeprefix('plugin/'))} host {show(host.id)}",
            provider_id=host.provider_id,
            names=usable(host.names)[0],
            ips=usable(host.ips)[1],
            status="running" if host.running else "stopped",
            active=host.running,
            started=datetime.timestamp(host.started) if host.started else None,
            always_admits=host.always_admit,
        )
