"""Do the node groups have room?"""

from collections.abc import Iterator

from approver.commands.doctor.check import Check, Status
from approver.commands.survey import Survey
from approver.sections.groups import members_of


def check_groups(survey: Survey) -> Iterator[Check]:
    groups = survey.settings.node_groups
    for group in groups:
        count = len(survey.index.node_names.accepted_by(members_of(group, groups)))
        is_full = group.join != "never" and count >= (group.max_nodes or 0)
        room = ", and is full, so raise its maxNodes before another node joins" if is_full else ""
        yield Check(Status.WARN if is_full else Status.OK, f"The node group {group.name} has {count} Nodes{room}")
