"""How new values reach the install depends on what made it."""

from approver.commands.reading.installs import Install
from approver.kube.fields import text
from approver.model.text import shell_word, show


def how_to_apply(install: Install | None) -> tuple[str, str]:
    """Return a sentence, and the command that follows it if there is one. A pod cannot see what made its install."""
    metadata = install.binding.get("metadata") if install else None
    if flux := text(metadata, "labels", "helm.toolkit.fluxcd.io/name"):
        return f"To apply these, put them in spec.values of the HelmRelease {show(flux)}.", ""
    # `helm template` does not write this annotation.
    if install and (release := text(metadata, "annotations", "meta.helm.sh/release-name")):
        target = f"{shell_word(release)} deploy/chart --namespace {shell_word(install.namespace)}"
        command = f"helm upgrade {target} --reuse-values --values values.yaml"
        return "To apply these, and keep the install's other values:", command
    return (
        "To apply these, add them to the values from which you render the chart. With the plain manifests, put what "
        "`csr-approver init -o settings` prints in their ConfigMap, and restart the pods."
    ), ""
