"""Turn the text of a settings file or host list into the model, or say what is wrong with it."""

import json
from pathlib import Path
from typing import Any

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from approver import documents
from approver.errors import InputError
from approver.model.names import usable
from approver.model.text import listing, printable, show
from approver.settings.schema import Settings, StaticHost
from approver.settings.values import matcher

MAX_BYTES = 16 << 20
_CAUSES = {
    "missing": "is required",
    "tuple_type": "should be a list",
    "model_type": "should be a mapping of keys to values",
    "too_short": "should not be empty",
    "string_too_short": "should not be empty",
    "bool_parsing": "should be true or false",
}


def parse_document(text: str, name: str) -> Any:
    """Return a file's one document, or None if it is empty."""
    found = documents.parse(text, name)
    if len(found) > 1:
        raise InputError(f"{name}: holds {len(found)} documents; join them into one.")
    if "\ufffd" in text and "\ufffd" in json.dumps(found, ensure_ascii=False):
        raise InputError(f"{name}: a value is not UTF-8 text; save the file as UTF-8.")
    return found[0] if found else None


def validate(document: Any, name: str, folder: Path = Path()) -> Settings:
    """Check a parsed document. Paths in it are relative to the folder."""
    try:
        return Settings.model_validate({} if document is None else document, context={"folder": folder})
    except ValidationError as error:
        details = error.errors()
        # A list whose items were all refused is also called too short, which would mislead.
        details = [detail for detail in details if detail["type"] != "too_short"] or details
        raise InputError(f"{name}: " + "; ".join(map(_describe, details[:5])) + ".") from None


def parse_hosts(text: str, name: str) -> tuple[StaticHost, ...] | None:
    """Read a host list, bare or under the key `hosts`. An empty file gives None."""
    document = parse_document(text, name)
    if document is None:
        return None
    keyed = isinstance(document, dict) and document.keys() == {"hosts"}
    return validate(document if keyed else {"hosts": document}, name).hosts


def _describe(error: ErrorDetails) -> str:
    key = "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in error["loc"]).lstrip(".")
    cause = _CAUSES.get(error["type"]) or error["msg"].removeprefix("Value error, ").removeprefix("Input ")
    return printable(f"{key}: {cause}" if key else cause)


def warnings(settings: Settings) -> list[str]:
    """List what is valid but gives away more, or does less, than the operator may think."""
    policy, found = settings.policy, []
    accepting = {"policy.floatingNetworks": tuple(entry.network for entry in policy.floating_networks)}
    for position, vcenter in enumerate(settings.vsphere):
        accepting[f"vsphere[{position}].networks"] = vcenter.networks
        if vcenter.insecure:
            found.append(f"vsphere[{position}].insecure is set: whoever poses as {vcenter.server} gets the password.")
    if settings.dns:
        accepting["dns.networks"] = settings.dns.networks
        if all(map(matcher(settings.dns.name_pattern), ("q", "zq7-x.unrelated.test", "w0.example.org"))):
            found.append("dns.namePattern accepts every name.")
    found += [f"{key} accepts every address." for key, nets in accepting.items() if any(not n.prefixlen for n in nets)]
    if "system:authenticated" in policy.bootstrap_groups:
        found.append("policy.bootstrapGroups lets every user ask for a node's identity.")
    return found + dropped_values(settings.hosts)


def dropped_values(hosts: tuple[StaticHost, ...]) -> list[str]:
    dropped = [show(value) for host in hosts for value in (host.name, *host.addresses) if not any(usable([value]))]
    return [f"These values in the host list are not usable names or IPs: {listing(dropped)}."] if dropped else []
