"""Look for addresses of the API server that the daemon cannot know of. `init` and `doctor` propose them."""

from collections.abc import Callable
from contextlib import suppress

from approver.commands.reading.survey import Survey
from approver.errors import InputError
from approver.kube.fields import Json, texts
from approver.kube.resources import Resource
from approver.model import keys
from approver.model.inventory import Node
from approver.model.names import first_label, is_ip, is_service_name, usable, within
from approver.policy.hosts.assembly import Hosts
from approver.policy.hosts.owners import Owners
from approver.sections.groups import group_of
from approver.sources.cluster.api_server import KUBEADM_CONFIG, document_in


def cert_sans(list_objects: Callable[[Resource], list[Json]]) -> list[str]:
    with suppress(InputError):  # The daemon's own reading of that ConfigMap reports it.
        documents = (document_in(obj, "ClusterConfiguration") for obj in list_objects(KUBEADM_CONFIG))
        return [san for document in documents for san in texts(document, "apiServer", "certSANs")]
    return []


def unprotected(survey: Survey, clues: list[str]) -> tuple[list[str], list[str]]:
    """Return the clues that a group could give to a worker, and apart from them those that a worker lists now.

    Some installers put every worker in the API server's certificate, so the second list may mean nothing.
    """
    inquiry, owners, groups = survey.inquiry(), Owners(Hosts(survey.inquiry()), "", []), survey.settings.node_groups

    def is_in_reach(value: str) -> bool:
        if is_ip(value):
            is_reserved = within(value, inquiry.policy.reserved_networks)
            return not is_reserved and any(within(value, group.networks) for group in groups)
        is_derived = value.partition(".")[2] in inquiry.policy.domains and group_of(first_label(value), groups)
        return bool(group_of(value, groups) or is_derived) and not (is_service_name(value) or inquiry.node(value))

    names, ips = usable(clues)
    exposed = [value for value in (*ips, *names) if is_in_reach(value) and not owners.api_server_by(value)]
    listers = {value: inquiry.read(keys.node_address(value), Node) for value in exposed}
    listed = [value for value in exposed if not all(owners.is_control_plane(node.name) for node in listers[value])]
    return [value for value in exposed if value not in listed], listed
