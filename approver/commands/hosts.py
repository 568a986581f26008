"""`csr-approver hosts`: every host, as all sources together know it."""

from typing import Any

import click

from approver.commands.output.report import as_yaml
from approver.commands.output.table import columns, with_clusters, wrap
from approver.commands.output.terminal import emit, emit_data, note
from approver.commands.reading.inputs import Inputs
from approver.commands.reading.survey import Reading, Survey
from approver.errors import ApproverError
from approver.kube.fields import Json
from approver.model.entries import ADMITTED
from approver.model.inventory import HAND_WRITTEN, Family, Record, Role
from approver.model.sources import Source
from approver.model.text import cluster_flag, listing, shell_word, show
from approver.model.times import format_time
from approver.policy.hosts.assembly import Host, Hosts
from approver.policy.hosts.merging import explain_merges
from approver.sources import admitted
from approver.sources.static import StaticHost


def main(output: str, **shared: Any) -> int:
    inputs, items, remarks, is_whole = Inputs(**shared), [], [], True
    if output == "hosts":
        if inputs.all_clusters:
            raise click.UsageError("A host list is for one cluster, so -o hosts does not go with --all-clusters.")
        emit(admitted_as_written(inputs.survey(requests=False, keep_objects=True)))
        return 0
    for reading in inputs.surveys(requests=False):
        survey, prefix = reading.survey, reading.cluster and f"{reading.cluster}: "
        found = list_hosts(survey) if survey else [unread_item(reading)]
        items += [({"cluster": reading.cluster} if reading.cluster else {}) | item for item in found]
        about = (upkeep, awaited, revoked)
        notes = [remark for find in about for remark in find(survey)] if survey else [f"{reading.fault}."]
        remarks += [prefix + remark for remark in notes]
        is_whole &= survey is not None and not unread_sources(survey)
    if output in ("json", "yaml"):
        emit_data({"items": items}, output)
    else:
        emit(render(items))
    for remark in remarks:
        note(remark)
    return int(not is_whole)


def list_hosts(survey: Survey) -> list[Json]:
    hosts = Hosts(inquiry := survey.inquiry())
    nodes: dict[Host, list[str]] = {hosts.of_record(record): [] for record in survey.index.records_in_role()}
    for node in survey.index.nodes():
        for host in hosts.candidates(node.name):
            nodes[host].append(node.name)
    items: list[Json] = [
        _item(host, sorted(names), survey.now, is_retired=hosts.is_retired(host))
        | {"joinedBy": explain_merges(inquiry, host.records)}
        for host, names in nodes.items()
    ]
    for item in items:
        if any(map(inquiry.revocation, (item["name"], *item["addresses"]))):
            item["state"] = "revoked"
    return sorted(items, key=lambda item: (item["name"], item["sources"]))


def revoked(survey: Survey) -> list[str]:
    names = sorted(survey.index.table(Family.REVOKED))
    return [f"Revoked, as `csr-approver revoke --list` shows: {listing(map(show, names), limit=20)}."] if names else []


def unread_item(reading: Reading) -> Json:
    empty: Json = {"sources": [], "addresses": [], "providerID": None, "node": None, "joinUntil": None, "joinedBy": []}
    return {"name": "-", "state": "cluster not read", "message": reading.fault} | empty


def unread_sources(survey: Survey) -> list[Source]:
    """Return the sources of hosts and Nodes that could not be read whole."""
    index = survey.index
    needed = (
        source for source in index.all_sources.values() if source.role is not Role.FACT or source.family is Family.NODES
    )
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
        state = "Node gone" if any(entry.had_node for entry in entries) and not may_still_join else "not joined"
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


def upkeep(survey: Survey) -> list[str]:
    """Name the host entries that need attention: those with no Node, and those that both lists have differently."""
    index, hosts = survey.index, Hosts(survey.inquiry())
    if index.health(Family.NODES).error:
        return []
    entries = index.records(*HAND_WRITTEN)
    expired = (entry for entry in entries if entry.join_until and entry.join_until <= survey.now)
    unused = [entry for entry in expired if not hosts.has_node(hosts.of_record(entry))]
    notes = []
    for label, had_node in (("whose Node is gone", True), ("that have no Node and may no longer join", False)):
        if found := sorted(entry.label for entry in unused if entry.had_node == had_node):
            notes.append(f"Entries {label}, which still vouch: {listing(found, limit=20)}.")
    if removable := sorted(entry.entry_name for entry in unused if entry.family is Family.ADMITTED and entry.had_node):
        where = cluster_flag(survey.settings.workload_cluster)
        notes.append(f"To retire them: csr-approver admit {where}--remove {' '.join(map(shell_word, removable[:20]))}")
    in_settings = {entry.entry_name: entry for entry in index.records(Family.STATIC)}
    for entry in index.records(Family.ADMITTED):
        if (other := in_settings.get(entry.entry_name)) and _addresses(other) != _addresses(entry):
            notes.append(
                f"{show(entry.entry_name)} is listed differently, and has the addresses of both: the static host list "
                f"has {listing(_addresses(other))}, and the admitted entry has {listing(_addresses(entry))}."
            )
    return notes


def awaited(survey: Survey) -> list[str]:
    """Name the entries that have no Node and may join at any time. Nothing tells whether they ever had one."""
    hosts, entries = Hosts(survey.inquiry()), survey.index.records(*HAND_WRITTEN)
    found = sorted(e.label for e in entries if e.join_until is None and not hosts.has_node(hosts.of_record(e)))
    return [f"Entries whose Node is gone or yet to come: {listing(found, limit=20)}."] if found else []


def _addresses(entry: Record) -> list[str]:
    return [value for value in (*entry.names, *entry.ips) if value != entry.entry_name]


def render(items: list[Json]) -> str:
    rows = [[i["name"], i["node"] or "-", i["state"], ", ".join(i["sources"]), ",".join(i["addresses"])] for i in items]
    if not rows:
        return "No source lists any host."
    headings = ["HOST", "NODE", "STATE", "SOURCES", "ADDRESSES"]
    merges = "\n".join(wrap(why, rest="    ") for item in items for why in item["joinedBy"])
    return "\n\n".join(filter(None, [columns(with_clusters([headings, *rows], items)), merges]))


def admitted_as_written(survey: Survey) -> str:
    """The index does not keep who admitted a host, or why, so this reads the ConfigMap."""
    if survey.settings.admitted_in and (error := survey.index.health(ADMITTED.name).error):
        raise ApproverError(f"Cannot read the admitted hosts: {error}.")
    stored = (entry for obj in survey.objects.get(ADMITTED.name, ()) for entry in admitted.read_entries(obj))
    return as_yaml([admitted.as_written(entry) for entry in stored if isinstance(entry, StaticHost)])
