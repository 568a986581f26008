"""Render the chart, and write the files in deploy/ that are made from it: `make generate`."""

import json
import subprocess
from pathlib import Path
from typing import Any

import yaml

from approver.settings.schema import json_schema
from lab import tools
from lab.objects import Json, plain
from lab.processes import isolated_environment

DEPLOY = Path(__file__).parent.parent / "deploy"
CHART = DEPLOY / "chart"
_HEADER = "# Made from the chart by `make generate`. Edit the chart instead.\n"
_TYPES = {bool: "boolean", int: "integer", str: "string", list: "array", dict: "object"}


def helm(*arguments: str | Path, values: Json | None = None) -> str:
    command = [tools.find("helm"), *arguments, *([] if values is None else ["--values", "-"])]
    done = subprocess.run(command, input=json.dumps(values), capture_output=True, text=True, env=isolated_environment())
    if done.returncode:
        raise RuntimeError(done.stderr)
    return done.stdout


def render(values: Json) -> list[Json]:
    text = helm("template", "csr-approver", CHART, "--namespace", "csr-approver", values=values)
    return list(filter(None, yaml.safe_load_all(text)))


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
    properties["global"] = {"type": "object"}  # Helm adds it to a chart that is another's dependency.
    properties["logLevel"]["enum"] = ["info", "warning", "error"]
    properties["image"]["properties"]["tag"]["type"] = ["string", "integer"]
    properties["image"]["properties"]["digest"]["pattern"] = "^(sha256:[0-9a-f]{64})?$"
    return json.dumps({"$schema": "http://json-schema.org/draft-07/schema#", **schema, "$defs": definitions}, indent=1)


def manifests() -> str:
    """Leave the namespace where kustomize can change it: in no argument, and in no Role elsewhere."""
    objects = render({"rbac": {"otherNamespaces": False}})
    for deployment in (obj for obj in objects if obj["kind"] == "Deployment"):
        (container,) = deployment["spec"]["template"]["spec"]["containers"]
        container["args"].remove("--leader-elect-resource-namespace=csr-approver")
        del deployment["spec"]["template"]["metadata"]["annotations"]
    objects.sort(key=lambda obj: (obj["kind"], obj["metadata"]["name"]))
    return _HEADER + yaml.dump_all([plain("v1", "Namespace", "csr-approver"), *objects], sort_keys=False)


def rules() -> str:
    (rule,) = (obj for obj in render({"prometheusRule": {"enabled": True}}) if obj["kind"] == "PrometheusRule")
    return _HEADER + yaml.dump(rule["spec"], sort_keys=False, width=200)


GENERATED = {
    CHART / "values.schema.json": values_schema,
    DEPLOY / "kubernetes/csr-approver.yaml": manifests,
    DEPLOY / "prometheus-rules.yaml": rules,
}

if __name__ == "__main__":
    for path, make in GENERATED.items():
        path.write_text(make().rstrip() + "\n")
