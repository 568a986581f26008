"""Each provider's order of events, against the daemon behind the guard. A step that waits for the Node really waits.

The first four follow recordings of Cluster API 1.13's own controllers. The others follow each provider's source.
"""

import json
from functools import partial

from lab import cluster_api as capi
from lab import objects, records
from lab.api import in_parallel, path_of
from lab.daemon import run_command
from lab.objects import Objects
from lab.plane import ControlPlane
from lab.processes import wait_for
from lab.release import Release, wait_for_the_guard

make = Objects()
machine = partial(capi.machine, make, phase="Pending")
NEIGHBOURS_TOKEN, OTHER_POOLS_TOKEN, STRANGERS_TOKEN = "nnnnnn", "oooooo", "ssssss"


class Join:
    """One computer's way into the cluster. At every step, three others ask for its name too."""

    def __init__(self, api, daemon, name, number):
        self.api, self.daemon, self.name = api, daemon, name
        self.ip, self.token, self.impostors = f"192.0.2.{number}", f"tok{number:03}", []

    def step(self, *changed):
        for obj in changed:
            exists = self.api.exists(path_of(obj))
            if not exists:
                self.api.add(obj)
                continue
            self.api.patch(obj, {"spec": obj["spec"], "metadata": {"labels": obj["metadata"].get("labels", {})}})
            self.api.patch(obj, {"status": obj.get("status", {})})
        tries = [make.with_token(self.name, token) for token in (NEIGHBOURS_TOKEN, OTHER_POOLS_TOKEN, STRANGERS_TOKEN)]
        self.api.add(*tries)
        self.impostors += tries
        for csr in tries:
            self.daemon.decided(csr, "wait")

    def is_signed(self, csr):
        self.daemon.decided(csr, "approve")
        wait_for(lambda: self.api.get(path_of(csr))["status"].get("certificate"), "the signer")

    def asks_to_join(self):
        self.api.add(csr := make.with_token(self.name, self.token))
        return csr

    def joins(self, csr=None):
        self.is_signed(csr or self.asks_to_join())
        self.step(make.node(self.name, self.name, self.ip))
        self.api.add(serving := make.serving(self.name, self.name, self.ip))
        return serving

    def bootstraps(self, name, kind="FooMachine"):
        """The Machine is there before the token that its controller makes for it."""
        self.step(capi.config(name), capi.infrastructure(name, kind=kind), machine(name, kind=kind))
        self.step(capi.config(name, self.token))


def addresses_first(join):
    join.bootstraps(name := join.name)
    join.step(capi.infrastructure(name, name, join.ip), machine(name, name, join.ip, provider_id=f"foo://{name}"))
    join.is_signed(join.joins())


def provisioned_after_join(join):
    join.bootstraps(name := join.name)
    serving = join.joins()
    join.step(machine(name, name, join.ip, provider_id=f"foo://{name}", link=name))
    join.is_signed(serving)


def no_addresses(join):
    join.bootstraps(name := join.name)
    join.step(machine(name, provider_id=f"foo://{name}"))
    join.is_signed(join.joins())


def machine_pool(join):
    """The token is rotated first, the node asks with the old one, and only then does its Machine appear."""
    join.step(capi.config("pool", of_pool=True), capi.pool("pool"))
    join.step(capi.config("pool", join.token, of_pool=True))
    join.step(capi.config("pool", "newtok", of_pool=True))
    join.daemon.decided(early := join.asks_to_join(), "wait", "NoHost")
    join.step(machine(join.name, pool="pool"))
    serving = join.joins(early)
    join.step(machine(join.name, join.name, join.ip, pool="pool", link=join.name))
    join.is_signed(serving)


def metal3(join):
    join.step(host := records.bare_metal_host(join.name, join.ip, in_service=False))
    join.bootstraps("metal3-m", "Metal3Machine")
    host["spec"]["consumerRef"] = {"kind": "Metal3Machine", "name": "metal3-m"}
    join.step(host)
    host["status"]["provisioning"]["state"] = "provisioning"
    join.step(host)
    join.is_signed(join.joins())
    join.step(machine("metal3-m", join.name, join.ip, kind="Metal3Machine", provider_id="metal3://m", link=join.name))


def tinkerbell(join):
    join.step(hardware := records.hardware(join.name, join.ip))
    join.bootstraps("tink-m", "TinkerbellMachine")
    hardware["metadata"]["labels"] = {"v1alpha1.tinkerbell.org/ownerName": "tink-m"}
    join.step(hardware)
    provider_id = f"tinkerbell://other/{hardware['metadata']['name']}"
    join.step(machine("tink-m", join.ip, kind="TinkerbellMachine", provider_id=provider_id))
    join.is_signed(join.joins())


def kubevirt(join):
    join.bootstraps(name := join.name, "KubevirtMachine")
    join.step(records.virtual_machine(name, join.ip))
    join.is_signed(join.joins())
    join.step(machine(name, name, join.ip, kind="KubevirtMachine", provider_id=f"kubevirt://{name}", link=name))


def assisted_installer(join):
    agent = records.agent(join.name, join.ip)
    bound = agent["spec"].pop("clusterDeploymentName")
    join.step(agent)
    join.bootstraps("agent-m", "AgentMachine")
    agent["metadata"]["labels"], agent["spec"]["clusterDeploymentName"] = {"agentMachineRef": "agent-m"}, bound
    agent["status"]["progress"] = {"currentStage": "Rebooting", "stageStartTime": make.ago(0)}
    join.step(agent)
    join.is_signed(join.joins())


LIFECYCLES = [addresses_first, provisioned_after_join, no_addresses, machine_pool]
LIFECYCLES += [metal3, tinkerbell, kubevirt, assisted_installer]
CONFIG = {
    "machines": [capi.settings(*capi.KINDS)],
    "resources": [records.settings(preset) for preset in records.BUILDERS],
    "nodeGroups": [{"name": "no-addresses", "nodes": ["no-addresses"], "networks": ["192.0.2.0/24"]}],
    "policy": {"requireMachine": True},
}


def test_every_good_node_gets_its_certificates_unattended_and_nobody_else_gets_any(stack, tmp_path):
    plane = stack.enter_context(ControlPlane((*objects.MACHINE_CRDS, *records.CRDS, *capi.CRDS)))
    api, release = plane.api, stack.enter_context(Release(plane, {"guard": {"enabled": True}, "config": CONFIG}))
    api.add(
        objects.binding(
            "kubeadm",
            "system:certificates.k8s.io:certificatesigningrequests:nodeclient",
            "Group",
            "system:bootstrappers",
        )
    )
    api.add(machine("neighbour", "neighbour"), capi.config("neighbour", NEIGHBOURS_TOKEN))
    api.add(capi.pool("b"), capi.config("b", OTHER_POOLS_TOKEN, of_pool=True), machine("b-0", "b-0", pool="b"))
    wait_for_the_guard(plane)
    plane.signer(approving=True)
    daemon = stack.enter_context(release.run(tmp_path)).ready()

    joins = {play: Join(api, daemon, play.__name__.replace("_", "-"), n) for n, play in enumerate(LIFECYCLES, 20)}
    in_parallel(lambda play: play(joins[play]), joins)
    assert [csr["metadata"]["name"] for join in joins.values() for csr in join.impostors if api.verdict(csr)] == []

    def command(*arguments):
        return run_command(*arguments, "--kubeconfig", plane.kubeconfig("admin"))

    doctor = command("doctor", "-v")
    assert "May list, watch metal3machines" in doctor.stdout
    # The impostors still wait, and nothing else is wrong.
    assert [line for line in doctor.stdout.splitlines() if line.startswith("FAIL") and " is stuck: " not in line] == []
    (tmp_path / "snapshot").write_text(snapshot := command("snapshot").stdout)
    live, replayed = (command("hosts", "-o", "json", *more).stdout for more in ([], ["-f", tmp_path / "snapshot"]))
    assert (json.loads(live), "0123456789abcdef" in snapshot) == (json.loads(replayed), False)
