"""Any custom resource as an inventory, mapped with JMESPath."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import partial
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    ConfigDict,
    Field,
    ModelWrapValidatorHandler,
    PrivateAttr,
    SerializerFunctionWrapHandler,
    model_serializer,
    model_validator,
)

from approver.kube.fields import Json, moment, optional_moment, qualified_name, text
from approver.kube.resources import Resource
from approver.kube.selectors import parse_selector
from approver.model.inventory import Record, Role
from approver.model.names import usable
from approver.model.sources import Source
from approver.model.text import printable, show
from approver.sections.patterns import SELECTOR, any_case, whole
from approver.sections.values import (
    AnyCase,
    CustomResource,
    File,
    InSchema,
    KindName,
    Namespace,
    Network,
    Text,
    accepts_every_address,
)
from approver.sources.expressions import Expression, compiled, fields_read
from approver.sources.interface import Entry, Feed, Inventory
from approver.sources.presets import KUBEVIRT, PRESETS

_OWN_KEYS = ["resource", "kind", "inService"]
_ADDRESS_KEYS = ["names", "ips", "providerID"]
_SCHEMA: Json = {
    "not": {
        "required": ["namespace", "allNamespaces"],
        "properties": {"namespace": {"type": "string"}, "allNamespaces": {"const": True}},
    },
    "anyOf": [{"required": ["preset"]}, *({"required": [*_OWN_KEYS, key]} for key in _ADDRESS_KEYS)],
    "if": {
        "required": ["preset"],
        "properties": {"preset": {"type": "string", "pattern": whole(any_case("kubevirt"))}},
    },
    "then": {"required": ["guestNetworks"], "properties": {"guestNetworks": {"minItems": 1}}},
}


def _selector(selector: str) -> str:
    parse_selector(selector)
    return selector


class CustomResources(Entry):
    model_config = ConfigDict(json_schema_extra=lambda schema: schema.update(_SCHEMA, required=[]))
    guest_platform = KUBEVIRT

    preset: Annotated[Literal["metal3", "agent", "tinkerbell", "kubevirt"], AnyCase()] | None = None
    """Fills in the keys that this entry leaves out. A key that is null stays unset."""
    resource: CustomResource
    kind: KindName
    names: Expression | None = None
    ips: Expression | None = None
    provider_id: Expression | None = Field(default=None, alias="providerID")
    consumer: Expression | None = None
    """The kind, name and perhaps namespace of its Machine, or of that Machine's infrastructure machine."""
    cluster: Expression | None = None
    """The name and perhaps namespace of the cluster that it is meant for."""
    cluster_name: Text | None = None
    """Only objects of this cluster. Needed once those of several are in scope."""
    started: Expression | None = None
    """When the join window opens. By default, at the object's creation."""
    in_service: Expression
    """Only a literal true counts."""
    always_admit: bool = False
    guest_networks: tuple[Network, ...] = ()
    """If set, the IPs are guest-reported, and count only inside these."""
    namespace: Namespace | None = None
    all_namespaces: bool = False
    """Its objects may lie in several namespaces. Whoever can make one in any of them can admit a node."""
    selector: Annotated[str, AfterValidator(_selector), InSchema(SELECTOR)] | None = None
    kubeconfig: File | None = None

    _kept_despite_null: tuple[str, ...] = PrivateAttr(default=())

    @model_validator(mode="wrap")
    @classmethod
    def _fill_in(cls, data: Any, validate: ModelWrapValidatorHandler[Self]) -> Self:
        if not isinstance(data, dict):
            return validate(data)
        preset = PRESETS.get(text(data, "preset").strip().lower(), {})
        filled = preset | data
        required = _OWN_KEYS if any(filled.get(key) for key in _ADDRESS_KEYS) else _OWN_KEYS + _ADDRESS_KEYS
        kept = {key: preset[key] for key in required if key in preset and filled[key] is None}
        entry = validate(filled | kept)
        entry._kept_despite_null = tuple(kept)
        return entry

    @model_serializer(mode="wrap")
    def _keep_unset_keys(self, serialize: SerializerFunctionWrapHandler) -> Any:
        """Write null for a preset's key that is unset, or a snapshot would fill it in again."""
        return dict.fromkeys(PRESETS.get(self.preset or "", {})) | serialize(self)

    @model_validator(mode="after")
    def _can_vouch(self) -> Self:
        if not (self.names or self.ips or self.provider_id):
            raise ValueError("names or ips is required")
        if self.cluster_name and not self.cluster:
            raise ValueError("clusterName needs `cluster`, the expression that gives an object's cluster")
        if self.namespace and self.all_namespaces:
            raise ValueError("give either namespace or allNamespaces")
        if self.preset == "kubevirt" and not self.guest_networks:
            raise ValueError("the kubevirt preset needs guestNetworks, as a guest can choose its own IPs")
        return self

    def inventories(self) -> Iterable[Inventory]:
        plural, version, group = self.resource.split(".", 2)
        family = f"{plural}.{group}"
        source = Source(
            "/".join(
                map(
                    str,
                    filter(
                        None, (f"resources/{family}", self.namespace, self.selector, self.cluster_name, self.kubeconfig)
                    ),
                )
            ),
            family,
            " ".join(
                filter(
                    None,
                    (
                        family,
                        self.cluster_name and f"of cluster {self.cluster_name}",
                        self.namespace and f"in {self.namespace}",
                        self.selector and f"with {self.selector}",
                    ),
                )
            ),
            Role.LIST,
            guest_reported=bool(self.guest_networks),
            networks=self.guest_networks,
            networks_setting="resources.guestNetworks",
            section="resources",
            needs_one_namespace=not (self.namespace or self.all_namespaces),
        )
        resource = Resource(
            group, version, plural, self.kind, self.namespace or "", custom=True, labels=self.selector or ""
        )
        expressions = filter(
            None, (self.names, self.ips, self.provider_id, self.consumer, self.cluster, self.started, self.in_service)
        )
        labels = (("metadata", "labels", term.key) for term in parse_selector(resource.labels))
        fields = tuple(sorted({*(path for expression in expressions for path in fields_read(expression)), *labels}))
        yield Feed(
            source,
            resource,
            partial(self._read, source),
            self.kubeconfig,
            fields,
            warning=partial(self._warning, source),
            needs_types=True,
            how_to_dump=f"kubectl get {family} -A -o yaml",
        )

    def warnings(self, key: str) -> Iterable[str]:
        kept = [f"{key}.{name} is null, but is required. The preset's is used." for name in self._kept_despite_null]
        return [*kept, *accepts_every_address(f"{key}.guestNetworks", self.guest_networks)]

    def _read(self, source: Source, obj: Json) -> Record | None:
        try:
            record = self._record(source, obj)
        except _ExpressionError:
            return None
        is_in_scope = self.cluster_name in (None, record.cluster.rpartition("/")[2])
        if not (is_in_scope and (record.names or record.ips or record.provider_id or record.refers_to)):
            return None
        # One that is out of service does not make this a source of several clusters.
        return record if record.active else replace(record, cluster="")

    def _warning(self, source: Source, obj: Json) -> str:
        try:
            record = self._record(source, obj)
        except _ExpressionError as error:
            return f"the expression {error} fails, so it vouches for nothing"
        if not (record.names or record.ips or record.refers_to):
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
            cluster=printable(_qualified(_search(self.cluster, obj), obj)),
            refers_to=_label(_search(self.consumer, obj), obj),
        )


def _qualified(reference: Any, obj: Json) -> str:
    """Return NAMESPACE/NAME for a reference or a bare name. The namespace defaults to the object's own."""
    name = reference if isinstance(reference, str) else text(reference, "name")
    namespace = text(reference, "namespace") or text(obj, "metadata", "namespace")
    return f"{namespace}/{name}" if name else ""


def _label(reference: Any, obj: Json) -> str:
    kind, name = text(reference, "kind"), _qualified(reference, obj)
    return f"{kind} {show(name)}" if kind and name else ""


class _ExpressionError(Exception):
    """A JMESPath expression failed on an object. The error's text is that expression."""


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
