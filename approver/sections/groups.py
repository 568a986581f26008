"""The `nodeGroups` settings: name patterns and networks for nodes that no inventory describes in full."""

import re
from collections.abc import Iterator, Sequence
from typing import Annotated, Literal, Self

from pydantic import ConfigDict, Field, model_validator

from approver.model.names import NameFilter, derived_names, first_label, is_ip, matches
from approver.model.text import show
from approver.sections.base import Section
from approver.sections.mistakes import impossible_globs
from approver.sections.patterns import any_case, whole
from approver.sections.values import AnyCase, Glob, Network, accepts_every_address, shaped

_WILDCARD = re.compile(r"\[[^]]*]?|[*?]")
_UNRELATED_NAMES = ("q", "zq7-x", "zq7-x.unrelated.test")


class NodeGroup(Section):
    model_config = ConfigDict(
        json_schema_extra={
            "if": {
                "required": ["join"],
                "properties": {"join": {"type": "string", "pattern": whole(any_case("token", "any"))}},
            },
            "then": {"required": ["maxNodes"], "properties": {"maxNodes": {"type": "integer"}}},
        }
    )

    name: Annotated[str, shaped(r"[a-z0-9-]{0,62}[a-z0-9]", "workers or gpu-2")]
    nodes: tuple[Glob, ...] = Field(min_length=1)
    """A node is in the first group with a glob that matches its name."""
    networks: tuple[Network, ...] = ()
    """The group vouches for IPs in these that nobody else has."""
    max_addresses: int = Field(default=4, ge=0)
    """The most IPs that it vouches for in one request."""
    join: Annotated[Literal["never", "token", "any"], AnyCase()] = "never"
    """Which credential admits a new node: none, the group's own token, or any that is not bound to something else."""
    max_nodes: int | None = Field(default=None, ge=0)
    clusters: tuple[Glob, ...] | None = None
    """Globs of NAMESPACE/NAME. Required in a fleet, and refused elsewhere."""

    @model_validator(mode="after")
    def _has_a_limit(self) -> Self:
        if self.join != "never" and self.max_nodes is None:
            raise ValueError(f"maxNodes is required with join: {self.join}")
        return self

    @property
    def label(self) -> str:
        return f"the node group {self.name}"

    @property
    def may_grow(self) -> bool:
        """A group that lists its nodes by name is meant to be full."""
        return self.join != "never" and any(map(_WILDCARD.search, self.nodes))

    def derived_names(self, node: str, domains: tuple[str, ...]) -> set[str]:
        """Return the names that it vouches for as a member's own.

        Under the glob *.workers.corp.example, a node could choose the first label `vault`. So a first label counts
        only if a glob spells some of it out, or if the glob * would serve a node of that name anyway.
        """
        globs = [glob for glob in self.nodes if matches(node, [glob])]
        spelled_out = (label for label in map(first_label, globs) if _WILDCARD.sub("", label))
        may_derive = "." not in node or "*" in globs or matches(first_label(node), spelled_out)
        return {node, *derived_names([node], domains)} if may_derive and not is_ip(node) else {node}

    def spells_out_the_domain(self, node: str, domains: tuple[str, ...]) -> bool:
        """Say whether the operator chose a member's domain. Under the glob worker-*, the node chooses it."""
        chosen = {glob.partition(".")[2] for glob in self.nodes if matches(node, [glob])}
        return "." not in node or is_ip(node) or node.partition(".")[2] in chosen.union(domains)

    def warnings(self) -> Iterator[str]:
        key = f"The node group {self.name}"
        if all(matches(name, self.nodes) for name in _UNRELATED_NAMES):
            yield f"{key} accepts every name."
        yield from accepts_every_address(key, self.networks)
        yield from impossible_globs(key, self.nodes)
        for glob in (glob for glob in self.clusters or () if "/" not in glob and "*" not in glob):
            yield f"{key}: {show(glob)} can match no cluster. Write NAMESPACE/NAME."


def group_of(name: str, groups: Sequence[NodeGroup]) -> NodeGroup | None:
    return next((group for group in groups if matches(name, group.nodes)), None)


def members_of(group: NodeGroup, groups: Sequence[NodeGroup]) -> NameFilter:
    earlier = groups[: groups.index(group)]
    return NameFilter(group.nodes, tuple(glob for other in earlier for glob in other.nodes))
