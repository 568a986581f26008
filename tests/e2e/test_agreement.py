"""On each example cluster, the daemon and the live audit give the expected verdict."""

import json
import re
import time
from uuid import uuid4

import pytest
import yaml

from approver.model.times import parse_time
from lab.objects import plain, timestamp
from tests.world import CASES, EXPECTED, NOW

TIME = re.compile(r"\d{4}-\d\d-\d\dT[\d:.]+Z")


def launch_like(moto, recorded):
    """Make an instance like a recorded one, and return its ID."""
    cluster = recorded["Tags"][0]["Key"].rpartition("/")[2]
    moto.new_vpc()  # moto never gives an address out twice in one.
    (launched,) = moto.launch(recorded["PrivateIpAddress"], cluster)
    (interface,) = recorded["NetworkInterfaces"]
    if more := [entry["PrivateIpAddress"] for entry in interface["PrivateIpAddresses"] if not entry["Primary"]]:
        own = launched["NetworkInterfaces"][0]["NetworkInterfaceId"]
        moto.ec2.assign_private_ip_addresses(NetworkInterfaceId=own, PrivateIpAddresses=more)
    if (state := recorded["State"]["Name"]) != "running":
        end = moto.ec2.stop_instances if state == "stopped" else moto.ec2.terminate_instances
        end(InstanceIds=[launched["InstanceId"]])
    return launched["InstanceId"]


def moved_to_the_present(text, then):
    shift = time.time() - then

    def moved(match):
        return timestamp(parse_time(match[0]) + shift, "microseconds" if "." in match[0] else "seconds")

    items = yaml.safe_load(re.sub("(?<=namespace: )(capi|metal)|(?<=//)metal", "other", TIME.sub(moved, text)))["items"]
    for item in items:
        item["metadata"]["uid"] = str(uuid4())
    # The server has a Service default/kubernetes of its own, with the same address.
    return [item for item in items if item["kind"] != "Service"]


@pytest.mark.parametrize("case", EXPECTED)
def test_case(case, plane, api, live, cli, request, monkeypatch):
    expected, folder = EXPECTED[case], CASES / case
    text, then, env = (folder / "cluster.yaml").read_text(), NOW, {}
    if (folder / "instances.json").exists():
        moto = request.getfixturevalue("moto")
        (reservation,) = json.loads((folder / "instances.json").read_text())["Reservations"]
        for recorded in sorted(reservation["Instances"], key=lambda one: one["State"]["Name"] == "running"):
            text = text.replace(recorded["InstanceId"], launch_like(moto, recorded))
        # moto launches only in the present, and the request must not be older than that.
        then, env = NOW - 60, moto.env
    items = moved_to_the_present(text, then)
    api.add(*(item for item in items if item["kind"] == "ConfigMap"))
    plane.plant(item for item in items if item["kind"] != "ConfigMap")
    flags = ["-o", "json", *(["--config", folder / "config.yaml"] if (folder / "config.yaml").exists() else [])]

    for name, value in env.items():
        monkeypatch.setenv(name, value)
    audit = cli("audit", *flags, "--kubeconfig", plane.kubeconfig("auditor"))
    daemon = live("run", "--once", "--timeout=45s", *flags, user="approver", env=env)

    judged = [
        {item["name"]: (item["verdict"], item["reason"]) for item in json.loads(r.out)["items"]}
        for r in (audit, daemon)
    ]
    assert (judged[0], audit.status) == (judged[1], daemon.status)
    assert judged[1][expected["csr"]] == (expected["verdict"], expected["reason"])
    written = {"approve": ("Approved", expected["reason"]), "deny": ("Denied", expected["reason"])}
    csr = plain("certificates.k8s.io/v1", "CertificateSigningRequest", expected["csr"])
    assert api.verdict(csr) == written.get(expected["verdict"])
