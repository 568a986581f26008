"""The model of the settings file. Its JSON Schema is generated from here."""

from difflib import get_close_matches
from typing import Annotated, Any, Self
from urllib.parse import urlsplit

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, field_validator, model_validator
from pydantic.alias_generators import to_camel

from approver.model.inventory import Family
from approver.model.names import is_ip
from approver.model.text import show
from approver.settings.values import Domain, Duration, File, Glob, Network, Pattern, Text, Time, shaped


class Section(BaseModel):
    model_config = ConfigDict(
        alias_generator=to_camel,
        coerce_numbers_to_str=True,
        extra="forbid",
        frozen=True,
        str_strip_whitespace=True,
        use_attribute_docstrings=True,
    )

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, data: Any) -> Any:
        if not isinstance(data, dict):
            return data
        known = {(field.alias or name).lower(): field.alias or name for name, field in cls.model_fields.items()}
        for key in data:
            if key not in known.values():
                (nearest,) = get_close_matches(key[:100].lower(), known, n=1, cutoff=0)
                raise ValueError(f"unknown key {show(key)}; the nearest known key is {known[nearest]}")
        # A key whose lines are all commented out means its default.
        return {key: value for key, value in data.items() if value is not None}


def split_address(address: str, default_port: int) -> tuple[str, int]:
    """Split HOST, HOST:PORT or [IPV6]:PORT. Raises ValueError."""
    if is_ip(address):
        return address, default_port
    parts = urlsplit(f"//{address}")
    if not parts.hostname or parts.netloc != address or "@" in address:
        raise ValueError("should be a host, or host:port, with no scheme, login or path")
    return parts.hostname, parts.port or default_port


class MachineApi(Section):
    api: Annotated[
        str,
        shaped(
            r"(machine\.openshift\.io|cluster\.x-k8s\.io)(/v[a-z0-9]+)?",
            "machine.openshift.io or cluster.x-k8s.io, with or without /version",
        ),
    ]
    """machine.openshift.io or cluster.x-k8s.io; a /version may follow."""
    namespace: Annotated[str, shaped(r"[a-z0-9-]+", "a namespace's name")] | None = None
    cluster_name: Text | None = None
    kubeconfig: File | None = None
    """Of a separate management cluster."""

    @property
    def family(self) -> Family:
        return Family(self.api.partition("/")[0])

    @property
    def source_name(self) -> str:
        return "/".join(filter(None, (self.family, self.namespace, self.cluster_name)))


class Aws(Section):
    region: Annotated[str, shaped(r"[a-z]+(-[a-z]+)+-[0-9]+", "us-east-2")]
    cluster_name: Annotated[str, shaped(r"[\w.:+=@-]+", "prod, the end of the tag kubernetes.io/cluster/prod")]
    """Instances must have the tag kubernetes.io/cluster/<clusterName>."""
    vpc_id: Annotated[str, shaped(r"vpc-\w+", "vpc-0a1b2c3d")] | None = None
    role_arn: Annotated[str, shaped(r"arn:[\w-]+:iam::[0-9]+:role/\S+", "arn:aws:iam::123456789012:role/x")] | None = (
        None
    )

    @property
    def source_name(self) -> str:
        account = self.role_arn.split(":")[4] if self.role_arn else None
        return "/".join(filter(None, (Family.AWS, account, self.region, self.cluster_name, self.vpc_id)))


class VSphere(Section):
    server: Text
    """HOST or HOST:PORT."""
    folders: tuple[Annotated[str, shaped(r"/.+", "/dc1/vm/prod")], ...] = Field(min_length=1)
    """Inventory paths, with their subfolders."""
    networks: tuple[Network, ...] = Field(min_length=1)
    """Guest-reported IPs count only inside these."""
    username_file: File
    password_file: File
    ca_file: File | None = None
    thumbprint: (
        Annotated[str, shaped(r"(?i)(:?[0-9a-f]{2}){20}|(:?[0-9a-f]{2}){32}", "a SHA-1 or SHA-256 digest in hex")]
        | None
    ) = None
    insecure: bool = False

    @field_validator("server")
    @classmethod
    def _is_address(cls, server: str) -> str:
        split_address(server, 443)
        return server

    @model_validator(mode="after")
    def _one_way_to_trust(self) -> Self:
        if sum(map(bool, (self.ca_file, self.thumbprint, self.insecure))) > 1:
            raise ValueError("give only one of caFile, thumbprint and insecure")
        return self

    @property
    def source_name(self) -> str:
        return f"{Family.VSPHERE}/{self.server}{self.folders[0]}"


class StaticHost(Section):
    name: Text
    addresses: tuple[str, ...] = ()
    """Further names, and IPs."""
    provider_id: str = Field(default="", alias="providerID")
    join_until: Time | None = None
    """Bootstrap requests created later are not admitted."""


class Dns(Section):
    name_pattern: Pattern
    """Each DNS SAN must match this whole."""
    networks: tuple[Network, ...] = Field(min_length=1)
    resolve: bool = True
    nameservers: tuple[Text, ...] = ()
    """IP or IP:PORT; by default the system's."""
    hostname_check: bool = True
    max_names: int = Field(default=1, ge=0)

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
    deny_after: Duration = 3600
    max_lifetime: Duration = 367 * 86400
    require_machine: bool = False
    domains: tuple[Domain, ...] = ()
    allowed_networks: tuple[Network, ...] = ()
    floating_networks: tuple[
        Annotated[FloatingNetwork, BeforeValidator(_floating, json_schema_input_type=FloatingNetwork | str)], ...
    ] = ()
    reserved_networks: tuple[Network, ...] = ()
    reserved_names: tuple[Glob, ...] = ()
    ignore_nodes: tuple[Glob, ...] = ()
    recovery: Recovery = Recovery()


class Settings(Section):
    """Settings of csr-approver."""

    machines: tuple[MachineApi, ...] = (MachineApi(api=Family.OPENSHIFT.value),)
    aws: tuple[Aws, ...] = ()
    vsphere: tuple[VSphere, ...] = ()
    hosts: tuple[StaticHost, ...] = ()
    hosts_file: File | None = None
    """A YAML list like `hosts`, reloaded when it changes."""
    dns: Dns | None = None
    kubelet_ca: KubeletCAFile = Field(default=KubeletCAFile(), alias="kubeletCA")
    node_client_cert: NodeClientCert = NodeClientCert()
    policy: Policy = Policy()

    @field_validator("machines", "aws", "vsphere")
    @classmethod
    def _distinct(cls, entries: tuple[MachineApi | Aws | VSphere, ...]) -> tuple[MachineApi | Aws | VSphere, ...]:
        seen = [entry.source_name for entry in entries]
        for name in seen:
            if seen.count(name) > 1:
                raise ValueError(f"two entries have the same scope, {name}")
        return entries

    def as_document(self) -> dict[str, Any]:
        return self.model_dump(mode="json", by_alias=True, exclude_none=True)

    def with_recovery(self) -> Self:
        recovery = self.policy.recovery.model_copy(update={"enabled": True})
        return self.model_copy(update={"policy": self.policy.model_copy(update={"recovery": recovery})})


def json_schema() -> dict[str, Any]:
    schema = Settings.model_json_schema()
    # Defaults are shown as one would write them, not as the seconds that they are held in.
    for name, section in {"Policy": Policy(), "Recovery": Recovery()}.items():
        for key, default in section.model_dump(mode="json", by_alias=True).items():
            schema["$defs"][name]["properties"][key]["default"] = default
    return {"$schema": "https://json-schema.org/draft/2020-12/schema", **schema}
