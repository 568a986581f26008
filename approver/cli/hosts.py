from typing import Any

import click

from approver.cli import options


@click.command()
@options.cluster
@options.workload
@options.all_clusters
@options.dumps
@options.output("table", "wide", "json", "yaml", "hosts")
def hosts(output: str, **shared: Any) -> int:
    """List every host, with its sources, addresses and Node.

    It names the entries whose Node is gone, as they still vouch for their names and addresses. -o hosts prints the
    admitted entries as a host list, for Git. Exits with 1 if a source could not be read.

    \b
    Examples:
      csr-approver hosts
      csr-approver hosts -f snapshot.json -o json
    """
    from approver.commands import hosts as inventory
    from approver.commands.output.terminal import emit, emit_data, note
    from approver.commands.reading.inputs import Inputs

    inputs, items, remarks, is_whole = Inputs(**shared), [], [], True
    if output == "hosts":
        if inputs.all_clusters:
            raise click.UsageError("A host list is for one cluster, so -o hosts does not go with --all-clusters.")
        admitted = inventory.AdmittedForGit()
        emit(admitted.render(inputs.survey(requests=False, tap=admitted.keep)))
        return 0
    for reading in inputs.surveys(requests=False):
        survey, prefix = reading.survey, reading.cluster and f"{reading.cluster}: "
        found = inventory.list_hosts(survey) if survey else [inventory.unread_item(reading)]
        items += [({"cluster": reading.cluster} if reading.cluster else {}) | item for item in found]
        about = (inventory.upkeep, inventory.awaited, inventory.revoked)
        notes = [remark for find in about for remark in find(survey)] if survey else [f"{reading.fault}."]
        remarks += [prefix + remark for remark in notes]
        is_whole &= survey is not None and not inventory.unread_sources(survey)
    if output in ("json", "yaml"):
        emit_data({"items": items}, output)
    else:
        emit(inventory.render(items))
    for remark in remarks:
        note(remark)
    return int(not is_whole)
