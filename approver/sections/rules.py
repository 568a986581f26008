"""The settings that the rules read."""

from collections.abc import Iterator
from typing import Annotated, Any, Self

from pydantic import BeforeValidator, Field, ModelWrapValidatorHandler, PrivateAttr, field_validator, model_validator

from approver.model.names import is_ip
from approver.model.text import show
from approver.sections.base import Section
from approver.sections.groups import NodeGroup
from approver.sections.mistakes import impossible_globs, networks_with_host_bits
from approver.sections.patterns import NAMESERVER
from approver.sections.values import (
    CredentialPattern,
    Domain,
    Duration,
    DurationOrNever,
    File,
    Glob,
    InSchema,
    NameOrIp,
    Network,
    NetworkOrPublic,
    Pattern,
    Text,
    accepts_every_address,
    matcher,
    split_address,
)


class Dns(Section):
    name_pattern: Pattern
    """Each DNS SAN must match this whole."""
    networks: tuple[Network, ...] = Field(min_length=1)
    resolve: bool = True
    nameservers: tuple[Annotated[Text, InSchema(NAMESERVER)], ...] = ()
    """IP or IP:PORT; by default the system's."""
    hostname_check: bool = True
    match_as_written: bool = False
    """Match namePattern only against each SAN as it is written, as kubelet-csr-approver does."""
    max_names: int = Field(default=1, ge=0)

    @model_validator(mode="before")
    @classmethod
    def _has_networks(cls, data: Any) -> Any:
        if isinstance(data, dict) and "namePattern" in data and not any("net" in key.lower() for key in data):
            raise ValueError(
                "networks is required: list your nodes' networks, such as [192.0.2.0/24]. "
                'kubelet-csr-approver with no providerIpPrefixes means [0.0.0.0/0, "::/0"]'
            )
        return data

    @field_validator("nameservers")
    @classmethod
    def _are_ips(cls, servers: tuple[str, ...]) -> tuple[str, ...]:
        for server in servers:
            if not is_ip(split_address(server, 53)[0]):
                raise ValueError(f"{show(server)} is not an IP or IP:PORT")
        return servers


class KubeletCAFile(Section):
    file: File | None = None
    """By default, the ConfigMap openshift-config-managed/csr-controller-ca, if it is there."""


class NodeClientCert(Section):
    disabled: bool = False


class FloatingNetwork(Section):
    network: Network
    nodes: tuple[Glob, ...] = ("*",)


def _floating(value: object) -> object:
    return {"network": value} if isinstance(value, str) else value


class Recovery(Section):
    enabled: bool = False
    silent_for: Duration = 5 * 60


class Policy(Section):
    bootstrap_users: tuple[Text, ...] = ("system:serviceaccount:openshift-machine-config-operator:node-bootstrapper",)
    bootstrap_groups: tuple[Text, ...] = ("system:bootstrappers",)
    join_window: Duration = 2 * 3600
    deny: bool = True
    deny_after: DurationOrNever = 3600
    credentials: tuple[CredentialPattern, ...] = ()
    """Patterns for users whose name holds their node's name or instance."""
    require_bound_credential: bool = False
    max_lifetime: Duration = 367 * 86400
    require_machine: bool = False
    domains: tuple[Domain, ...] = ()
    allowed_networks: tuple[Network, ...] = ()
    floating_networks: tuple[
        Annotated[FloatingNetwork, BeforeValidator(_floating, json_schema_input_type=FloatingNetwork | Network)], ...
    ] = ()
    ignore_networks: tuple[Network, ...] = ()
    """IPs in these are dropped from every source but the host lists."""
    reserved_networks: tuple[Network, ...] = ()
    reserved_names: tuple[Glob, ...] = ()
    api_server_addresses: tuple[NameOrIp, ...] = ()
    """Only control-plane nodes may have these."""
    control_plane_nodes: tuple[Glob, ...] = ()
    """If set, these are the control-plane nodes, whatever the Nodes' labels say."""
    ignore_nodes: tuple[Glob, ...] = ()
    unreachable_networks: tuple[NetworkOrPublic, ...] = ()
    """Take a Node's word for its IPs in these, once another has answered. `public` is an ExternalIP of each family."""
    recovery: Recovery = Recovery()
    verify_by_handshake: bool | None = None
    """Prove a node's addresses by a handshake with its kubelet. By default, only while nothing else is set up."""


class Rules(Section):
    dns: Dns | None = None
    kubelet_ca: KubeletCAFile = Field(default=KubeletCAFile(), alias="kubeletCA")
    node_client_cert: NodeClientCert = NodeClientCert()
    node_groups: tuple[NodeGroup, ...] = ()
    policy: Policy = Policy()
    _mistakes: tuple[str, ...] = PrivateAttr(default=())
    _workload_cluster: str = PrivateAttr(default="")
    _recovers_groups: bool = PrivateAttr(default=False)

    @property
    def names_evidence(self) -> bool:
        """Say whether the operator has set up anything that vouches for nodes. Admitted hosts do not count."""
        return bool(self.dns or self.node_groups)

    @property
    def turns_the_handshake_off(self) -> bool:
        """Say whether the proof by handshake is off only as a side effect of other settings."""
        return self.policy.verify_by_handshake is None and self.names_evidence and not self.workload_cluster

    @property
    def names_machines(self) -> bool:
        """Say whether the operator chose the Machine sources. Otherwise OpenShift's are read, in case there are any."""
        return "machines" in self.model_fields_set

    def with_policy(self, **changes: Any) -> Self:
        return self.model_copy(update={"policy": self.policy.model_copy(update=changes)})

    @property
    def recovers_groups(self) -> bool:
        """Only a one-off command recovers a group's nodes, as nothing but a shared token vouches for them."""
        return self._recovers_groups

    def with_recovery(self, *, is_one_off: bool = False) -> Self:
        recovery = self.policy.recovery.model_copy(update={"enabled": True})
        copy = self.with_policy(recovery=recovery)
        copy._recovers_groups = is_one_off
        return copy

    @property
    def workload_cluster(self) -> str:
        """Return NAMESPACE/NAME if these are the settings for one cluster of a fleet."""
        return self._workload_cluster

    def for_workload_cluster(self, name: str) -> Self:
        copy = self.model_copy()
        copy._workload_cluster = name
        return copy

    @field_validator("node_groups")
    @classmethod
    def _distinct_groups(cls, groups: tuple[NodeGroup, ...]) -> tuple[NodeGroup, ...]:
        names = [group.name for group in groups]
        if repeated := next((name for name in names if names.count(name) > 1), None):
            raise ValueError(f"two groups are named {repeated}")
        return groups

    @model_validator(mode="wrap")
    @classmethod
    def _note_how_it_was_written(cls, data: Any, validate: ModelWrapValidatorHandler[Self]) -> Self:
        rules = validate(data)
        rules._mistakes += tuple(networks_with_host_bits(data))
        return rules

    @model_validator(mode="before")
    @classmethod
    def _any_case_of_node_client_cert(cls, data: Any) -> Any:
        """Go ignores the case of cluster-machine-approver's one setting, and HyperShift writes it in lower case."""
        spellings = [key for key in data if key.lower() == "nodeclientcert"] if isinstance(data, dict) else []
        if len(spellings) != 1:
            return data
        section = data[spellings[0]]
        if isinstance(section, dict) and len(section) == 1:
            section = {key.lower(): value for key, value in section.items()}
        return {key: value for key, value in data.items() if key != spellings[0]} | {"nodeClientCert": section}

    def rule_warnings(self) -> Iterator[str]:
        policy = self.policy
        if self.dns:
            if all(map(matcher(self.dns.name_pattern), ("q", "zq7-x.unrelated.test", "w0.example.org"))):
                yield "dns.namePattern accepts every name."
            yield from accepts_every_address("dns.networks", self.dns.networks)
        yield from accepts_every_address("policy.floatingNetworks", (e.network for e in policy.floating_networks))
        yield from accepts_every_address("policy.allowedNetworks", policy.allowed_networks)
        unreachable = [entry for entry in policy.unreachable_networks if not isinstance(entry, str)]
        yield from accepts_every_address("policy.unreachableNetworks", unreachable)
        if policy.unreachable_networks and (policy.verify_by_handshake is False or self.turns_the_handshake_off):
            yield "policy.unreachableNetworks has no effect without policy.verifyByHandshake: true."
        if "system:authenticated" in policy.bootstrap_groups:
            yield "policy.bootstrapGroups lets every user ask for a node's identity."
        if policy.deny and not policy.deny_after:
            yield "policy.denyAfter is 0, which denies every waiting request at once. To deny none, write `never`."
        yield from self._mistakes
        for group in self.node_groups:
            yield from group.warnings()
        yield from impossible_globs("policy.reservedNames", policy.reserved_names)
        yield from impossible_globs("policy.controlPlaneNodes", policy.control_plane_nodes)
        yield from impossible_globs("policy.ignoreNodes", policy.ignore_nodes)
        for entry in policy.floating_networks:
            yield from impossible_globs("policy.floatingNetworks.nodes", entry.nodes)
