"""The custom resources that the presets read, each with the fields that its real CRD requires."""

from lab.objects import Json, crd, plain

NAMESPACE = "other"
CRDS = (
    crd("metal3.io", "BareMetalHost", "v1alpha1", namespaced=True),
    crd("agent-install.openshift.io", "Agent", "v1beta1", namespaced=True),
    crd("tinkerbell.org", "Hardware", "v1alpha1", namespaced=True),
    crd("kubevirt.io", "VirtualMachineInstance", "v1", namespaced=True),
    crd("inventory.example.com", "Server", "v1", namespaced=True),
)
_MAC = "52:54:00:00:00:01"


def bare_metal_host(name: str, ip: str, *, in_service: bool = True) -> Json:
    status = {
        "errorCount": 0,
        "errorMessage": "",
        "operationalStatus": "OK",
        "poweredOn": True,
        "provisioning": {"ID": "1", "state": "provisioned" if in_service else "available"},
        "hardware": {"hostname": name, "nics": [{"name": "eno1", "mac": _MAC, "ip": ip}, {"name": "eno2"}]},
    }
    spec = {"online": True, "bmc": {"address": "redfish://bmc.example", "credentialsName": "bmc-login"}}
    return plain("metal3.io/v1alpha1", "BareMetalHost", f"rack-{name}", NAMESPACE, spec=spec, status=status)


def agent(name: str, ip: str, *, in_service: bool = True) -> Json:
    interface = {"name": "eno1", "flags": [], "ipV4Addresses": [f"{ip}/24"], "ipV6Addresses": ["fe80::1/64"]}
    status = {"inventory": {"hostname": name, "interfaces": [interface]}}
    spec = {"approved": in_service, "role": "worker", "clusterDeploymentName": {"name": "prod", "namespace": NAMESPACE}}
    return plain("agent-install.openshift.io/v1beta1", "Agent", f"id-{name}", NAMESPACE, spec=spec, status=status)


def hardware(name: str, ip: str) -> Json:
    spec = {"interfaces": [{"dhcp": {"hostname": name, "mac": _MAC, "ip": {"address": ip}}}]}
    return plain("tinkerbell.org/v1alpha1", "Hardware", f"rack-{name}", NAMESPACE, spec=spec)


def virtual_machine(name: str, ip: str, *, in_service: bool = True) -> Json:
    interfaces = [
        {"name": "default", "ipAddresses": [ip]},
        {"interfaceName": "docker0", "ipAddresses": ["192.0.2.250"]},
    ]
    status = {"phase": "Running" if in_service else "Failed", "nodeName": "hypervisor-1", "interfaces": interfaces}
    spec: Json = {"domain": {"devices": {}}}
    return plain("kubevirt.io/v1", "VirtualMachineInstance", name, NAMESPACE, spec=spec, status=status)


BUILDERS = {"metal3": bare_metal_host, "agent": agent, "tinkerbell": hardware, "kubevirt": virtual_machine}


def settings(preset: str) -> Json:
    return {"preset": preset} | ({"guestNetworks": ["192.0.2.0/24"]} if preset == "kubevirt" else {})
