"""What the `resources` settings say for the systems that we know, taken from each one's own types and controllers."""

from approver.kube.fields import Json
from approver.model.sources import GuestPlatform

KUBEVIRT = GuestPlatform("virtualmachineinstances.kubevirt.io", "kubevirt", "KubevirtMachine")

PRESETS: dict[str, Json] = {
    "metal3": {
        "resource": "baremetalhosts.v1alpha1.metal3.io",
        "kind": "BareMetalHost",
        "names": "status.hardware.hostname",
        "ips": "status.hardware.nics[].ip",
        "consumer": "spec.consumerRef",
        "started": "status.operationHistory.provision.start",
        # A host that someone else installed stays `unmanaged` if it has no BMC.
        "inService": (
            "contains(['provisioning', 'provisioned', 'externally provisioned'], status.provisioning.state)"
            " || (spec.externallyProvisioned == `true` && status.provisioning.state == 'unmanaged')"
        ),
    },
    "agent": {
        "resource": "agents.v1beta1.agent-install.openshift.io",
        "kind": "Agent",
        "names": "spec.hostname || status.inventory.hostname",
        "ips": "status.inventory.interfaces[].[ipV4Addresses, ipV6Addresses][][]",
        # Only Cluster API's provider uses this ID. An OpenShift Machine of the same computer has another.
        "providerID": "metadata.labels.agentMachineRef && join('', ['agent://', metadata.name])",
        "consumer": (
            "{kind: 'AgentMachine', name: metadata.labels.agentMachineRef,"
            " namespace: metadata.annotations.agentMachineRefNamespace}"
        ),
        "cluster": "spec.clusterDeploymentName",
        # An Agent can wait in its pool for days, so the window opens with its install.
        "started": "status.progress.stageStartTime",
        # The host registers itself, and approval only lets it into the pool.
        "inService": "spec.approved == `true` && !(!(spec.clusterDeploymentName.name))",
    },
    "tinkerbell": {
        "resource": "hardware.v1alpha1.tinkerbell.org",
        "kind": "Hardware",
        "names": "[spec.interfaces[].dhcp.hostname, spec.metadata.instance.hostname]",
        "ips": "spec.interfaces[].dhcp.ip.address",
        "providerID": "join('', ['tinkerbell://', metadata.namespace, '/', metadata.name])",
        "consumer": (
            "{kind: 'TinkerbellMachine', name: metadata.labels.\"v1alpha1.tinkerbell.org/ownerName\","
            ' namespace: metadata.labels."v1alpha1.tinkerbell.org/ownerNamespace"}'
        ),
        "inService": "`true`",
        "alwaysAdmit": True,
    },
    "kubevirt": {
        "resource": "virtualmachineinstances.v1.kubevirt.io",
        "kind": "VirtualMachineInstance",
        "names": "[metadata.name, spec.hostname]",
        # An interface with no name is on none of the VM's networks: it is a bridge or tunnel inside the guest.
        "ips": "status.interfaces[?name].ipAddresses[]",
        "providerID": "join('', ['kubevirt://', metadata.name])",
        "consumer": (
            "{kind: 'KubevirtMachine',"
            ' name: metadata.labels."capk.cluster.x-k8s.io/kubevirt-machine-name" || metadata.name,'
            ' namespace: metadata.labels."capk.cluster.x-k8s.io/kubevirt-machine-namespace"}'
        ),
        "inService": "status.phase == 'Running'",
    },
}
