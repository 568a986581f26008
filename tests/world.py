"""A cluster held in the real index, for tests of the rules."""

import json
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path

from approver.engine import catalog
from approver.engine.index import Index
from approver.kube.csr import read_request
from approver.model.evidence import Addresses, Answer, Handshake, Inconclusive, Lookup, NodeRead, NodeStatus
from approver.model.sources import Failed, Listed
from approver.settings import loading
from approver.sources import static
from approver.sources.aws import instances as ec2
from approver.sources.vsphere.vms import read_vm
from approver.telling.advice.decision import decide
from lab.objects import Objects

ROOT = Path(__file__).parent.parent
EXAMPLE = ROOT / "fixtures/example.yaml"
CASES = ROOT / "fixtures/cases"
EXPECTED = json.loads((CASES / "expected.json").read_text())
NOW = datetime(2026, 1, 15, 12, tzinfo=UTC).timestamp()
make = Objects(NOW)

MACHINES = "machine.openshift.io"
AWS = [{"region": "us-east-2", "clusterName": "prod"}]
AWS_SOURCE = "aws/us-east-2/prod"
VSPHERE = [
    {"server": "vc", "folders": ["/dc/vm"], "networks": ["192.0.2.0/24"], "usernameFile": "u", "passwordFile": "p"}
]
UUID = "421a2b3c-4d5e-6f70-8192-a3b4c5d6e7f8"
SWAPPED_UUID = "3c2b1a42-5e4d-706f-8192-a3b4c5d6e7f8"


def ec2_name(ip):
    return f"ip-{ip.replace('.', '-')}.us-east-2.compute.internal"


def instance(identifier, ip, state="running", age=60, **more):
    return {
        "InstanceId": identifier,
        "State": {"Name": state},
        "LaunchTime": make.ago(age),
        "VpcId": "vpc-1",
        "PrivateIpAddress": ip,
        "PrivateDnsName": ec2_name(ip),
        "Placement": {"AvailabilityZone": "us-east-2a"},
        "Tags": [{"Key": "kubernetes.io/cluster/prod", "Value": "owned"}],
    } | more


def vm(name, ip, uuid=UUID, hostname="", state="poweredOn", age=60):
    return {
        "name": name,
        "config.uuid": uuid,
        "runtime.powerState": state,
        "runtime.bootTime": None if age is None else datetime.fromtimestamp(NOW - age, UTC),
        "guest.hostName": hostname or name,
        "guest.ipAddress": ip,
    }


def flatten(objects):
    return [one for item in objects for one in (flatten(item) if isinstance(item, list | tuple) else [item])]


def belongs_to(feed, obj):
    is_of_kind = (obj["apiVersion"].rpartition("/")[0], obj["kind"]) == (feed.resource.group, feed.resource.kind)
    return is_of_kind and feed.resource.includes(obj)


class World:
    def __init__(self, *objects, instances=(), vms=(), **settings):
        settings = ({"aws": AWS} if instances else {}) | ({"vsphere": VSPHERE} if vms else {}) | settings
        self.settings = loading.validate(settings, "the test")
        self.index = Index(catalog.sources(self.settings), self.settings.policy.domains)
        self.leases = {}
        for feed in catalog.feeds(self.settings):
            self.index.apply(feed.listed(obj for obj in flatten(objects) if belongs_to(feed, obj)))
        if self.settings.hosts:
            self.index.apply(static.listed(self.settings.hosts))
        for entry in self.settings.aws:
            regional = [one for one in instances if ec2.in_region(one, entry)]
            found = ec2.records(entry.source, regional, {"vpc-1": ("dhcp.example",)})
            self.index.apply(Listed(entry.source_name, found, as_of=NOW))
        for entry in self.settings.vsphere:
            found = {f"vm-{n}": read_vm(entry, f"vm-{n}", properties) for n, properties in enumerate(vms)}
            self.index.apply(Listed(entry.source_name, found, as_of=NOW))

    def fail(self, source, error="it is down"):
        self.index.apply(Failed(source, error))
        return self

    def age(self, source, seconds):
        self.index.apply(Listed(source, dict(self.index.table(source)), as_of=NOW - seconds))
        return self

    def answer(self, question, result, age=0):
        self.index.answers[question] = Answer(result, NOW - age)
        return self

    def resolve(self, name, *ips):
        """Have DNS give these IPs for a name, with and without the search list."""
        return self.answer(Lookup(name), Addresses(ips)).answer(Lookup(name, is_searched=True), Addresses(ips))

    def ask(self, csr, now=NOW, **changes):
        """Decide once, leaving open what is needed."""
        return decide(replace(read_request(csr), **changes), self.index, self.settings, now)

    def decide(self, csr, now=NOW, **changes):
        """Decide, with fresh readings of the Node that agree with the cache, and no kubelet in reach."""
        for need in self.ask(csr, now, **changes).needs:
            if isinstance(need, Handshake) and not need.ca:
                self.index.answers[need] = Answer(Inconclusive("the test has no kubelet"), now)
            if isinstance(need, NodeRead):
                node = self.index.node(need.node)
                self.index.answers[need] = Answer(NodeStatus(node, self.leases.get(need.node)), now)
        return self.ask(csr, now, **changes)

    def outcome(self, csr, now=NOW, **changes):
        decision = self.decide(csr, now, **changes)
        return f"{decision.verdict} {decision.reason}"

    def reasons(self, csr):
        return [finding.reason for finding in self.decide(csr).findings]
