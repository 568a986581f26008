"""Any custom resource as an inventory, mapped with JMESPath."""

import re
from collections.abc import Iterable, Iterator
from functools import partial
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, ConfigDict, Field, model_validator

from approver.kube.fields import Json, moment, optional_moment, qualified_name, text
from approver.kube.resources import Resource
from approver.kube.selectors import parse_selector
from approver.model.inventory import Record, Role
from approver.model.names import usable
from approver.model.sources import Source
from approver.model.text import show
from approver.sections.patterns import SELECTOR
from approver.sections.values import File, InSchema, Namespace, Network, accepts_every_address, shaped
from approver.sources.expressions import Expression, compiled, fields_read
from approver.sources.interface import Entry, Feed, Inventory

PRESETS: dict[str, Json] = {
    "metal3": {
        "resource": "baremetalhosts.v1alpha1.metal3.io",
        "kind": "BareMetalHost",
        "names": "status.hardware.hostname",
        "ips": "status.hardware.nics[].ip",
        "started": "status.operationHistory.provision.start",
        "inService": "contains(['provisioning', 'provisioned', 'externally provisioned'], status.provisioning.state)",
    },
    "agent": {
        "resource": "agents.v1beta1.agent-install.openshift.io",
        "kind": "Agent",
        "names": "spec.hostname || status.inventory.hostname",
        "ips": "status.inventory.interfaces[].[ipV4Addresses, ipV6Addresses][][]",
        # The host registers itself, so only an operator's approval makes it count.
        "inService": "spec.approved == `true`",
    },
    "tinkerbell": {
        "resource": "hardware.v1alpha1.tinkerbell.org",
        "kind": "Hardware",
        "names": "spec.interfaces[].dhcp.hostname",
        "ips": "spec.interfaces[].dhcp.ip.address",
        "inService": "`true`",
        "alwaysAdmit": True,
    },
    "kubevirt": {
        "resource": "virtualmachineinstances.v1.kubevirt.io",
        "kind": "VirtualMachineInstance",
        "names": "[metadata.name, spec.hostname]",
        "ips": "status.interfaces[?name=='default'].ipAddresses[]",
        "providerID": "join('', ['kubevirt://', metadata.name])",
        "inService": "status.phase == 'Running'",
    },
}
_BUILT_IN = r"^\s*[^.]*\.[^.]*(\.[^.]*|\..*\.k8s\.io)?\s*$"
_OWN_KEYS = ["resource", "kind", "inService"]
_SCHEMA: Json = {
    "anyOf": [{"required": ["preset"]}, *({"required": [*_OWN_KEYS, key]} for key in ("names", "ips", "providerID"))],
    "not": {"required": ["resource"], "properties": {"resource": {"pattern": _BUILT_IN}}},
    "if": {"required": ["preset"], "properties": {"preset": {"const": "kubevirt"}}},
    "then": {"required": ["guestNetworks"], "properties": {"guestNetworks": {"minItems": 1}}},
}


def _selector(selector: str) -> str:
    parse_selector(selector)
    return selector


class CustomResources(Entry):
    model_config = ConfigDict(json_schema_extra=lambda schema: schema.update(_SCHEMA, required=[]))

    preset: Literal["metal3", "agent", "tinkerbell", "kubevirt"] | None = None
    """Fills in the keys that this entry leaves out."""
    resource: Annotated[str, shaped(r"[a-z0-9-]+\.v[a-z0-9]+\.[a-z0-9.-]+", "plural.version.group")]
    kind: Annotated[str, shaped(r"[A-Za-z][A-Za-z0-9]*", "Server")]
    names: Expression | None = None
    ips: Expression | None = None
    provider_id: Expression | None = Field(default=None, alias="providerID")
    started: Expression | None = None
    """When the join window opens. By default, at the object's creation."""
    in_service: Expression
    """Only a literal true counts."""
    always_admit: bool = False
    guest_networks: tuple[Network, ...] = ()
    """If set, the IPs are guest-reported, and count only inside these."""
    namespace: Namespace | None = None
    selector: Annotated[str, AfterValidator(_selector), InSchema(SELECTOR)] | None = None
    kubeconfig: File | None = None

    @model_validator(mode="before")
    @classmethod
    def _fill_in(cls, data: Any) -> Any:
        if not isinstance(data, dict):
            return data
        data = PRESETS.get(text(data, "preset"), {}) | {key: value for key, value in data.items() if value is not None}
        if re.match(_BUILT_IN, text(data, "resource")):
            raise ValueError(
                f"resource: {show(data['resource'])} is not a custom resource as plural.version.group. Kubelets can "
                "write built-in kinds such as Nodes, Pods and Leases, so those are no evidence"
            )
        return data

    @model_validator(mode="after")
    def _can_vouch(self) -> Self:
        if not (self.names or self.ips or self.provider_id):
            raise ValueError("names or ips is required")
        if self.preset == "kubevirt" and not self.guest_networks:
            raise ValueError("the kubevirt preset needs guestNetworks, as a guest can choose its own IPs")
        return self

    def inventories(self) -> Iterable[Inventory]:
        plural, version, group = self.resource.split(".", 2)
        family = f"{plural}.{group}"
        source = Source(
            "/".join(map(str, filter(None, (f"resources/{family}", self.namespace, self.selector, self.kubeconfig)))),
            family,
            " ".join(
                filter(
                    None, (family, self.namespace and f"in {self.namespace}", self.selector and f"with {self.selector}")
                )
            ),
            Role.LIST,
            polled=False,
            guest_reported=bool(self.guest_networks),
            networks=self.guest_networks,
            networks_setting="resources.guestNetworks",
        )
        resource = Resource(
            group, version, plural, self.kind, self.namespace or "", custom=True, labels=self.selector or ""
        )
        expressions = filter(None, (self.names, self.ips, self.provider_id, self.started, self.in_service))
        labels = (("metadata", "labels", term.key) for term in parse_selector(resource.labels))
        fields = tuple(sorted({*(path for one in expressions for path in fields_read(one)), *labels}))
        yield Feed(
            source,
            resource,
            partial(self._read, source),
            self.kubeconfig,
            fields,
            doubt=partial(self._doubt, source),
            needs_types=True,
            how_to_dump=f"kubectl get {family} -A -o yaml",
        )

    def warnings(self, key: str) -> Iterable[str]:
        return accepts_every_address(f"{key}.guestNetworks", self.guest_networks)

    def _read(self, source: Source, obj: Json) -> Record | None:
        try:
            record = self._record(source, obj)
        except _ExpressionError:
            return None
        return record if record.names or record.ips or record.provider_id else None

    def _doubt(self, source: Source, obj: Json) -> str:
        try:
            record = self._record(source, obj)
        except _ExpressionError as error:
            return f"the expression {error} fails, so it vouches for nothing"
        if not (record.names or record.ips):
            return "maps to nothing: check `names` and `ips`"
        is_clear = isinstance(_search(self.in_service, obj), bool)
        return "" if is_clear else "`inService` gives neither true nor false, so it vouches for nothing"

    def _record(self, source: Source, obj: Json) -> Record:
        names, own_ips = usable(_strings(_search(self.names, obj)))
        started = optional_moment({"at": next(_strings(_search(self.started, obj)), "")}, "at")
        return Record(
            family=source.family,
            source=source.name,
            key=qualified_name(obj),
            label=f"{self.kind} {show(qualified_name(obj))}",
            provider_id=next(_strings(_search(self.provider_id, obj)), ""),
            names=names,
            ips=usable([*own_ips, *_strings(_search(self.ips, obj))])[1],
            active=_search(self.in_service, obj) is True and not text(obj, "metadata", "deletionTimestamp"),
            started=started or moment(obj, "metadata", "creationTimestamp"),
            always_admits=self.always_admit,
        )


class _ExpressionError(Exception):
    """The text is the expression."""


def _search(expression: str | None, obj: Json) -> Any:
    try:
        return compiled(expression).search(obj) if expression else None
    except Exception as error:
        raise _ExpressionError(show(expression or "")) from error


def _strings(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, list):
        for item in value:
            yield from _strings(item)
