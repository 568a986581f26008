"""From the shared options to settings and a survey of the cluster."""

import asyncio
import gc
from collections.abc import Callable, Coroutine, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import click

from approver import documents
from approver.commands.output.terminal import note, progress
from approver.commands.reading import reader
from approver.commands.reading.dump import Dump
from approver.commands.reading.offline import Offline
from approver.commands.reading.origin import Origin
from approver.commands.reading.settings_file import SettingsFile
from approver.commands.reading.survey import Reading, Survey
from approver.daemon.membership import (
    ClusterName,
    Scope,
    fleet_settings,
    member_settings,
    read_kubeconfig,
    single_cluster_settings,
    workload_client,
)
from approver.errors import ApiError, ApproverError, InputError, MissingSettingsError, SourceError
from approver.kube.fields import dig
from approver.kube.resources import CONFIG_MAPS
from approver.sections.reading import MAX_BYTES, parse_document
from approver.settings import loading
from approver.settings.schema import Settings
from approver.sources.static import parse_hosts

if TYPE_CHECKING:
    from asyncio import AbstractEventLoop

    from approver.commands.reading.installs import Flags, Install
    from approver.commands.reading.session import Session
    from approver.kube.client import Client

T = TypeVar("T")

_CONFIG_MAP = "configmap:"
_CONFIG_KEY = "config.yaml"
ONLY_A_FLEET = (
    "The csr-approver that is installed here serves a fleet, and not this cluster's own nodes. For its workload "
    "clusters, add --cluster NAMESPACE/NAME, or --all-clusters to audit, forecast, hosts and certificates."
)


@contextmanager
def _reading_the_daemons_flags() -> Iterator[None]:
    try:
        yield
    except (click.ClickException, InputError, ValueError) as error:
        # They can hold rules, without which we would approve what the daemon refuses.
        raise InputError(f"The installed daemon's flags cannot be read: {error}. Give --config FILE.") from error


@dataclass
class Inputs:
    config: str | None
    kubeconfig: str | None
    context: str | None
    files: tuple[str, ...] = ()
    now: float | None = None
    recover: bool = False
    cluster: tuple[str, str] | None = None
    all_clusters: bool = False
    fleet_too: bool = False
    """Without --cluster, a fleet's install may be the one that is meant."""
    loop_factory: "Callable[[], AbstractEventLoop] | None" = None
    pod_first: bool = False
    """Prefer a pod's account to ~/.kube/config, as controllers do."""
    search_fault: str = ""
    has_only_fleet: bool = False
    """A fleet is installed here, and no daemon for this cluster's own nodes."""

    def __post_init__(self) -> None:
        if self.all_clusters and (self.cluster or self.files):
            raise click.UsageError("--all-clusters goes with neither --cluster nor -f.")

    @cached_property
    def session(self) -> "Session":
        from approver.commands.reading.session import Session
        from approver.kube.client import connect

        session = Session(connect(self.kubeconfig, self.context, pod_first=self.pod_first), self.loop_factory)
        click.get_current_context().call_on_close(session.close)
        return session

    @cached_property
    def client(self) -> "Client":
        """Return a client for the cluster whose requests are judged."""
        if self.cluster:
            name = ClusterName(*self.cluster)
            try:
                kubeconfig = self.session.run(read_kubeconfig(self.session.client, name))
            except SourceError as error:
                raise ApproverError(f"Cannot read the kubeconfig of {name}: {error}.") from error
            self.session.workload = workload_client(kubeconfig, name)
        return self.session.workload or self.session.client

    @cached_property
    def pod_flags(self) -> "Flags | None":
        """Return the daemon's command line if we run in its pod, and were not told to use other settings."""
        if self.files:
            return None
        from approver.commands.reading.installs import flags_of_this_pod

        with _reading_the_daemons_flags():
            found = flags_of_this_pod()
        if found is None or self.config not in (None, found[0]["config"]):
            return None
        self.has_only_fleet = found[0]["fleet"] and not (self.cluster or self.all_clusters or self.fleet_too)
        return None if self.has_only_fleet else found

    @cached_property
    def install(self) -> "Install | None":
        """Return the installed daemon that --config names, or without it the only one."""
        if self.files or self.pod_flags or (self.config and not self.config.startswith(_CONFIG_MAP)):
            return None
        from approver.commands.reading.installs import find_installs

        try:
            found = find_installs(self.session)
        except SourceError as error:
            self.search_fault = f", as an installed daemon's could not be looked for: {error}"
            return None
        if self.config:
            return next((install for install in found if install.config == self.config), None)
        wants_fleet = bool(self.cluster or self.all_clusters)
        self.has_only_fleet = (
            bool(found) and all(install.is_fleet for install in found) and not (wants_fleet or self.fleet_too)
        )
        found = [install for install in found if install.is_fleet == wants_fleet] or (found if self.fleet_too else [])
        if len(found) > 1:
            choices = " or ".join(f"--config {install.config}" for install in found)
            raise InputError(f"csr-approver is installed {len(found)} times. Which do you mean? Give {choices}.")
        return next(iter(found), None)

    @cached_property
    def daemon_flags(self) -> "Flags | None":
        """Return the installed daemon's command line, as `run` reads it."""
        install = self.install
        with _reading_the_daemons_flags():
            return install.read_flags() if install else self.pod_flags

    @property
    def settings_name(self) -> str | None:
        if self.pod_flags:
            return str(self.pod_flags[0]["config"])
        return self.config or (self.install.config if self.install else None)

    @property
    def is_remote(self) -> bool:
        return (self.settings_name or "").startswith(_CONFIG_MAP)

    def settings_file(self, name: str | None) -> SettingsFile:
        if not name:
            return SettingsFile(SettingsFile.name + self.search_fault)
        if name.startswith(_CONFIG_MAP):
            return self._from_config_map(name)
        text = documents.read_file(path := Path(name), MAX_BYTES)
        return SettingsFile(name, parse_document(text, name), path.parent)

    def _from_config_map(self, name: str) -> SettingsFile:
        namespace, _, map_name = name.removeprefix(_CONFIG_MAP).partition("/")
        if not (namespace and map_name):
            raise InputError(f"--config {name} should be like configmap:NAMESPACE/NAME.")
        try:
            path = replace(CONFIG_MAPS, namespace=namespace).path(map_name)
            data = self.session.run(self.session.client.get(path)).get("data") or {}
        except SourceError as error:
            kind = MissingSettingsError if isinstance(error, ApiError) and error.status == 404 else InputError
            raise kind(f"Cannot read the settings in {name}: {error}.") from error
        if _CONFIG_KEY not in data:
            raise InputError(f"{name} has no key {_CONFIG_KEY}.")
        found = SettingsFile(name, parse_document(data[_CONFIG_KEY], name))
        # A host list in the same ConfigMap is mounted beside the settings.
        hosts_file = found.validate().hosts_file
        if hosts_file and hosts_file.name in data:
            hosts = parse_hosts(data[hosts_file.name], f"{name}, key {hosts_file.name}") or ()
            listed = [host.model_dump(by_alias=True, exclude_none=True) for host in hosts]
            stored = found.document | {"hostsFile": None}
            return SettingsFile(name, stored | {"hosts": (dig(stored, "hosts") or []) + listed}, as_stored=stored)
        return found

    def settings(self, found: SettingsFile | None = None) -> Settings:
        found, recover = found or self.settings_file(self.settings_name), self.recover
        if self.daemon_flags:
            flags, foreign = self.daemon_flags
            found, recover = foreign.apply(found, has_file=True), recover or flags["recover"]
        settings = (
            self.daemon_flags[1].keeping_their_proofs(found.validate()) if self.daemon_flags else found.validate()
        )
        if self.cluster:
            settings = member_settings(fleet_settings(settings), ClusterName(*self.cluster))
        elif self.all_clusters:
            settings = fleet_settings(settings)
        elif not self.fleet_too:
            settings = single_cluster_settings(settings)
        admitted = f"; admitted hosts: {settings.hosts_config_map}" if settings.hosts_config_map else ""
        note(f"Settings: {found.name}{admitted}")
        if self.has_only_fleet:
            note(f"Warning: {ONLY_A_FLEET}")
        if self.config and found.document is None:
            note(f"Warning: {found.name} is empty, so the defaults apply.")
        return settings.with_recovery(is_one_off=self.recover and not self.fleet_too) if recover else settings

    def withheld(self, settings: Settings) -> dict[str, str]:
        """Say which sources not to read, and why. Settings that the user did not choose must not send their files."""
        why = f"only the daemon reads it, unless you give --config {self.settings_name} and have its credentials here"
        return dict.fromkeys(() if self.config else settings.sending_files(), why)

    def live(self, settings: Settings, client: "Client") -> Origin:
        from approver.commands.reading.live import Live

        return Live(settings, self.session, client, self.withheld(settings) if self.is_remote else None)

    def run(self, work: Coroutine[Any, Any, T]) -> T:
        return asyncio.run(work) if self.files else self.session.run(work)

    def _offline(self, step: Callable[[str], None]) -> Origin:
        settings = self.settings() if self.config else None
        dump = Dump(self.files, step, settings)
        recorded = SettingsFile("those in the snapshot", dump.snapshot.settings) if dump.snapshot else None
        return Offline(settings or self.settings(recorded), dump)

    def survey(self, *, requests: bool = True, keep_objects: bool = False) -> Survey:
        """Read the cluster or the dumps, and print the warnings."""
        gc.disable()  # Parsing makes millions of objects and no garbage, and these commands are short-lived.
        with progress() as step:
            origin = self._offline(step) if self.files else self.live(self.settings(), self.client)
            survey = self.run(reader.read(origin, self.now, step, keep_objects=keep_objects))
            if requests:
                step("Reading the requests")
                self.run(reader.add_requests(survey))
                self._add_events(survey)
        if requests and self.files and not survey.requests:
            note("Warning: The input has no CertificateSigningRequests. A healthy cluster often has none.")
        for warning in loading.warnings(survey.settings) + survey.outages() + survey.warnings:
            note(f"Warning: {warning}")
        return survey

    def _add_events(self, survey: Survey) -> None:
        # --recover asks what a run of one's own would do. The pod sees what the daemon sees, and may not read them.
        if self.recover or self.pod_flags:
            return
        survey.is_a_trial = bool(self.config and not self.install)
        try:
            self.run(reader.add_events(survey))
        except SourceError as error:
            survey.warnings.append(f"Cannot read the daemon's Events, so what it finds may differ from this: {error}.")

    def surveys(self, *, requests: bool = True) -> Iterator[Reading]:
        """Read every cluster of a fleet, or else the one cluster, whose name is then empty."""
        if not self.all_clusters:
            yield Reading("", self.survey(requests=requests))
            return
        from approver.commands.reading.daemon_flags import fleet_of
        from approver.commands.reading.fleet import read_fleet

        settings, scope = self.settings(), fleet_of(self.daemon_flags[0]) if self.daemon_flags else None
        for warning in loading.warnings(settings):
            note(f"Warning: {warning}")
        reading = None
        with progress():
            for reading in read_fleet(self.session, settings, scope or Scope(), self.now, requests=requests):
                for warning in reading.survey.outages() + reading.survey.warnings if reading.survey else ():
                    note(f"Warning: {reading.cluster}: {warning}")
                yield reading
        if reading is None:
            raise InputError("No Cluster is in the fleet. Check that --kubeconfig leads to the management cluster.")
