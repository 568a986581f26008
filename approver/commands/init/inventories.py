"""Find the inventories that describe a cluster's Nodes.

A management cluster holds other clusters' Machines and hardware, which must not vouch here. So a source is turned on
only if its objects are this cluster's Nodes. One kubelet can make its Node look like anything, so where there are three
or more, that takes two of them.
"""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence

from approver.commands.init.draft import Draft
from approver.commands.init.networks import Networks, least_support, spelled
from approver.engine import catalog
from approver.kube.fields import Json, dig, text
from approver.kube.resources import Resource
from approver.model.inventory import Family, Node, Record, Role
from approver.model.text import listing, show
from approver.settings import loading
from approver.sources import registry
from approver.sources.interface import Feed
from approver.sources.machines import entry as machines
from approver.sources.presets import PRESETS

Lister = Callable[[Resource], list[Json]]
"""Returns nothing for a kind that is not installed, or that cannot be read."""
Found = tuple[Json, Record]
Scope = tuple[str, str]
"""A namespace and a cluster."""


def preset_feeds() -> dict[str, Feed]:
    entries = [{"preset": name, "guestNetworks": ["0.0.0.0/0"]} for name in PRESETS]
    feeds = catalog.feeds(loading.validate({"resources": entries}, "the presets"))
    return dict(zip(PRESETS, (feed for feed in feeds if feed.source.role is Role.LIST), strict=True))


class Finder:
    def __init__(self, draft: Draft, nodes: Sequence[Node], list_objects: Lister) -> None:
        self._draft = draft
        self._list = list_objects
        self._nodes = nodes
        self._by_name = {node.name: node for node in nodes}
        self._by_instance = {node.instance: node for node in nodes if node.instance}
        self._machine_labels: set[str] = set()

    def find_all(self) -> None:
        for feed in machines.UNSCOPED:
            self._find_machines(feed)
        for name, feed in preset_feeds().items():
            self._find_preset(name, feed)
        self._find_clouds()

    def _records(self, feed: Feed) -> list[Found]:
        return [(obj, item) for obj in self._list(feed.resource) if isinstance(item := feed.read(obj), Record)]

    def _node_of(self, record: Record) -> Node | None:
        """Find a record's Node. Two clusters may use the same names, so provider IDs decide where both have one."""
        if record.instance in self._by_instance:
            return self._by_instance[record.instance]
        named = (self._by_name.get(name) for name in (record.link, *record.names))
        return next(
            (node for node in named if node and not (record.is_machine and record.instance and node.instance)), None
        )

    def _best_supported(self, scoped: Iterable[tuple[Scope, Record]]) -> Scope | None:
        """Return the scope whose objects are the most Nodes, if those are enough."""
        supporters = {(scope, node.name) for scope, record in scoped if (node := self._node_of(record))}
        counts = Counter(scope for scope, _ in sorted(supporters))
        return next((scope for scope, count in counts.most_common(1) if count >= least_support(self._nodes)), None)

    def _find_machines(self, feed: Feed) -> None:
        found, api = self._records(feed), feed.resource.group
        if api != Family.CLUSTER_API:
            self._find_own_machines(Family(api), found)
            return
        if scope := self._best_supported((_scope(obj), record) for obj, record in found):
            namespace, cluster = scope
            own = [(obj, record) for obj, record in found if _scope(obj) == (namespace, cluster)]
            entry: Json = {"api": api, "namespace": namespace, "clusterName": cluster}
            entry |= {"infrastructure": kinds} if (kinds := self._infrastructure(obj for obj, _ in own)) else {}
            comment = f"Found {len(own)} Cluster API Machines of this cluster. See docs/cluster-api.md for bindTokens."
            self._draft.add("machines", [{key: value for key, value in entry.items() if value}], comment)
            self._note_machines(own)
            found = [machine for machine in found if machine not in own]
        elif lone := next((obj for obj, record in found if self._node_of(record)), None):
            entry = {"api": api, "namespace": _scope(lone)[0], "clusterName": _scope(lone)[1]}
            comment = "Only one Node claims to be one of these Machines. If they are this cluster's, replace machines:"
            self._draft.suggest(comment, {"machines": [entry]})
        if others := sorted({_scope(obj) for obj, _ in found}):
            names = listing(show("/".join(scope)) for scope in others)
            comment = f"There are Machines of other clusters ({names}). To approve for those, install a second release:"
            fleet = {"enabled": True, "namespaces": sorted({namespace for namespace, _ in others})}
            self._draft.suggest(f"{comment} see docs/fleet.md.", {}, {"fleet": fleet})

    def _find_own_machines(self, api: Family, found: list[Found]) -> None:
        """These APIs keep a cluster's Machines in that cluster, in a namespace that only administrators can write."""
        for namespace in sorted({_scope(obj)[0] for obj, _ in found}):
            own = [(obj, record) for obj, record in found if _scope(obj)[0] == namespace]
            entry = {"api": api.value, "namespace": namespace}
            is_usual = namespace == machines.USUAL_NAMESPACES[api]
            if is_usual or self._best_supported((_scope(obj), record) for obj, record in own):
                self._draft.add("machines", [entry], f"Found {len(own)} Machines of {api} in {show(namespace)}.")
                self._note_machines(own)
            else:
                comment = f"Too few Machines in {show(namespace)} are Nodes here. If you trust that namespace, add:"
                self._draft.suggest(comment, {"machines": [entry]})

    def _note_machines(self, found: list[Found]) -> None:
        self._machine_labels.update(
            label for _, hardware in found for label in (hardware.label, hardware.infrastructure) if label
        )

    def _infrastructure(self, objects: Iterable[Json]) -> list[Json]:
        """Name no version, so that the settings outlive the provider's next one."""
        kinds = {}
        for reference in (dig(obj, "spec", "infrastructureRef") for obj in objects):
            group, _, version = text(reference, "apiVersion").rpartition("/")
            kinds[text(reference, "apiGroup") or group, text(reference, "kind")] = bool(version)
        found = []
        for (group, kind), is_known in sorted(kinds.items()):
            if not (kind.isalnum() and "." in group and group.replace(".", "").replace("-", "").isalnum()):
                continue
            resource = Resource(group, "", f"{kind.lower()}s", kind, custom=True)
            entry = {"resource": f"{resource.plural}.{group}", "kind": kind}
            if is_known or self._list(resource):
                found.append(entry)
            else:
                comment = f"No {kind} was found. If there are some, add this to the Cluster API entry of machines:"
                self._draft.suggest(comment, {"infrastructure": [entry]})
        return found

    def _find_preset(self, name: str, feed: Feed) -> None:
        found, kind = self._records(feed), feed.resource.kind
        scoped = [((text(obj, "metadata", "namespace"), record.cluster), record) for obj, record in found]
        best = self._best_supported(scoped)
        own = [
            (obj, record)
            for (obj, record), (scope, _) in zip(found, scoped, strict=True)
            if (scope == best and self._node_of(record)) or record.refers_to in self._machine_labels
        ]
        entry: Json = {"preset": name}
        if clusters := Counter(record.cluster.rpartition("/")[2] for _, record in own if record.cluster):
            entry["clusterName"] = clusters.most_common()[0][0]
        if name == "kubevirt":
            nodes = list(filter(None, (self._node_of(record) for _, record in own))) or self._nodes
            entry["guestNetworks"] = spelled(Networks(self._nodes).shared_by(nodes)) or ["192.0.2.0/24"]
        namespaces = sorted({text(obj, "metadata", "namespace") for obj, _ in own or found})
        scoped_entries = [entry | {"namespace": namespace} if namespace else entry for namespace in namespaces]
        if own:
            self._draft.add(
                "resources", scoped_entries, f"Found {len(own)} {kind} objects that are this cluster's Nodes."
            )
        elif found:
            comment = f"Found {len(found)} {kind} objects, but too few are Nodes here. If they are this cluster's, add:"
            self._draft.suggest(comment, {"resources": scoped_entries[:10]})

    def _find_clouds(self) -> None:
        entries: dict[str, list[Json]] = {}
        for node in self._nodes:
            for key, entry in registry.examples_for(node.provider_id).items():
                entries[key] = entries.get(key, []) + [entry] * (entry not in entries.get(key, []))
        for key, found in entries.items():
            comment = f"Provider IDs name {key}. That source needs credentials, and your own names: see docs/{key}.md."
            self._draft.suggest(comment, {key: found[:10]}, {key: {"credentialsSecret": f"csr-approver-{key}"}})


def suggest_management_cluster(draft: Draft, nodes: Iterable[Json]) -> None:
    """Cluster API marks the Nodes of a workload cluster, whose Machines are in another cluster."""
    annotations = [dig(node, "metadata", "annotations") for node in nodes]
    keys = {"namespace": f"{Family.CLUSTER_API}/cluster-namespace", "clusterName": f"{Family.CLUSTER_API}/cluster-name"}
    marked = next((marks for marks in annotations if text(marks, keys["clusterName"])), None)
    if marked and not draft.settings["machines"]:
        entry = {"api": Family.CLUSTER_API.value} | {name: text(marked, key) for name, key in keys.items()}
        comment = (
            "The Nodes belong to Cluster API. With a kubeconfig for the management cluster (docs/cluster-api.md), "
            "replace machines with:"
        )
        draft.suggest(comment, {"machines": [entry]}, {"managementKubeconfig": {"secret": "management-kubeconfig"}})


def _scope(machine: Json) -> Scope:
    return text(machine, "metadata", "namespace"), text(machine, "spec", "clusterName")
