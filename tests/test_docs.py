"""The manual against the product. Each check returns what is wrong, and is also shown a manual that is broken."""

import posixpath
import re

import pytest
import yaml

from approver.cli.main import cli as group
from approver.cli.run import run
from approver.commands.reading import other_approvers
from approver.errors import InputError
from approver.model.decision import APPROVE_REASONS, Reason
from approver.settings import loading
from approver.settings.schema import json_schema
from lab.deploy import render
from tests.world import EXAMPLE, ROOT

PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", ROOT / "SECURITY.md", *sorted(ROOT.glob("docs/*.md"))]
MANUAL = {page.relative_to(ROOT).as_posix(): page.read_text() for page in PAGES}
# The page, and the heading in it, where each part of the settings has its keys.
DESCRIBED_IN = {
    "Aws": ("aws", ""),
    "CustomResources": ("resources", ""),
    "Dns": ("settings", "dns"),
    "FloatingNetwork": ("settings", "policy"),
    "Hetzner": ("hetzner", ""),
    "Infrastructure": ("settings", "machines"),
    "KubeletCAFile": ("settings", "kubeletCA"),
    "MachineApi": ("settings", "machines"),
    "NodeClientCert": ("settings", "nodeClientCert"),
    "NodeGroup": ("evidence", "Node groups"),
    "Policy": ("settings", "policy"),
    "Proxmox": ("proxmox", ""),
    "Recovery": ("settings", "policy"),
    "StaticHost": ("settings", "Host lists"),
    "VSphere": ("vsphere", ""),
}
MUTATING = "admissionregistration.k8s.io/v1/MutatingAdmissionPolicy"
INSIDE_ANOTHER_ROW = {"FloatingNetwork", "Infrastructure", "Recovery"}
FLAGS_OF_OTHER_PROGRAMS = {
    "--build-arg",
    "--cluster-signing-",
    "--cluster-signing-duration",
    "--feature-gates",
    "--runtime-config",
    "--client-ca-file",
    "--control-plane",
    "--certificate-key",
    "--kubelet-certificate-authority",
    "--kubelet-insecure-tls",
    "--namespace",
    "--no-hooks",
    "--values",
    "--root-ca-file",
    "--file",
    "--include-managed-resources",
    "--hostname-override",
    "--node-ip",
    "--other",
    "--query",
    "--set",
}


def blocks(text, language):
    return re.findall(rf"^```{language}\n(.*?)^```", text, re.MULTILINE | re.DOTALL)


def rows(text):
    return [line for line in text.splitlines() if line.startswith("| ")]


def names_in(cells):
    return {name for cell in cells for name in re.findall(r"`([-\w]+)", cell)}


def first_cells(text):
    return [row.split("|")[1] for row in rows(text)]


def reasons(manual):
    sections = dict(section.split("\n", 1) for section in manual["docs/reasons.md"].split("\n### ")[1:])
    if list(sections) != list(Reason):
        return ["the sections are not the reasons, in order"]
    refusals = {name: body for name, body in sections.items() if name not in APPROVE_REASONS}
    return [name for name, body in refusals.items() if "**Confirm:**" not in body or "**Fix:**" not in body]


def settings(manual):
    schema, page = json_schema(), manual["docs/settings.md"]
    named = {*re.findall(r"^## (\w+)$", page, re.MULTILINE), *re.findall(r"\[`(\w+)`\]\(", page)}
    missing = list(schema["properties"].keys() - named - names_in(first_cells(page)))
    for model, definition in schema["$defs"].items():
        name, heading = DESCRIBED_IN[model]
        text = manual[f"docs/{name}.md"]
        text = text.partition(f"\n## {heading}\n")[2].partition("\n## ")[0] if heading else text
        described = names_in(rows(text) if model in INSIDE_ANOTHER_ROW else first_cells(text))
        missing += [f"{model}.{key}" for key in definition["properties"] if key not in described]
    return missing


def examples(manual):
    """Each says which file it is for, and is given to that file's reader."""
    faults = []
    for text in manual.values():
        for block in blocks(text, "yaml"):
            # promtool runs the first, in deploy/test_alerts.py. There is no Talos here to read the second.
            if block.startswith(("# Prometheus rule", "# patch.yaml")):
                assert yaml.safe_load(block)
            elif not block.startswith("# values.yaml\n"):
                faults.append(f"no file is named for {block}")
            elif not re.search(
                r"helm (upgrade|install) .* --values values.yaml", text.partition(block)[2][:200] + block
            ):
                faults.append(f"no command applies {block}")
            else:
                faults += faults_in_values(yaml.safe_load(block))
    return faults


def faults_in_values(values):
    try:
        rendered = {obj["kind"]: obj for obj in render(values, f"--api-versions={MUTATING}")}
        text = rendered["ConfigMap"]["data"]["config.yaml"]
        warnings = loading.warnings(loading.validate(yaml.safe_load(text), "the example"))
    except (InputError, RuntimeError) as error:
        return [str(error)]
    (container,) = rendered["Deployment"]["spec"]["template"]["spec"]["containers"]
    mounts = {mount["mountPath"] for mount in container["volumeMounts"]}
    return [
        *warnings,
        *(f"nothing mounts {folder}" for folder in re.findall(r"File: (/\S+)/", text) if folder not in mounts),
    ]


def commands_and_flags(manual):
    known = {name: {flag for one in command.params for flag in one.opts} for name, command in group.commands.items()}
    anywhere, faults = set().union(*known.values(), ["--help"], FLAGS_OF_OTHER_PROGRAMS), []
    for span in (span for text in manual.values() for span in re.findall(r"(?<!`)`([^`]+)`(?!`)", text)):
        program, *words = span.split() or [""]
        flags = set(re.findall(r"(?<![\w-])--[a-z][a-z-]*", span))
        if program == "csr-approver" and words and words[0].islower():
            faults += [span] * (words[0] not in known or not flags <= known[words[0]])
        elif program.startswith("--") and not program.endswith("-"):
            faults += flags - anywhere
    return faults + [
        name for name in known if not re.search(rf"(## |`|csr-approver ){name}\b", "".join(manual.values()))
    ]


def threats(manual):
    table = rows(manual["docs/threat-model.md"].partition("## What it trusts")[0])[1:]
    files = {row: re.findall(r"`(\w+/test_\w+\.py)`", row) for row in table}
    untested = [row for row in table if not files[row] or not all((ROOT / "tests" / f).exists() for f in files[row])]
    return untested if table else ["there is no table"]


def metrics(manual):
    source = "".join(file.read_text() for file in ROOT.glob("approver/**/*.py"))
    exported = set(re.findall(r'"((?:csr_approver|mapi)_\w+)"', source))
    described = names_in(first_cells(manual["docs/monitoring.md"]))
    return exported ^ {
        re.sub("_(total|info)$", "", name) for name in described if re.match("csr_approver_|mapi_", name)
    }


def other_approvers_flags(manual):
    table = "\n".join(rows(manual["docs/migrating.md"]))
    hidden = [parameter.opts[0] for parameter in run.params if parameter.hidden]
    return [flag for flag in [*hidden, other_approvers.USUAL_MOUNT] if f"`{flag}`" not in table]


def links(manual):
    faults, reached = [], {"README.md"}
    for page, text in manual.items():
        for path, anchor in re.findall(r"\]\((?!https://)([^)#]*)#?([^)]*)\)", text):
            target = posixpath.normpath(posixpath.join(posixpath.dirname(page), path)) if path else page
            headings = re.findall(r"^#+ (.*)", re.sub(r"(?ms)^```.*?^```", "", manual.get(target, "")), re.MULTILINE)
            anchors = ["", *(re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings)]
            faults += [f"{page}: {path}#{anchor}"] * (not (ROOT / target).exists() or anchor not in anchors)
            reached |= {target} - {page}
    return faults + [f"nothing links to {page}" for page in manual.keys() - reached]


BREAKS = [
    (reasons, "docs/reasons.md", "### GroupFull", "### GroupIsFull"),
    (reasons, "docs/reasons.md", "**Fix:** let the Machine", "Let the Machine"),
    (settings, "docs/settings.md", "## nodeGroups", "## Groups"),
    (settings, "docs/settings.md", "| `networks` | required", "| | required"),
    (settings, "docs/settings.md", "`silentFor: 5m`", "5m"),
    (settings, "docs/proxmox.md", "| `region` |", "| |"),
    (examples, "docs/evidence.md", "      maxNodes: 50\n", ""),
    (examples, "docs/aws.md", "config:\n  aws:", "aws:"),
    (examples, "docs/aws.md", "# values.yaml\n", ""),
    (examples, "docs/aws.md", " --values values.yaml", ""),
    (examples, "docs/hetzner.md", "hetzner:\n  credentialsSecret: hetzner\n", ""),
    (examples, "docs/evidence.md", "networks: [192.0.2.0/24]", "networks: [0.0.0.0/0]"),
    (examples, "docs/monitoring.md", "  interval: 1h", "  every: 1h"),
    (examples, "docs/joining.md", "  policy:", "  polcy:"),
    (commands_and_flags, "README.md", "`csr-approver explain NAME`", "`csr-approver expound NAME`"),
    (commands_and_flags, "docs/joining.md", "token --group`", "token --pool`"),
    (commands_and_flags, "docs/commands.md", "| `--same-as` |", "| `--alias` |"),
    (threats, "docs/threat-model.md", "`e2e/test_rivals.py`", "`e2e/test_gone.py`"),
    (threats, "docs/threat-model.md", "`e2e/test_revoke.py`", ""),
    (metrics, "docs/monitoring.md", "| `csr_approver_stuck_nodes` |", "| |"),
    (metrics, "docs/monitoring.md", "| `csr_approver_leader` |", "| `csr_approver_leader`, `csr_approver_boss` |"),
    (other_approvers_flags, "docs/migrating.md", "`--skip-deny-step`", ""),
    (links, "README.md", "(docs/operations.md)", "(docs/rescue.md)"),
    (links, "docs/joining.md", "## The guard", "## The sentry"),
    (links, "README.md", "(docs/development.md)", ""),
]


@pytest.mark.parametrize("check", dict.fromkeys(check for check, *_ in BREAKS))
def test_the_manual_passes(check):
    assert list(check(MANUAL)) == []


@pytest.mark.parametrize(("check", "page", "right", "wrong"), BREAKS)
def test_a_broken_manual_fails(check, page, right, wrong):
    assert right in MANUAL[page]
    broken = {page: MANUAL[page].replace(right, wrong, 1)}
    assert check(broken if check is examples else MANUAL | broken)


def test_the_readme_shows_the_audits_real_table(cli):
    (shown,) = blocks(MANUAL["README.md"], "text")
    assert cli("audit", "-f", EXAMPLE).out.partition("\n\n")[0] == shown.rstrip()
