"""Could a worker get an address of the API server?"""

import asyncio
import socket
from collections.abc import Iterator

from approver.commands.doctor.check import Check, Status
from approver.commands.doctor.cluster import Cluster
from approver.commands.reading.session import Session
from approver.commands.reading.survey import Survey
from approver.commands.reading.virtual_ips import cert_sans, unprotected
from approver.errors import ApiError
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
_MADE_UP_NODE = "csr-approver-doctor"


def check_addresses(cluster: Cluster) -> Iterator[Check]:
    survey, settings = cluster.survey, cluster.survey.settings
    listed = survey.inquiry().read(keys.API_SERVER, ApiServerAddresses)
    yield from (Check(Status.FAIL, f"Cannot use {bad.label}: {bad.fault}") for bad in listed if bad.fault)
    if not settings.node_groups:
        return
    known = {*settings.policy.api_server_addresses, *(value for addresses in listed for value in addresses.values)}
    yield from (_check_name(survey, cluster.session, name) for name in sorted(known) if not is_ip(name))
    clues = [*cluster.session.run(cluster.caller.server_addresses()), *cert_sans(cluster.objects)]
    if exposed := unprotected(survey, clues)[0]:
        message = "The API server's certificate has addresses that a node group could give to a worker. Add:"
        yield Check(Status.WARN, message, f"policy: {{apiServerAddresses: {exposed}}}")
    else:
        yield Check(Status.OK, "No unused address in the API server's certificate is in a node group's reach")


def check_role_label(cluster: Cluster) -> Iterator[Check]:
    """Try, as a dry run, what a kubelet would do: register itself with the label."""
    if cluster.survey.settings.policy.control_plane_nodes:
        return
    kubelet = cluster.caller.acting_as(NODE_PREFIX + _MADE_UP_NODE, NODE_GROUP)
    for label in ROLE_LABELS:
        try:
            node = {"metadata": {"name": _MADE_UP_NODE, "labels": {label: ""}}}
            cluster.session.run(kubelet.post(f"{NODES.path()}?dryRun=All", node))
        except ApiError as error:
            if label not in str(error):  # Only NodeRestriction's refusal names the label.
                raise
        else:
            message = f"A kubelet can give itself the label {label}, and so pass for a control-plane node. Name those:"
            yield Check(Status.WARN, message, "policy: {controlPlaneNodes: [NAME, ...]}")
            return
    yield Check(Status.OK, "No kubelet can give itself the control-plane label")


def _check_name(survey: Survey, session: Session, name: str) -> Check:
    """Resolve a name of the API server, which the daemon never does, and warn if a worker could get one of its IPs."""
    try:
        ips = session.run(_resolve(name))
    except (OSError, UnicodeError):
        message = f"The API server's name {name} does not resolve here. Put its IPs in policy.apiServerAddresses"
        return Check(Status.UNCHECKED, message)
    settings, owners = survey.settings, Owners(Hosts(survey.inquiry()), "", [])
    networks = [network for group in settings.node_groups for network in group.networks]
    open_ips = (ip for ip in ips if within(ip, networks) and not within(ip, settings.policy.reserved_networks))
    if not (exposed := [ip for ip in open_ips if not owners.api_server(ip)]):
        return Check(Status.OK, f"No node group can give a worker an IP of the API server's name {name}")
    message = f"The API server's name {name} resolves into a node group's networks, so a worker may get its IP. Add:"
    return Check(Status.WARN, message, f"policy: {{apiServerAddresses: {exposed}}}")


async def _resolve(name: str) -> list[str]:
    answers = await asyncio.wait_for(in_thread(lambda: socket.getaddrinfo(name, None)), _LOOKUP_SECONDS)
    return sorted({normalise(str(answer[4][0])) for answer in answers})
