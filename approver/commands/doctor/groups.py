"""Do the node groups have room, and could one give away an address of the API server?"""

import asyncio
import socket
from collections.abc import Iterator

from approver.commands.doctor.check import Check, Status
from approver.commands.session import Session
from approver.commands.survey import Survey
from approver.model import keys
from approver.model.inventory import ApiServerAddresses
from approver.model.names import is_ip, normalise, within
from approver.policy.hosts import api_server
from approver.sections.groups import members_of
from approver.threads import in_thread

_LOOKUP_SECONDS = 5


def check_groups(survey: Survey, session: Session) -> Iterator[Check]:
    groups = survey.settings.node_groups
    for group in groups:
        count = len(survey.index.node_names.accepted_by(members_of(group, groups)))
        is_full = group.join != "never" and count >= (group.max_nodes or 0)
        room = ", and is full, so raise its maxNodes before another node joins" if is_full else ""
        yield Check(Status.WARN if is_full else Status.OK, f"The node group {group.name} has {count} Nodes{room}")
    listed = survey.inquiry().read(keys.API_SERVER, ApiServerAddresses)
    yield from (
        Check(Status.FAIL, f"Cannot use {addresses.label}: {addresses.fault}")
        for addresses in listed
        if addresses.fault
    )
    for name in sorted({value for addresses in listed for value in addresses.values if not is_ip(value)}):
        yield _check_name(survey, session, name)


def _check_name(survey: Survey, session: Session, name: str) -> Check:
    """The daemon resolves no name of the API server, so it does not know the IPs behind one."""
    try:
        ips = session.run(_resolve(name))
    except (OSError, UnicodeError):
        return Check(Status.WARN, f"The API server's name {name} does not resolve here. Reserve its IPs yourself")
    settings = survey.settings
    networks = [network for group in settings.node_groups for network in group.networks]
    exposed = [
        ip
        for ip in ips
        if within(ip, networks)
        and not within(ip, settings.policy.reserved_networks)
        and not api_server.said_by(survey.inquiry(), ip, "")
    ]
    if not exposed:
        return Check(Status.OK, f"No node group can give a worker an IP of the API server's name {name}")
    message = (
        f"The API server's name {name} resolves into a node group's networks. Reserve that, or a worker may get it:"
    )
    return Check(Status.WARN, message, f"policy: {{reservedNetworks: {exposed}}}")


async def _resolve(name: str) -> list[str]:
    answers = await asyncio.wait_for(in_thread(lambda: socket.getaddrinfo(name, None)), _LOOKUP_SECONDS)
    return sorted({normalise(str(answer[4][0])) for answer in answers})
