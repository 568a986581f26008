"""The manual against the product."""

import re

import pytest
import yaml

from approver.cli import compat
from approver.cli.main import cli as group
from approver.cli.run import run
from approver.model.decision import Reason
from approver.settings import loading
from approver.settings.schema import json_schema
from lab.deploy import render
from tests.world import EXAMPLE, ROOT

PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(ROOT.glob("docs/*.md"))]


def text_of(*names):
    return "".join((ROOT / "docs" / f"{name}.md").read_text() for name in names)


def blocks(text, language):
    return re.findall(rf"^```{language}\n(.*?)^```", text, re.MULTILINE | re.DOTALL)


def test_every_reason_has_a_section_on_how_to_confirm_and_fix_it():
    sections = dict(section.split("\n", 1) for section in text_of("reasons").split("\n### ")[1:])
    assert list(sections) == list(Reason)
    assert [name for name, body in sections.items() if "**Confirm:**" not in body or "**Fix:**" not in body] == []


def test_the_readme_shows_real_output(cli):
    (shown,) = blocks(PAGES[0].read_text(), "text")
    assert cli("audit", "-f", EXAMPLE).out.startswith(shown)


def test_every_setting_is_described():
    schema, text = (
        json_schema(),
        text_of("settings", "aws", "vsphere", "proxmox", "hetzner", "resources", "node-groups"),
    )
    keys = {key for section in (schema, *schema["$defs"].values()) for key in section["properties"]}
    assert [key for key in keys if not re.search(rf"(`|## |and ){key}\b", text)] == []


def test_every_example_of_settings_or_values_is_valid():
    examples = [block for page in PAGES for block in blocks(page.read_text(), "yaml")]
    values = [yaml.safe_load(block) for block in examples if block.startswith("# values.yaml")]
    settings = [block for block in examples if not block.startswith("#")]
    assert values
    settings += [obj["data"]["config.yaml"] for one in values for obj in render(one) if obj["kind"] == "ConfigMap"]
    for example in settings:
        assert loading.warnings(loading.validate(yaml.safe_load(example), example)) == []


def test_every_command_and_flag_in_running_text_exists():
    mentions = [
        found.split() for page in PAGES for found in re.findall(r"`csr-approver ([a-z][^`]*)`", page.read_text())
    ]
    assert mentions
    for name, *words in mentions:
        known = {flag for parameter in group.commands[name].params for flag in parameter.opts}
        assert {word for word in words if word.startswith("-")} <= known, (name, words)


def test_each_line_of_the_threat_model_names_tests_that_exist():
    rows = [row for row in text_of("threat-model").splitlines() if row.startswith("| ")][1:]
    for row in rows:
        files = re.findall(r"`(\w+/test_\w+\.py)`", row)
        assert files, row
        assert all((ROOT / "tests" / file).exists() for file in files), row


def test_every_metric_is_described():
    source = "".join(file.read_text() for file in ROOT.glob("approver/daemon/**/*.py"))
    assert [name for name in re.findall(r'"(csr_approver_\w+)"', source) if name not in text_of("monitoring")] == []


def test_every_flag_of_the_other_approvers_is_mapped():
    hidden = [parameter.opts[0] for parameter in run.params if parameter.hidden]
    assert [flag for flag in [*hidden, compat.USUAL_MOUNT] if f"`{flag}`" not in text_of("migrating")] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\(([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [heading.lower().replace(" ", "-") for heading in headings]
