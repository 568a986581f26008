"""Turn the Deployment of cluster-machine-approver or kubelet-csr-approver into settings, for `init`."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import click

from approver.commands.init.draft import Draft
from approver.commands.init.inventories import Lister
from approver.commands.reading import bypasses, other_approvers
from approver.commands.reading.installs import DEPLOYMENTS
from approver.commands.reading.settings_file import SettingsFile
from approver.errors import InputError
from approver.kube.fields import Json, dig, entries, qualified_name, text, texts
from approver.kube.resources import CONFIG_MAPS
from approver.model.request import CLIENT_SIGNER, SERVING_SIGNER
from approver.model.text import show
from approver.sections.reading import parse_document
from approver.settings import loading

_SERVING_ONLY = "kubelet-csr-approver"
_SIGNS = {_SERVING_ONLY: _SERVING_ONLY, "machine-approver": "cluster-machine-approver"}
"""A part of the image's or the command's name, and the approver that it shows."""


class _Installed(NamedTuple):
    program: str
    deployment: Json
    container: Json

    @property
    def user(self) -> str:
        account = text(self.deployment, "spec", "template", "spec", "serviceAccountName") or "default"
        return f"system:serviceaccount:{text(self.deployment, 'metadata', 'namespace')}:{account}"

    @property
    def origin(self) -> str:
        return f"{self.program} in the Deployment {show(qualified_name(self.deployment))}"


def carry_over(draft: Draft, list_objects: Lister) -> None:
    """Add another approver's settings to the draft.

    Anyone with a namespace can make a look-alike Deployment, but only an administrator can let its account approve.
    """
    found = list(_installed(list_objects(DEPLOYMENTS)))
    signers = (CLIENT_SIGNER, SERVING_SIGNER) if found else ()
    approvers = {user for signer in signers for user in bypasses.approvers_for(signer, list_objects)}
    real = [installed for installed in found if installed.user in approvers]
    for installed in found:
        try:
            settings = _settings(installed, list_objects)
        except (click.ClickException, InputError) as error:
            draft.suggest(f"The settings of {installed.origin} cannot be carried over: {error}", {})
            continue
        if any(dig(variable, "valueFrom") for variable in _variables(installed)) or entries(
            installed.container, "envFrom"
        ):
            draft.suggest(
                f"Some variables of {installed.origin} come from other objects. Carry those over by hand.", {}
            )
        if installed not in real:
            draft.suggest(f"Nothing shows that {installed.origin} may approve. If it is yours, add:", settings)
        elif len({qualified_name(other.deployment) for other in real if other.program == installed.program}) > 1:
            draft.suggest(f"There are several of these. If {installed.origin} is the real one, add:", settings)
        else:
            _merge(draft, settings, f"Carried over from {installed.origin}.")


def _installed(deployments: list[Json]) -> Iterator[_Installed]:
    for deployment in deployments:
        for container in entries(deployment, "spec", "template", "spec", "containers"):
            names = " ".join([text(container, "image"), *texts(container, "command")[:1]])
            if program := next((program for sign, program in _SIGNS.items() if sign in names), None):
                yield _Installed(program, deployment, container)


def _variables(installed: _Installed) -> list[Json]:
    return [
        variable
        for variable in entries(installed.container, "env")
        if other_approvers.flag_for_variable(text(variable, "name"))
    ]


def _settings(installed: _Installed, list_objects: Lister) -> Json:
    """Raises InputError or a ClickException."""
    variables = (variable for variable in _variables(installed) if text(variable, "value"))
    arguments = [
        f"{other_approvers.flag_for_variable(text(variable, 'name'))}={text(variable, 'value')}"
        for variable in variables
    ]
    arguments += [*texts(installed.container, "command")[1:], *texts(installed.container, "args")]
    foreign = other_approvers.Foreign.of_arguments(arguments)
    if installed.program == _SERVING_ONLY:
        foreign.given.setdefault("provider-regex", ".*")
    elif _disables_client_requests(installed, list_objects):
        foreign.given["unreadable-config"] = True
    # kubelet-csr-approver leaves joins alone, but to copy that would let `localhost` in.
    document: Json = foreign.apply(SettingsFile(), has_file=installed.program == _SERVING_ONLY).document or {}
    loading.validate(document, "its flags")
    return document


def _disables_client_requests(installed: _Installed, list_objects: Lister) -> bool:
    namespace = text(installed.deployment, "metadata", "namespace")
    volumes = entries(installed.deployment, "spec", "template", "spec", "volumes")
    for name in filter(None, (text(volume, "configMap", "name") for volume in volumes)):
        for config_map in list_objects(replace(CONFIG_MAPS, namespace=namespace, name=name)):
            document = parse_document(text(config_map, "data", "config.yaml"), f"the ConfigMap {show(name)}")
            if loading.validate(document, f"the ConfigMap {show(name)}").node_client_cert.disabled:
                return True
    return False


def _merge(draft: Draft, settings: Json, comment: str) -> None:
    for section, value in settings.items():
        if section == "machines":
            # What was found of the Machines is narrower than what the flags say.
            known = {entry["api"].partition("/")[0] for entry in draft.settings["machines"]}
            value = [entry for entry in value if entry["api"].partition("/")[0] not in known]
        if value:
            why = " It left client requests alone. Remove this to judge joins too." * (section == "nodeClientCert")
            draft.add(section, value, comment + why)
