"""The guard: a ValidatingAdmissionPolicy and its binding, which let only csr-approver approve kubelet requests."""

from collections.abc import Iterable
from dataclasses import replace

from approver.kube.resources import Resource
from approver.model.text import shell_word

POLICIES = Resource("admissionregistration.k8s.io", "v1", "validatingadmissionpolicies", "ValidatingAdmissionPolicy")
BINDINGS = replace(POLICIES, plural="validatingadmissionpolicybindings", kind=f"{POLICIES.kind}Binding")


def removal_command(names: Iterable[str]) -> str:
    return (
        f"kubectl delete validatingadmissionpolicybinding,validatingadmissionpolicy {' '.join(map(shell_word, names))}"
    )
