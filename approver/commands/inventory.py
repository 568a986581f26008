"""Every host, as all sources together know it, for the `hosts` command."""

from approver.commands.survey import Survey
from approver.commands.table import columns, wrap
from approver.kube.fields import Json
from approver.model.inventory import Family, Role
from approver.model.sources import Source
from approver.model.times import format_time
from approver.policy.hosts import Host, Hosts
from approver.policy.joining import explain_joins


def list_hosts(survey: Survey) -> list[Json]:
    hosts = Hosts(inquiry := survey.inquiry())
    nodes: dict[Host, list[str]] = {hosts.of_record(record): [] for record in survey.index.records_in_role()}
    for node in survey.index.nodes():
        for host in hosts.candidates(node.name):
            nodes[host].append(node.name)
    items = [
        _item(host, sorted(names), survey.now, is_retired=hosts.is_retired(host))
        | {"joinedBy": explain_joins(inquiry, host.records)}
        for host, names in nodes.items()
    ]
    return sorted(items, key=lambda item: (item["name"], item["sources"]))


def unread_sources(survey: Survey) -> list[Source]:
    """Return the sources of hosts and Nodes that could not be read whole."""
    index = survey.index
    needed = (one for one in index.all_sources.values() if one.role is not Role.FACT or one.family is Family.NODES)
    return [source for source in needed if index.health(source.name).error or index.health(source.name).gap]


def _item(host: Host, nodes: list[str], now: float, *, is_retired: bool) -> Json:
    entries = [record for record in host.records if record.entry_name]
    join_until = max((entry.join_until for entry in entries if entry.join_until), default=None)
    may_still_join = any(entry.join_until and entry.join_until > now for entry in entries)
    if is_retired or all(record.is_out_of_service for record in host.records):
        state = "out of service"
    elif nodes:
        state = "joined"
    else:
        state = "Node gone" if entries and not may_still_join else "not joined"
    return {
        "name": next(
            iter([*nodes, *(entry.entry_name for entry in entries), *sorted(host.names or host.expected)]), host.label
        ),
        "sources": [record.label for record in host.records],
        "addresses": sorted(host.listed),
        "providerID": host.provider_id or None,
        "node": next(iter(nodes), None),
        "state": state,
        "joinUntil": join_until and format_time(join_until),
    }


def render(items: list[Json]) -> str:
    rows = [[i["name"], i["node"] or "-", i["state"], ", ".join(i["sources"]), ",".join(i["addresses"])] for i in items]
    if not rows:
        return "No source lists any host."
    joins = "\n".join(wrap(join, rest="    ") for item in items for join in item["joinedBy"])
    return "\n\n".join(filter(None, [columns([["HOST", "NODE", "STATE", "SOURCES", "ADDRESSES"], *rows]), joins]))
