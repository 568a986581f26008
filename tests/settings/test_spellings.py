"""Settings that can be written in several ways mean the same to the daemon and to the chart."""

import pytest

from approver.engine import catalog
from approver.errors import InputError
from approver.settings import loading
from lab.deploy import render

GROUP = "infrastructure.cluster.x-k8s.io"


def with_infrastructure(resource):
    return {"machines": [{"api": "cluster.x-k8s.io", "infrastructure": [{"resource": resource, "kind": "FooMachine"}]}]}


@pytest.mark.parametrize(
    ("written", "version", "group"),
    [(GROUP, "", GROUP), (f"v1beta1.{GROUP}", "v1beta1", GROUP), (f"vmware.{GROUP}", "", f"vmware.{GROUP}")],
)
def test_an_infrastructure_kind_needs_no_version(written, version, group):
    settings = with_infrastructure(f"foomachines.{written}")
    (found,) = (f.resource for f in catalog.feeds(loading.validate(settings, "it")) if f.resource.kind == "FooMachine")
    assert (found.plural, found.version, found.group) == ("foomachines", version, group)
    rules = [rule for obj in render({"config": settings}) for rule in obj.get("rules", ())]
    assert {"apiGroups": [group], "resources": ["foomachines"], "verbs": ["list", "watch"]} in rules


@pytest.mark.parametrize("resource", ["nodes", "nodes.v1", "jobs.batch", "jobs.v1.batch", "leases.coordination.k8s.io"])
def test_but_it_cannot_be_one_that_kubelets_write(resource):
    with pytest.raises(InputError, match="not a custom resource"):
        loading.validate(with_infrastructure(resource), "it")
    with pytest.raises(RuntimeError, match="resource"):
        render({"config": with_infrastructure(resource)})


@pytest.mark.parametrize("spell", [str.upper, str.title, str.lower])
def test_keywords_are_taken_in_any_letter_case(spell):
    def settings(spell):
        group = {"name": "g", "nodes": ["w*"], "join": spell("token"), "maxNodes": 1}
        return {
            "nodeGroups": [group],
            "resources": [{"preset": spell("metal3")}],
            "policy": {"denyAfter": spell("never")},
        }

    def chart(spell):
        own = {"config": settings(spell), "guard": {"enabled": True, "mode": spell("Deny")}, "logLevel": spell("error")}
        objects = render(own) + render({"fleet": {"enabled": True, "allNamespaces": True, "guard": spell("Deny")}})
        return [
            obj.get("rules") or obj["spec"].get("template", obj)["spec"]
            for obj in objects
            if {"rules", "spec"} & set(obj)
        ]

    assert loading.validate(settings(spell), "it") == loading.validate(settings(str), "it")
    assert chart(spell) == chart(str)


@pytest.mark.parametrize(
    "values",
    [{"nodeGroups": [{"name": "g", "nodes": ["w*"], "join": "Token"}]}, {"resources": [{"preset": "KubeVirt"}]}],
)
def test_and_still_need_what_goes_with_them(values):
    with pytest.raises(InputError, match=r"maxNodes|guestNetworks"):
        loading.validate(values, "it")
    with pytest.raises(RuntimeError, match=r"maxNodes|guestNetworks"):
        render({"config": values})
