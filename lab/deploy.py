"""Render the chart, and write the files in deploy/ that are made from it: `make generate`."""

import json
import shutil
import subprocess
from pathlib import Path
from typing import Any

import yaml

from approver.kube.access import Rule, rule_for
from approver.kube.guard import guard_spec, head_start_spec
from approver.kube.rights import RIGHTS
from approver.sections import patterns
from approver.sections.patterns import SELECTOR, keyword_schema
from approver.settings.schema import json_schema
from approver.sources.cluster import api_server, egress, nodes, revoked
from approver.sources.presets import PRESETS
from lab import tools
from lab.objects import Json, plain
from lab.processes import isolated_environment

DEPLOY = Path(__file__).parent.parent / "deploy"
CHART = DEPLOY / "chart"
RELEASES = DEPLOY.parent / "fixtures/releases"
_HEADER = "# Made from the chart by `make generate`. Edit the chart instead.\n"
_TYPES = {bool: "boolean", int: "integer", str: "string", list: "array", dict: "object"}


def helm(*arguments: str | Path, values: Json | None = None) -> str:
    command = [tools.find("helm"), *arguments, *([] if values is None else ["--values", "-"])]
    done = subprocess.run(command, input=json.dumps(values), capture_output=True, text=True, env=isolated_environment())
    if done.returncode:
        raise RuntimeError(done.stderr)
    return done.stdout


def render(values: Json, *flags: str) -> list[Json]:
    text = helm("template", "csr-approver", CHART, "--namespace", "csr-approver", *flags, values=values)
    return list(filter(None, yaml.safe_load_all(text)))


def chart_with_the_values_of(release: str, folder: Path) -> Path:
    """Make a chart that stands for an old release: its default values are all that `--reuse-values` takes from it."""
    (chart := folder / release).mkdir()
    for file in (CHART / "Chart.yaml", RELEASES / release / "values.yaml"):
        shutil.copy(file, chart)
    return chart


def _schema_of(default: Any) -> Json:
    """Take each value's type from its default, and refuse the keys that the chart would not read."""
    schema: Json = {"type": _TYPES[type(default)]}
    if isinstance(default, dict) and default:
        schema |= {"additionalProperties": False, "properties": {key: _schema_of(v) for key, v in default.items()}}
    return schema


def values_schema() -> str:
    schema, settings = _schema_of(yaml.safe_load((CHART / "values.yaml").read_text())), json_schema()
    del settings["$schema"]
    definitions, properties = settings.pop("$defs"), schema["properties"]
    properties |= {"config": settings, "hosts": settings["properties"]["hosts"], "resources": {"type": "object"}}
    properties |= {key: {"type": "object"} for key in ("podSecurityContext", "securityContext")}
    # For use as another chart's dependency.
    properties |= {"global": {"type": "object"}, "enabled": {"type": "boolean"}}
    properties["guard"]["properties"]["mode"] = keyword_schema("Deny", "Audit")
    # YAML reads a bare Off as false.
    modes = keyword_schema("Off", "HeadStart", "Audit", "Deny")
    properties["fleet"]["properties"]["guard"] = {"anyOf": [modes, {"const": False}]}
    properties["fleet"]["properties"]["selector"]["pattern"] = f"^({SELECTOR})?$"
    properties["fleet"]["properties"]["namespaces"]["items"] = {"type": "string", "pattern": "^[a-z0-9-]+$"}
    for key in ("allowedUsers", "allowedGroups"):
        properties["guard"]["properties"][key]["items"] = {"type": "string"}
    for port in (properties["healthPort"], properties["metrics"]["properties"]["port"]):
        port |= {"minimum": 1, "maximum": 65535}
    for duration in properties["certificates"]["properties"].values():
        duration["pattern"] = f"^({patterns.DURATION})?$"
    properties["dnsPolicy"]["enum"] = ["", "ClusterFirst", "ClusterFirstWithHostNet", "Default", "None"]
    budget = properties["podDisruptionBudget"]["properties"]
    budget["unhealthyPodEvictionPolicy"]["enum"] = ["", "AlwaysAllow", "IfHealthyBudget"]
    properties["logLevel"] = keyword_schema("info", "warning", "error")
    properties["image"]["properties"]["tag"]["type"] = ["string", "integer"]
    properties["image"]["properties"]["digest"]["pattern"] = "^(sha256:[0-9a-f]{64})?$"
    return json.dumps({"$schema": "http://json-schema.org/draft-07/schema#", **schema, "$defs": definitions}, indent=1)


def added_values() -> str:
    """Return the defaults that the first release lacks, and so an upgrade with --reuse-values too."""
    first, now = (yaml.safe_load((chart / "values.yaml").read_text()) for chart in (RELEASES / "c62f6c3", CHART))
    added = {key: value for key, value in now.items() if key not in first}
    for key, old in first.items():
        if isinstance(old, dict) and (inner := {k: v for k, v in now[key].items() if k not in old}):
            added[key] = inner
    return "# Made from values.yaml by `make generate`.\n" + yaml.dump(added)


def presets() -> str:
    return "# Made by `make generate`.\n" + yaml.dump({name: preset["resource"] for name, preset in PRESETS.items()})


def rights() -> str:
    """The chart grants a rule where all of its duties apply. The API server's addresses are read in a fleet too."""
    own = (nodes.FEED, api_server.SERVICE_FEED, revoked.FEED, *egress.FEEDS)
    feeds = [*((feed, {"judges"}) for feed in own), *((feed, {"addresses"}) for feed in api_server.FEEDS)]
    rules = {rule_for(feed.resource, "list", "watch"): when for feed, when in feeds} | RIGHTS

    def spelled(rule: Rule) -> Json:
        scope = {"resourceNames": [rule.name] if rule.name else None, "namespace": rule.namespace}
        named = {"apiGroups": [rule.group], "resources": [rule.resource], "verbs": list(rule.verbs)}
        return named | {key: value for key, value in scope.items() if value}

    listed = [{"when": sorted(when), "rule": spelled(rule)} for rule, when in rules.items()]
    return "# Made from approver/kube/rights.py by `make generate`.\n" + yaml.dump(listed, default_flow_style=None)


def _policy_file(spec: Json) -> str:
    return "# Made from approver/kube/guard.py by `make generate`.\n" + yaml.dump(spec, sort_keys=False, width=120)


def manifests() -> str:
    """Leave the namespace where kustomize can change it: in no argument or setting, and in no Role elsewhere."""
    objects = render(
        {"rbac": {"otherNamespaces": False}, "config": {"hostsConfigMap": "kube-system/csr-approver-hosts"}}
    )
    for deployment in (obj for obj in objects if obj["kind"] == "Deployment"):
        (container,) = deployment["spec"]["template"]["spec"]["containers"]
        container["args"].remove("--leader-elect-resource-namespace=csr-approver")
        container["env"][-1]["value"] = json.dumps(container["args"])
        del deployment["spec"]["template"]["metadata"]["annotations"]
    objects.sort(key=lambda obj: (obj["kind"], obj["metadata"]["name"]))
    return _HEADER + yaml.dump_all([plain("v1", "Namespace", "csr-approver"), *objects], sort_keys=False)


def _plain_guard() -> Json:
    policies = (obj for obj in render({"guard": {"enabled": True}}) if obj["kind"] == "ValidatingAdmissionPolicy")
    return next(policy for policy in policies if policy["metadata"]["name"] == "csr-approver")


def guard_objects() -> str:
    return _HEADER + yaml.dump(_plain_guard(), sort_keys=False, width=120)


def guard_account_patch() -> str:
    """Put kustomize's variables in place of our account's namespace and name."""
    expression = _plain_guard()["spec"]["variables"][0]["expression"]
    with_variables = expression.replace(
        ":csr-approver:csr-approver", ":$(CSR_APPROVER_NAMESPACE):$(CSR_APPROVER_ACCOUNT)"
    )
    return _HEADER + yaml.dump([{"op": "replace", "path": "/spec/variables/0/expression", "value": with_variables}])


def rules() -> str:
    (rule,) = (obj for obj in render({"prometheusRule": {"enabled": True}}) if obj["kind"] == "PrometheusRule")
    return _HEADER + yaml.dump(rule["spec"], sort_keys=False, width=200)


GENERATED = {
    CHART / "files/added-values.yaml": added_values,
    CHART / "files/guard.yaml": lambda: _policy_file(guard_spec("GUARD_NAME", "ALLOWED", "ALLOWED")),
    CHART / "files/head-start.yaml": lambda: _policy_file(head_start_spec()),
    CHART / "files/presets.yaml": presets,
    CHART / "files/rights.yaml": rights,
    CHART / "values.schema.json": values_schema,
    DEPLOY / "kubernetes/csr-approver.yaml": manifests,
    DEPLOY / "kubernetes/guard/guard.yaml": guard_objects,
    DEPLOY / "kubernetes/guard/account.yaml": guard_account_patch,
    DEPLOY / "prometheus-rules.yaml": rules,
}

if __name__ == "__main__":
    for path, make in GENERATED.items():
        path.write_text(make().rstrip() + "\n")
