import json

import jsonschema
import pytest
import yaml

from approver.errors import InputError
from approver.sections.reading import parse_document
from approver.sections.values import matcher
from approver.settings import loading
from tests.world import CASES, VSPHERE


def load(text):
    return loading.validate(parse_document(text, "my.yaml"), "my.yaml")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("polcy: {}", "unknown key polcy; the nearest known key is policy"),
        ("policy: {denyafter: 1h}", "policy: unknown key denyafter; the nearest known key is denyAfter"),
        ("policy: {denyAfter: 60}", "policy.denyAfter: '60' is not a duration"),
        ("policy: {deny: maybe}", "policy.deny: should be true or false"),
        ("policy: {domains: corp.example}", "policy.domains: should be a list"),
        ("policy: {allowedNetworks: [10.0.0/8]}", "policy.allowedNetworks[0]: 10.0.0/8 is not a CIDR"),
        ("policy: {ignoreNodes: [*-win]}", "quote a glob"),
        ("policy: {ignoreNodes: ['a, b']}", "can match no name"),
        ("aws: [{region: us-east-2}]", "aws[0]: clusterName or tags is required"),
        ("aws: [{region: us-east-2, clusterName: '*'}]", "aws[0].clusterName: * is not like"),
        ("machines: [{api: metal3.io}]", "machines[0].api: metal3.io is not like"),
        ("dns: {namePattern: '(', networks: ['::/0']}", "dns.namePattern: '(' is not a regular expression"),
        ("dns: {namePattern: 'a)|(b', networks: ['::/0']}", "is not a regular expression"),
        ("dns: {namePattern: a, networks: []}", "dns.networks: should not be empty"),
        (json.dumps({"vsphere": [VSPHERE[0] | {"server": "https://vc/sdk"}]}), "vsphere[0].server: should be a host"),
        (json.dumps({"vsphere": [VSPHERE[0] | {"caFile": "a", "insecure": True}]}), "give only one of"),
        ("policy: {}\npolicy: {}", "line 2: not valid YAML, or truncated: the key policy is given twice"),
        ('{"policy": {}, "policy": {}}', "a key is given twice"),
        ("policy:\n\tdeny: false", "Indent with spaces"),
        ("policy: {}\n---\nhosts: []", "holds 2 documents"),
        ("- a", "Expected settings"),
    ],
)
def test_a_mistake_names_the_file_the_key_and_the_cause(text, cause):
    with pytest.raises(InputError, match=r"^my\.yaml") as error:
        load(text)
    assert cause in str(error.value)


@pytest.mark.parametrize("text", ["", "# nothing\n", "---\n", "{}", "policy:\n  # deny: false\n"])
def test_an_empty_file_or_section_means_the_defaults(text):
    assert load(text).as_document() == load("{}").as_document()
    assert (load(text).policy.deny, load(text).policy.join_window) == (True, 7200)


def test_names_that_yaml_would_convert_stay_names():
    assert [host.name for host in load("hosts: [{name: no}, {name: 007}, {name: 1e3}]").hosts] == ["no", "007", "1e3"]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-be"])
def test_a_file_saved_on_windows(cli, save, encoding):
    config = save("hosts:\r\n- name: rhel-3\r\npolicy:\r\n  ignoreNodes: [rhel-3]\r\n".encode(encoding), "config.yaml")
    assert "1 ignore" in cli("audit", "--config", config, "-f", CASES / "seed-no-machine/cluster.yaml").out


def test_a_pattern_matches_whole_and_in_linear_time():
    assert [matcher("a|b")(name) for name in ("a", "b", "ab", "a\n")] == [True, True, False, False]
    assert not matcher("(a+)+b")("a" * 250)


def test_what_accepts_everything_is_warned_of():
    settings = load("dns: {namePattern: '.*', networks: [0.0.0.0/0]}\nhosts: [{name: localhost}]")
    assert [warning.split()[0] for warning in loading.warnings(settings)] == [
        "dns.namePattern",
        "dns.networks",
        "These",
    ]


def test_the_schema_agrees_with_the_parser(cli):
    schema = jsonschema.Draft202012Validator(json.loads(cli("schema").out))
    for file in CASES.glob("*/config.yaml"):
        schema.validate(yaml.safe_load(file.read_text()))
        effective = load(file.read_text()).as_document()
        schema.validate(effective)
        assert load(json.dumps(effective)).as_document() == effective
    assert not schema.is_valid({"policy": {"denyafter": "1h"}})
