"""A guard that leaves no way in is named by the chart's notes and by `doctor`."""

import json

import pytest

from lab.objects import Objects
from lab.release import Release

GROUP = {"name": "w", "nodes": ["w*"], "networks": ["192.0.2.0/24"]}
OFF = {"nodeClientCert": {"disabled": True}}


@pytest.mark.parametrize(
    ("config", "allowed", "found"),
    [
        ({"nodeGroups": [GROUP]}, [], ("warn", "the node group w has `join: never`")),
        ({"nodeGroups": [GROUP | {"join": "token", "maxNodes": 2}]}, [], None),
        (OFF, [], ("fail", "nodeClientCert.disabled")),
        (OFF, ["another"], None),
    ],
)
def test_a_guard_with(plane, api, namespace, cli, config, allowed, found):
    api.add(Objects().node("w1", "192.0.2.1"))
    with Release(plane, {"guard": {"enabled": True, "allowedUsers": allowed}, "config": config}, namespace):
        checks = json.loads(cli("doctor", "-o", "json", "--kubeconfig", plane.kubeconfig("admin")).out)["items"]
    said = [(c["status"], found and found[1] in c["message"]) for c in checks if "No new node can join" in c["message"]]
    assert said == ([(found[0], True)] if found else [])
