"""The flags and variables of cluster-machine-approver and kubelet-csr-approver, translated into ours.

docs/migrating.md has the table.
"""

import copy
import os
import re
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

import click

from approver.errors import InputError

if TYPE_CHECKING:
    from approver.commands.reading.settings_file import SettingsFile
    from approver.settings.schema import Settings

USUAL_MOUNT = "/var/run/configmaps/config/config.yaml"
THEIR_PROGRAM = "machine-approver"
_SERVING_ONLY = {
    "provider-regex": click.STRING,
    "provider-ip-prefixes": click.STRING,
    "max-expiration-sec": click.IntRange(min=0),
    "allowed-dns-names": click.IntRange(min=0),
    "bypass-dns-resolution": click.BOOL,
    "bypass-hostname-check": click.BOOL,
    "ignore-non-system-node": click.BOOL,
    "skip-deny-step": click.BOOL,
}
ALSO_VARIABLES = {**_SERVING_ONLY, "leader-election": click.BOOL, "level": click.INT}
FLAGS_ONLY: dict[str, click.ParamType[Any]] = {
    "apigroup": click.STRING,
    "machine-namespace": click.STRING,
    "management-cluster-kubeconfig": click.STRING,
    "workload-cluster-kubeconfig": click.STRING,
    "max-concurrent-reconciles": click.IntRange(1, 64),
    "v": click.INT,
    "logtostderr": click.BOOL,
    "disable-status-controller": click.BOOL,
    "tls-min-version": click.Choice(["VersionTLS10", "VersionTLS11", "VersionTLS12", "VersionTLS13"]),
    "tls-cipher-suites": click.STRING,
}


def run_command() -> click.Command:
    """Return `run` as the command line declares it, to read another process's arguments with."""
    program = cast("click.Group", click.get_current_context().find_root().command)
    return program.commands["run"]


def flag_for_variable(variable: str) -> str:
    """Return the flag that one of kubelet-csr-approver's variables stands for, if it is a setting."""
    name = variable.lower().replace("_", "-")
    return f"--{name}" if name in _SERVING_ONLY else ""


def as_our_arguments(program: str, arguments: list[str], run: click.Command) -> list[str]:
    """Supply the `run` that neither tool has, and the second dash that Go does not need."""
    flags = {name for parameter in run.params for name in parameter.opts if name.startswith("--")}

    def dashed(argument: str) -> str:
        return f"-{argument}" if f"-{argument.partition('=')[0]}" in flags else argument

    if arguments[:1] == ["run"]:
        return list(map(dashed, arguments))
    if arguments == ["--version"]:
        return arguments
    if not arguments:
        return ["run"] if program == THEIR_PROGRAM else []
    # `csr-approver --config x audit` is a slip, and must not start a daemon: `run` refuses the stray word.
    # With only flags that every command has, it is a forgotten command.
    names = {dashed(argument).partition("=")[0] for argument in arguments} & flags
    theirs = program == THEIR_PROGRAM or names - {"--config", "--kubeconfig", "--context", "--node", "--recover"}
    return ["run", *map(dashed, arguments)] if arguments[0].startswith("-") and theirs else arguments


@dataclass
class Foreign:
    """The values of the hidden options that were given, by flag name."""

    given: dict[str, Any]
    warnings: list[str] = field(default_factory=list)

    @classmethod
    def take_from(cls, parameters: dict[str, Any]) -> "Foreign":
        """Remove them from `run`'s parameters, and apply those that stand for one of our own flags."""
        names = [*ALSO_VARIABLES, *FLAGS_ONLY, "api-group-version"]
        values = {name: parameters.pop(name.replace("-", "_")) for name in names}
        foreign = cls({name: value for name, value in values.items() if value not in (None, "", ())})
        for theirs, ours, value in foreign._flags():
            if parameters[ours] not in (None, value):
                raise InputError(f"{theirs} contradicts --{ours.replace('_', '-')}. Give only one of them.")
            parameters[ours] = value
        # The other approver's variable for the metrics port counts only if no flag has set that address.
        parameters["metrics_bind_address"] = parameters["metrics_bind_address"] or metrics_address()
        parameters["metrics_tls_1_3"] = foreign.given.get("tls-min-version") == "VersionTLS13"
        if parameters["config"] == USUAL_MOUNT and not os.access(USUAL_MOUNT, os.R_OK):
            foreign._go_without_config()
            parameters["config"] = None
        return foreign

    @classmethod
    def of_arguments(cls, arguments: list[str]) -> "Foreign":
        """Read the settings on another computer's command line. Its files are not here, so kubeconfigs are left out."""
        theirs = [copy.copy(flag) for flag in run_command().params if getattr(flag, "hidden", False)]
        command = click.Command("", params=theirs, add_help_option=False)
        for parameter in command.params:
            parameter.envvar = None
        dashed = [f"-{word}" if re.match(r"-[a-z]", word) else word for word in arguments]
        parsed = command.make_context("", dashed, ignore_unknown_options=True, allow_extra_args=True).params
        given = ((name.replace("_", "-"), value) for name, value in parsed.items() if value not in (None, "", ()))
        return cls({name: value for name, value in given if not name.endswith("-kubeconfig")})

    def keeping_their_proofs(self, settings: "Settings") -> "Settings":
        """Whoever puts us in another approver's place gets no proof that they did not ask for."""
        is_standing_in = self.given or Path(sys.argv[0]).name == THEIR_PROGRAM
        is_unset = settings.policy.verify_by_handshake is None
        return settings.with_policy(verify_by_handshake=False) if is_standing_in and is_unset else settings

    @property
    def has_settings(self) -> bool:
        """Say whether any of them stands for a setting, and not only for how to run."""
        scopes = {"apigroup", "api-group-version", "machine-namespace", "unreadable-config"}
        return any(name in _SERVING_ONLY or name in scopes or name.endswith("-kubeconfig") for name in self.given)

    def _go_without_config(self) -> None:
        """Their Deployment mounts an optional ConfigMap, with a mode that only root can read.

        Its one setting can only switch client approvals off, so one that we cannot read is taken to do that.
        """
        if os.path.lexists(USUAL_MOUNT):
            self.given["unreadable-config"] = True
            self.warnings.append(
                f"{USUAL_MOUNT} cannot be read and may set nodeClientCert.disabled, so client requests are left "
                "alone. Mount its ConfigMap with defaultMode: 0444, or give the pod an fsGroup."
            )

    def _flags(self) -> Iterator[tuple[str, str, Any]]:
        same = {
            "workload-cluster-kubeconfig": "kubeconfig",
            "max-concurrent-reconciles": "workers",
            "leader-election": "leader_elect",
        }
        yield from ((f"--{theirs}", ours, self.given[theirs]) for theirs, ours in same.items() if theirs in self.given)
        if (level := self.given.get("level", 0)) < 0:
            yield "--level", "log_level", "warning" if level == -1 else "error"

    def apply(self, file: "SettingsFile", *, has_file: bool) -> "SettingsFile":
        """Merge them into a settings file, refusing whatever contradicts it."""
        before = file.validate()
        merged = replace(file, document=copy.deepcopy(file.document) or {})
        if not has_file and self.given.keys() & {*_SERVING_ONLY, "unreadable-config"}:
            merged.document["nodeClientCert"] = {"disabled": True}
        if self.given.keys() & {"provider-regex", "provider-ip-prefixes"} and before.dns is None:
            merged.document["dns"] = {"namePattern": ".*", "networks": ["0.0.0.0/0", "::/0"]}
        self._apply_machines(file, merged.document)
        for flag, section, key, value in self._settings():
            if section == "dns" and not merged.document.get("dns"):
                continue
            merged.document[section] = (merged.document.get(section) or {}) | {key: value}
            after = replace(merged, name=f"--{flag}").validate().as_document()[section][key]
            if ((file.document or {}).get(section) or {}).get(key) is not None:
                _agree(flag, f"{section}.{key} in {file.name}", before.as_document()[section][key], after)
        if "provider-regex" in self.given:
            merged.document["dns"].setdefault("matchAsWritten", True)
        changed = merged.document != (file.document or {})
        return replace(merged, name=f"{file.name}, with flags") if changed else file

    def _settings(self) -> Iterator[tuple[str, str, str, Any]]:
        translations: dict[str, tuple[str, str, Callable[[Any], Any]]] = {
            "provider-regex": ("dns", "namePattern", lambda regex: f".*(?:{regex}).*"),
            "provider-ip-prefixes": (
                "dns",
                "networks",
                lambda text: [part for part in text.split(",") if part.strip()],
            ),
            "allowed-dns-names": ("dns", "maxNames", int),
            "bypass-dns-resolution": ("dns", "resolve", lambda bypass: not bypass),
            "bypass-hostname-check": ("dns", "hostnameCheck", lambda bypass: not bypass),
            "max-expiration-sec": ("policy", "maxLifetime", lambda seconds: f"{seconds}s"),
            "skip-deny-step": ("policy", "deny", lambda skip: not skip),
        }
        for flag, (section, key, translate) in translations.items():
            if flag in self.given:
                yield flag, section, key, translate(self.given[flag])

    def _apply_machines(self, file: "SettingsFile", document: dict[str, Any]) -> None:
        apis = [api.strip() for value in self.given.get("api-group-version", ()) for api in value.split(",")]
        if apis and "apigroup" in self.given:
            raise InputError("--apigroup contradicts --api-group-version. Give only one of them.")
        apis = list(dict.fromkeys(filter(None, apis or [self.given.get("apigroup")])))
        entries = document.get("machines")
        if entries is None:
            entries = [{"api": api} for api in apis or ["machine.openshift.io"]]
        elif apis:
            entries = _with_versions(entries, apis, f"machines in {file.name}")
        scope = {"namespace": "machine-namespace", "kubeconfig": "management-cluster-kubeconfig"}
        for key, flag in ((key, flag) for key, flag in scope.items() if flag in self.given):
            value = str(Path(self.given[flag]).resolve()) if key == "kubeconfig" else self.given[flag]
            for entry in entries:
                if own := entry.get(key):
                    own = str((file.folder / own).resolve()) if key == "kubeconfig" else own
                    _agree(flag, f"machines.{key} in {file.name}", own, value)
                entry[key] = value
        # As under HyperShift. Whoever administers the guest could write any Machine into it.
        is_hosted = "workload-cluster-kubeconfig" in self.given and "management-cluster-kubeconfig" not in self.given
        for entry in entries if is_hosted else ():
            entry["kubeconfig"] = entry.get("kubeconfig") or _own_cluster()
        if apis or is_hosted or self.given.keys() & set(scope.values()):
            document["machines"] = entries


def _own_cluster() -> str:
    from approver.kube.kubeconfig import SERVICE_ACCOUNT, in_pod

    if not in_pod():
        raise InputError(
            "With only --workload-cluster-kubeconfig, Machines come from the pod's own cluster, but this is no pod. "
            "Give --management-cluster-kubeconfig too, or use --kubeconfig."
        )
    return str(SERVICE_ACCOUNT)


def _with_versions(entries: list[dict[str, Any]], apis: list[str], where: str) -> list[dict[str, Any]]:
    by_group = {api.partition("/")[0]: api for api in apis}
    _agree("api-group-version", where, sorted({entry["api"].partition("/")[0] for entry in entries}), sorted(by_group))
    for entry in entries:
        flagged = by_group[entry["api"].partition("/")[0]]
        if "/" in flagged:
            _agree("api-group-version", where, entry["api"] if "/" in entry["api"] else flagged, flagged)
            entry["api"] = flagged
    return entries


def _agree(flag: str, setting: str, in_file: Any, from_flag: Any) -> None:
    lists = isinstance(in_file, list) and isinstance(from_flag, list)
    if set(in_file) != set(from_flag) if lists else in_file != from_flag:
        raise InputError(f"--{flag} means {from_flag}, which contradicts {setting} ({in_file}). Give only one of them.")


def metrics_address() -> str | None:
    """METRICS_BIND_ADDRESS is a host beside METRICS_PORT for one tool, and a whole address for the other."""
    host, port = os.environ.get("METRICS_BIND_ADDRESS", ""), os.environ.get("METRICS_PORT", "")
    # A Service named "metrics" makes Kubernetes set METRICS_PORT to a URL.
    if not port or "://" in port:
        return host if host.rpartition(":")[2].isdecimal() else None
    return f"[{host}]:{port}" if ":" in host and not host.startswith("[") else f"{host}:{port}"
