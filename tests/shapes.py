"""Nodes as installers and clouds make them, with what their kubelets and DNS answer."""

from ipaddress import ip_address

from approver.commands.reading.snapshot_format import probe_key, probe_of
from approver.model.evidence import (
    Addresses,
    Certificate,
    Handshake,
    Lookup,
    NoAnswer,
    NoCertificateYet,
    Sans,
    ServerCertificate,
)
from tests.world import NOW, World, make

ALERT = NoCertificateYet("it has no certificate")
SERVERS_OWN = "10.9.9.9"


def certificate(node, *sans):
    return Certificate(f"system:node:{node}", sans, NOW - 99, NOW + 99)


def node(name, *addresses, age=60, **more):
    """An address is a value, whose type follows from it, or TYPE=VALUE."""

    def typed(address):
        kind, _, value = address.rpartition("=")
        try:
            return {"type": kind or (ip_address(value) and "InternalIP"), "address": value}
        except ValueError:
            return {"type": "Hostname", "address": value}

    built = make.node(name, age=age, **more)
    built["status"]["addresses"] = list(map(typed, addresses))
    return built


def request_of(built, *sans, **more):
    listed = dict.fromkeys(entry["address"] for entry in built["status"]["addresses"])
    return make.serving(built["metadata"]["name"], *(sans or listed), **more)


class Network:
    """`kubelets` has the answer at each IP that gives one. `dns` has each name's IPs, and after ? those of a search."""

    def __init__(self, kubelets, dns=None, servers=()):
        self._kubelets = kubelets if isinstance(kubelets, dict) else dict.fromkeys(kubelets, ALERT)
        self._dns, self._servers = dns or {}, (SERVERS_OWN, *servers)
        self.asked = []

    def answer(self, question):
        self.asked.append(question)
        if isinstance(question, Handshake):
            return self._kubelets.get(question.ip, NoAnswer(f"{question.ip} port 10250 did not answer within 3s"))
        if isinstance(question, Lookup):
            found = self._dns.get(f"?{question.name}" if question.is_searched else "", self._dns.get(question.name, ()))
            return Addresses(tuple(found)) if isinstance(found, list | tuple) else found
        return Sans(self._servers)

    @property
    def dialled(self):
        return [question.ip for question in self.asked if isinstance(question, Handshake)]

    def decide(self, csr, *objects, **settings):
        world = World(*objects, **settings)
        while needs := (decision := world.ask(csr)).needs:
            for need in needs:
                world.answer(need, self.answer(need))
        return decision

    def snapshot(self, *objects, settings=None):
        """Return a snapshot with an answer for every address of every Node."""
        listed = [entry["address"] for obj in objects for entry in obj.get("status", {}).get("addresses", ())]
        questions = [ServerCertificate()]
        for value in listed:
            is_name = ":" not in value and not value[-1].isdigit()
            questions += [Lookup(value), Lookup(value, is_searched=True)] if is_name else [Handshake(value, 10250, "")]
        probes = {probe_key(q): probe_of(self.answer(q)).model_dump(mode="json", by_alias=True) for q in questions}
        head = {"apiVersion": "csr-approver/v1", "kind": "Snapshot", "takenAt": make.ago(0), "hasKubeletCA": False}
        return head | {
            "settings": settings or {},
            "unavailable": {},
            "clouds": {},
            "probes": probes,
            "items": list(objects),
        }
