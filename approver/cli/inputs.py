"""From the shared options to settings and a survey of the cluster."""

import gc
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from approver import documents
from approver.audit import offline
from approver.audit.dump import Dump
from approver.audit.survey import Survey
from approver.cli.terminal import note, progress
from approver.errors import InputError, SourceError
from approver.kube.fields import Json, dig
from approver.kube.resources import CONFIG_MAPS
from approver.settings import Settings, loading
from approver.sources.interface import Feed

if TYPE_CHECKING:
    from approver.audit.session import Session
    from approver.kube.client import Client

Tap = Callable[[Feed | None, Json], None]
"""Is shown each object that is read from a cluster. Requests come without a feed."""

_CONFIG_MAP = "configmap:"
_CONFIG_KEY = "config.yaml"


@dataclass(frozen=True)
class SettingsFile:
    name: str = "the built-in defaults"
    document: Any = None
    folder: Path = Path()

    def validate(self) -> Settings:
        return loading.validate(self.document, self.name, self.folder)


@dataclass
class Inputs:
    config: str | None
    kubeconfig: str | None
    context: str | None
    files: tuple[str, ...] = ()
    now: float | None = None
    recover: bool = False

    @cached_property
    def session(self) -> "Session":
        from approver.audit.session import Session
        from approver.kube.client import connect

        session = Session(connect(self.kubeconfig, self.context))
        click.get_current_context().call_on_close(session.close)
        return session

    @property
    def client(self) -> "Client":
        return self.session.client

    @property
    def is_remote(self) -> bool:
        return (self.config or "").startswith(_CONFIG_MAP)

    def settings_file(self) -> SettingsFile:
        if not self.config:
            return SettingsFile()
        if self.is_remote:
            return self._from_config_map(self.config)
        text = documents.read_file(path := Path(self.config), loading.MAX_BYTES)
        return SettingsFile(self.config, loading.parse_document(text, self.config), path.parent)

    def _from_config_map(self, name: str) -> SettingsFile:
        namespace, _, map_name = name.removeprefix(_CONFIG_MAP).partition("/")
        if not (namespace and map_name):
            raise InputError(f"--config {name} should be like configmap:NAMESPACE/NAME.")
        try:
            path = replace(CONFIG_MAPS, namespace=namespace).path(map_name)
            data = self.session.run(self.session.client.get(path)).get("data") or {}
        except SourceError as error:
            raise InputError(f"Cannot read the settings in {name}: {error}.") from error
        if _CONFIG_KEY not in data:
            raise InputError(f"{name} has no key {_CONFIG_KEY}.")
        found = SettingsFile(name, loading.parse_document(data[_CONFIG_KEY], name))
        # A host list in the same ConfigMap is mounted beside the settings.
        hosts_file = found.validate().hosts_file
        if hosts_file and hosts_file.name in data:
            hosts = loading.parse_hosts(data[hosts_file.name], f"{name}, key {hosts_file.name}") or ()
            listed = [host.model_dump(by_alias=True, exclude_none=True) for host in hosts]
            found.document.update(hostsFile=None, hosts=(dig(found.document, "hosts") or []) + listed)
        return found

    def settings(self, found: SettingsFile | None = None) -> Settings:
        found = found or self.settings_file()
        settings = found.validate()
        note(f"Settings: {found.name}")
        return settings.with_recovery() if self.recover else settings

    def survey(self, *, requests: bool = True, explaining: bool = False, tap: Tap = lambda *_: None) -> Survey:
        """Read the cluster or the dumps, and print the warnings."""
        gc.disable()  # Parsing makes millions of objects and no garbage, and these commands are short-lived.
        with progress() as step:
            read = self._from_dumps if self.files else self._from_cluster
            survey = read(step, requests=requests, explaining=explaining, tap=tap)
        for warning in loading.warnings(survey.settings) + survey.warnings:
            note(f"Warning: {warning}")
        return survey

    def _from_dumps(self, step: Callable[[str], None], *, requests: bool, explaining: bool, **_: object) -> Survey:
        settings = self.settings() if self.config else None
        dump = Dump(self.files, step, settings)
        if requests and not explaining:
            offline.require_requests(dump)
        recorded = SettingsFile("those in the snapshot", dump.snapshot.settings) if dump.snapshot else None
        step("Checking the requests")
        survey = offline.survey_dump(dump, settings or self.settings(recorded), self.now)
        if explaining:
            offline.add_every_machine(survey, dump)
        return survey

    def _from_cluster(self, step: Callable[[str], None], *, requests: bool, explaining: bool, tap: Tap) -> Survey:
        from approver.audit import live

        settings, counts = self.settings(), Counter[str]()

        def count(feed: Feed | None, obj: Json) -> None:
            counts[obj["kind"]] += 1
            step(f"Read {counts[obj['kind']]} {obj['kind']}s")
            tap(feed, obj)

        survey = live.survey_cluster(
            self.session, self.client, settings, now=self.now, remote=self.is_remote, tap=count
        )
        if requests:
            live.add_requests(survey, self.session, self.client, lambda obj: count(None, obj))
        if explaining:
            live.add_every_machine(survey, self.session)
        return survey
