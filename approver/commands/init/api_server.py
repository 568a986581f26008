"""Propose the settings that keep the API server's addresses from workers."""

from approver.commands.init.draft import Draft
from approver.commands.reading.survey import Survey
from approver.commands.reading.virtual_ips import unprotected
from approver.model import keys
from approver.model.inventory import ApiServerAddresses, Node
from approver.model.names import is_ip, is_node_name
from approver.model.text import listing, show


def _listed(survey: Survey, *, endpoints: bool) -> set[str]:
    found = survey.inquiry().read(keys.API_SERVER, ApiServerAddresses)
    return {value for addresses in found if addresses.are_endpoints == endpoints for value in addresses.values}


def propose_control_plane(draft: Draft, survey: Survey) -> None:
    """Propose policy.controlPlaneNodes. It gets exact names, since anyone with a token might join under a glob."""
    names = {node.name for node in survey.index.nodes() if node.is_control_plane}
    unlabelled = set()
    for ip in sorted(_listed(survey, endpoints=True)):
        listers = {node.name for node in survey.inquiry().read(keys.node_address(ip), Node) if is_node_name(node.name)}
        unlabelled |= set() if listers & names else listers
    if unlabelled:
        comment = (
            f"An IP of the API server is listed by {listing(sorted(unlabelled))}, with no control-plane label. Any "
            "kubelet can claim that, so they wait. Name those that really run an API server:"
        )
        draft.suggest(comment, {"policy": {"controlPlaneNodes": sorted(names | unlabelled)}})


def propose_addresses(draft: Draft, survey: Survey, clues: list[str]) -> None:
    nodes, declared = survey.index.nodes(), _listed(survey, endpoints=False)
    declared_ips = {value for value in declared if is_ip(value)} - _listed(survey, endpoints=True)
    found, contested = unprotected(survey, clues)
    if addresses := sorted(declared_ips.difference(*(node.ips for node in nodes)).union(found)):
        comment = "The API server also answers at apiServerAddresses, which only control-plane nodes may have."
        draft.add("policy", {"apiServerAddresses": addresses}, comment)
    if contested:
        comment = "The API server's certificate has these, which workers list. If one is a virtual IP, add it to:"
        draft.suggest(comment, {"policy": {"apiServerAddresses": contested[:10]}})
    if (names := sorted(value for value in declared if not is_ip(value))) and "nodeGroups" in draft.settings:
        draft.suggest(
            f"The API server's name is {listing(map(show, names))}. `csr-approver doctor` checks its IPs.", {}
        )
    servers = survey.settings.policy.control_plane_nodes or [node for node in nodes if node.is_control_plane]
    has_virtual_ip = declared_ips or set(filter(is_ip, found)).difference(*(node.ips for node in nodes))
    if len(servers) > 1 and not has_virtual_ip:
        comment = "There are several control-plane nodes, but no virtual IP was found. Keep any from the workers:"
        draft.suggest(comment, {"policy": {"apiServerAddresses": ["VIRTUAL-IP"]}})
