"""Small seeded clusters with every mix of sources, groups, DNS rules and floating IPs. Few values, so they collide."""

import json
import random
from functools import cache
from types import SimpleNamespace

from approver.kube.csr import read_request
from approver.model.evidence import Addresses, Certificate, Handshake, Lookup, NoCertificateYet, Sans, ServerCertificate
from approver.telling.advice.decision import decide
from lab.objects import api_endpoints, as_control_plane, egress_ip, kubeadm_config, kubelet_ca, plain
from tests.world import NOW, World, make, vm

NODES = ["w1", "w2", "w3.corp", "cp1"]
NAMES = [*NODES, "w1.corp", "w3", "api", "api.corp"]
IPS = [f"192.0.2.{number}" for number in (1, 2, 3, 4, 250)] + ["10.0.0.1"]


@cache
def request(name, sans):
    return read_request(make.serving(name, *sans))


class Generated(SimpleNamespace):
    """`listed` has each Node's addresses, and `firm` what a source that no guest can edit has under a node's name."""

    def world(self, *, listed=None, **changes):
        nodes = []
        for name, own in (listed or self.listed).items():
            node = make.node(name, *own, ready=name not in self.silent, heartbeat=9999)
            nodes.append(as_control_plane(node) if name in self.labelled else node)
        world = World(nodes, self.objects, vms=self.vms, **self.settings | changes)
        for name in NAMES:
            world.answer(Lookup(name), Addresses(self.dns.get(name, ())))
            world.answer(Lookup(name, is_searched=True), Addresses(()))
        for ip in IPS:
            for ca in ("CA", ""):
                is_new = ip in self.new_kubelets
                world.answer(Handshake(ip, 10250, ca), NoCertificateYet("alert") if is_new else self.certificate)
        return world.answer(ServerCertificate(), Sans((IPS[4],)))

    def requests(self):
        """Yield each node with what it lists, and with each single value."""
        for name, own in self.listed.items():
            for sans in dict.fromkeys([own or (name,), *((value,) for value in NAMES + IPS)]):
                yield name, sans


def judged(world, name, sans):
    return decide(request(name, sans), world.index, world.settings, NOW)


def generate(seed, *, with_new_settings=True):
    chance = random.Random(seed)

    def maybe(share=0.4):
        return chance.random() < share

    def some(values, most=2):
        return tuple(chance.sample(values, chance.randint(0, most)))

    listed = {name: (name, *some(IPS), *some(NAMES, 1)) for name in NODES if maybe(0.85)}
    listed = {name: tuple(dict.fromkeys(own)) for name, own in listed.items()}
    objects, vms, entries, admitted, firm, policy = [], [], [], [], {}, {}
    for number, name in enumerate(NODES):
        its_ips = [value for value in listed.get(name, ()) if value in IPS]
        own = (*some(its_ips + IPS[:2]), *some(["api.lan", "api", IPS[4]], maybe(0.3)))
        source = chance.choice(["none", "none", "none", "machine", "link", "guest", "entry", "admitted"])
        if source in ("machine", "link"):
            objects.append(make.machine(f"m{number}", name if source == "machine" else f"m{number}", *own, link=name))
        elif source == "guest":
            vms.append(vm(name, chance.choice(IPS), uuid=f"421a2b3c-4d5e-6f70-8192-a3b4c5d6e7f{number}"))
        elif source != "none":
            (entries if source == "entry" else admitted).append({"name": name, "addresses": list(own)})
        firm[name] = (source, {name, *own} if source in ("machine", "entry", "admitted") else {name})
    objects.append(plain("v1", "ConfigMap", "b", "a", data={"hosts.yaml": json.dumps(admitted)}))
    endpoints, endpoint = some(IPS, 1), chance.choice(["", IPS[4], "api.corp", "api", "cp1"])
    objects += [api_endpoints(*endpoints), kubeadm_config(f"controlPlaneEndpoint: '{endpoint}'")]
    objects += [kubelet_ca("CA")] * maybe(0.25) + [egress_ip("e", chance.choice(NODES), chance.choice(IPS))] * maybe(
        0.2
    )
    policy |= {"domains": ["corp"]} if maybe(0.6) else {}
    floating = {"network": chance.choice([*IPS, "192.0.2.0/24"]), "nodes": [chance.choice(["*", "w1", "cp*"])]}
    policy |= {"floatingNetworks": [floating]} if maybe(0.3) else {}
    if with_new_settings:
        policy |= {"apiServerAddresses": list(some(["api", *IPS]))} if maybe(0.3) else {}
        policy |= {"controlPlaneNodes": ["cp*"]} if maybe(0.2) else {}
    settings = {"hosts": entries, "hostsConfigMap": "a/b", "policy": policy}
    if maybe(0.6):
        group = {"name": "g", "nodes": [chance.choice(["*", "w*", "*.corp"])], "networks": ["192.0.2.0/24"]}
        settings["nodeGroups"] = [group | {"maxAddresses": chance.choice([1, 4])}]
    if maybe():
        rules = {"resolve": maybe(0.5), "hostnameCheck": maybe(0.5), "maxNames": 2}
        settings["dns"] = {"namePattern": ".*", "networks": ["0.0.0.0/0"]} | rules
    policy |= {"verifyByHandshake": True} if with_new_settings and maybe(0.7) else {}
    return Generated(
        new_kubelets=some(IPS, 4) if "verifyByHandshake" in policy else (),
        listed=listed,
        silent={name for name in NODES if maybe(0.15)},
        labelled={"cp1"} if maybe(0.8) else {"w2"} if maybe() else set(),
        objects=objects,
        vms=vms,
        settings=settings,
        firm=firm,
        endpoints=set(endpoints),
        declared={endpoint, *policy.get("apiServerAddresses", ())} - {""},
        dns={name: some(IPS, 3) for name in NAMES},
        certificate=Certificate(f"system:node:{chance.choice(NODES)}", (*NODES, *some(IPS + NAMES, 6)), NOW, NOW + 9),
    )
