"""Check a settings file, and list what is doubtful in it."""

from pathlib import Path
from typing import Any

from approver.errors import InputError
from approver.sections.reading import read_section
from approver.settings.schema import Settings

_LOOK_ALIKES = (
    (
        {"apiVersion", "kind"},
        (
            "a Kubernetes object such as a ConfigMap, not settings. Give what is under its config.yaml, or "
            "--config configmap:NAMESPACE/NAME"
        ),
    ),
    (
        {"providerRegex", "providerIpPrefixes", "bypassDnsResolution", "maxExpirationSeconds", "allowedDnsNames"},
        "Helm values for kubelet-csr-approver. docs/migrating.md has the settings that replace them",
    ),
    ({"config", "image", "replicas", "guard"}, "Helm values, not settings. The settings are what is under `config`"),
)


def validate(document: Any, name: str, folder: Path = Path()) -> Settings:
    """Check a parsed document. Paths in it are relative to the folder."""
    for signs, what in _LOOK_ALIKES:
        if isinstance(document, dict) and not signs.isdisjoint(document):
            raise InputError(f"{name}: this seems to be {what}.")
    if isinstance(document, list):
        raise InputError(f"{name}: this is a list, not settings. If it is a host list, name it in `hostsFile`.")
    return read_section(Settings, document, name, folder=folder)


def warnings(settings: Settings) -> list[str]:
    """List what is valid but gives away more, or does less, than the operator may think."""
    return [*settings.rule_warnings(), *settings.source_warnings()]
