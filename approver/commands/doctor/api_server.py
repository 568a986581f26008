"""Could a worker get an address of the API server?"""

import asyncio
import socket
from collections.abc import Iterator
from contextlib import suppress

from approver.commands.doctor.check import Check, Status
from approver.commands.reading.session import Session
from approver.commands.reading.survey import Survey
from approver.commands.reading.virtual_ips import cert_sans, unprotected
from approver.errors import ApiError, SourceError
from approver.kube.access import IMPERSONATION, refused_verbs
from approver.kube.client import Client
from approver.kube.resources import NODES
from approver.model import keys
from approver.model.inventory import ApiServerAddresses
from approver.model.names import is_ip, normalise, within
from approver.model.request import NODE_GROUP, NODE_PREFIX
from approver.policy.hosts.assembly import Hosts
from approver.policy.hosts.owners import Owners
from approver.sources.cluster.nodes import ROLE_LABELS
from approver.threads import in_thread

_LOOKUP_SECONDS = 5
_NAME_THEM = "policy: {controlPlaneNodes: [NAME, ...]}"
_MADE_UP_NODE = "csr-approver-doctor"


def check_api_server(survey: Survey, session: Session, caller: Client) -> Iterator[Check]:
    settings, owners = survey.settings, Owners(Hosts(survey.inquiry()), "", [])
    listed = survey.inquiry().read(keys.API_SERVER, ApiServerAddresses)
    yield from (Check(Status.FAIL, f"Cannot use {bad.label}: {bad.fault}") for bad in listed if bad.fault)
    if not settings.policy.control_plane_nodes:
        yield from _check_role_label(session, caller)
    known = {*settings.policy.api_server_addresses, *(value for addresses in listed for value in addresses.values)}
    for name in sorted(value for value in known if not is_ip(value)) if settings.node_groups else ():
        yield _check_name(survey, session, owners, name)
    if settings.node_groups:
        yield _check_certificate(survey, session, caller)


def _check_certificate(survey: Survey, session: Session, caller: Client) -> Check:
    try:
        clues = list(session.run(caller.server_addresses()))
    except SourceError as error:
        return Check(Status.WARN, f"Could not read the API server's certificate: {error}")
    with suppress(SourceError):  # That source's own check says so.
        clues += cert_sans(lambda resource: session.items(resource, caller))
    if exposed := unprotected(survey, clues)[0]:
        message = "The API server's certificate has addresses that a node group could give to a worker. Add:"
        return Check(Status.WARN, message, f"policy: {{apiServerAddresses: {exposed}}}")
    return Check(Status.OK, "No unused address in the API server's certificate is in a node group's reach")


def _check_role_label(session: Session, caller: Client) -> Iterator[Check]:
    """Try, as a dry run, what a kubelet would do: register itself with the label."""
    if session.run(refused_verbs(caller, IMPERSONATION)):
        yield Check(Status.OK, "Not checked, as you may not act as a node: whether a kubelet can label itself")
        return
    kubelet, taken = caller.acting_as(NODE_PREFIX + _MADE_UP_NODE, NODE_GROUP), []
    for label in ROLE_LABELS:
        with suppress(ApiError):  # A refusal is the good answer.
            node = {"metadata": {"name": _MADE_UP_NODE, "labels": {label: ""}}}
            session.run(kubelet.post(f"{NODES.path()}?dryRun=All", node))
            taken.append(label)
    if taken:
        message = f"A kubelet can give itself the label {taken[0]}, and so pass for a control-plane node. Name those:"
        yield Check(Status.WARN, message, _NAME_THEM)
    else:
        yield Check(Status.OK, "No kubelet can give itself the control-plane label")


def _check_name(survey: Survey, session: Session, owners: Owners, name: str) -> Check:
    """Resolve a name of the API server, which the daemon never does, and warn if a worker could get one of its IPs."""
    try:
        ips = session.run(_resolve(name))
    except (OSError, UnicodeError):
        message = f"The API server's name {name} does not resolve here. Put its IPs in policy.apiServerAddresses"
        return Check(Status.WARN, message)
    settings = survey.settings
    networks = [network for group in settings.node_groups for network in group.networks]
    open_ips = (ip for ip in ips if within(ip, networks) and not within(ip, settings.policy.reserved_networks))
    if not (exposed := [ip for ip in open_ips if not owners.api_server(ip)]):
        return Check(Status.OK, f"No node group can give a worker an IP of the API server's name {name}")
    message = f"The API server's name {name} resolves into a node group's networks, so a worker may get its IP. Add:"
    return Check(Status.WARN, message, f"policy: {{apiServerAddresses: {exposed}}}")


async def _resolve(name: str) -> list[str]:
    answers = await asyncio.wait_for(in_thread(lambda: socket.getaddrinfo(name, None)), _LOOKUP_SECONDS)
    return sorted({normalise(str(answer[4][0])) for answer in answers})
