"""Two replicas in virtual time, with random requests, source changes, slow and lost writes, and other approvers."""

import asyncio
import os
import random
from collections import defaultdict
from functools import cache, partial
from uuid import uuid4

from approver.errors import ApiError
from lab.api import verdict_of
from tests.replicas import ELECTION, Replica
from tests.virtual import CLOCK
from tests.virtual_api import CSRS, Link, Server
from tests.world import make

SEEDS = range(*map(int, os.environ.get("SIMULATION_SEEDS", "0:300").split(":")))
MACHINES, NODES = ("machine.openshift.io", "machines"), ("", "nodes")
HOSTS = range(4)


def names_of(host):
    return f"h{host}", f"h{host}.corp"


def ip_of(host):
    return f"192.0.2.{host + 1}"


def is_held(csr):
    return "csr-approver/held" in csr["metadata"].get("annotations", {})


@cache
def template(node, ip):
    return make.serving(node, node, ip) if ip else make.bootstrap(node)


class Simulation:
    """Each host has a Machine at times, and may ask under either of its two names."""

    def __init__(self, seed):
        random.seed(seed)  # The daemon's own jitter.
        self.random = random.Random(seed)
        self.server = Server(skew=self.random.choice([0, 0, -1200, 1200]))
        self.requests = {}
        """By name: the object, its host, its node and, for a serving request, its IP."""
        self.faults = []
        self.is_calm = False
        self.dead = []
        self.replicas = [self.start(), self.start()]

    def start(self):
        link = Link(self.server)
        link.on_write = partial(self.on_write, link)
        return Replica(self.server, link=link, election=ELECTION, workers=self.random.choice([1, 2, 8]))

    def on_write(self, link, body):
        if fault := self.fault_of(link.delivered, body):
            self.faults.append(f"at {CLOCK.elapsed():.2f}, {body['metadata']['name']}: {fault}")
        if self.is_calm:
            return 0, None
        errors = [None, None, None, "lost", ApiError(500, "down"), ApiError(429, "slow down", 1)]
        return self.random.choice([0, 0, 0.5, 3, 7, 14, 20]), self.random.choice(errors)

    def fault_of(self, delivered, body):
        """Check a write against what its sender had been shown, without the product's rules."""
        _, host, node, ip = self.requests[body["metadata"]["name"]]
        if not verdict_of(body):
            has_node = any(delivered[NODES].get(("", name)) for name in names_of(host))
            if is_held(body):
                # The fresh read before a pass can show a Node that the watch has yet to.
                return "held with no evidence against it" if ip or not (has_node or self.nodes_of(host)) else ""
            return (
                "let go although its host has a Node"
                if has_node and self._is_known_to_be_taken(delivered, host, node)
                else ""
            )
        if is_held(body):
            return "the hold outlives the verdict"
        if (verdict_of(body)[0] == "Denied") != (node == "localhost"):
            return "the wrong verdict"
        if node == "localhost":
            return ""
        if not delivered[MACHINES].get(("openshift-machine-api", f"m{host}")):
            return "its Machine is gone"
        nodes = {name for name in names_of(host) if delivered[NODES].get(("", name))}
        if ip:
            return "" if ip == ip_of(host) and nodes == {node} else "not its address, or not its Node"
        others = self.admitted(filter(None, delivered[CSRS].values()))[host].keys() - {node}
        return f"the host has joined as {nodes | others}" if nodes or others else ""

    def _is_known_to_be_taken(self, delivered, host, node):
        return delivered[NODES].get(("", node)) or delivered[MACHINES].get(("openshift-machine-api", f"m{host}"))

    def admitted(self, csrs):
        """Return for each host the names that joins were approved under, with the reasons."""
        found = defaultdict(lambda: defaultdict(set))
        for csr in csrs:
            _, host, node, ip = self.requests[csr["metadata"]["name"]]
            if not ip and node != "localhost" and (verdict := verdict_of(csr)) and verdict[0] == "Approved":
                found[host][node].add(verdict[1])
        return found

    def file(self, host, node, ip=None):
        csr = template(node, ip)
        csr = csr | {"metadata": {"name": f"csr-{len(self.requests)}", "uid": str(uuid4())}}
        self.requests[csr["metadata"]["name"]] = csr, host, node, ip
        self.server.add(csr)

    def machine(self, host):
        return make.machine(f"m{host}", names_of(host)[1], ip_of(host))

    def add_machine(self, host):
        if not self.server.current(self.machine(host)):
            self.server.add(self.machine(host))

    def register_node(self, host):
        """A kubelet whose join was approved makes its Node."""
        joined = self.admitted(self.server.objects[CSRS].values())[host]
        if joined and not self.nodes_of(host):
            self.server.add(make.node(min(joined)))

    def nodes_of(self, host):
        return [name for name in names_of(host) if ("", name) in self.server.objects[NODES]]

    def approve_by_hand(self):
        if pending := [csr for csr in self.server.objects[CSRS].values() if not verdict_of(csr)]:
            self.server.settle(self.random.choice(pending), self.random.choice(["Approved", "Approved", "Denied"]))

    async def replace_a_replica(self):
        """One replica always runs."""
        position = self.random.randrange(2)
        if self.replicas[1 - position].approver.core.synced:
            self.replicas[position].kill()
            self.dead.append(self.replicas[position])
            if self.random.random() < 0.5 and not self.replicas[position].approver.writes_in_flight:
                self.replicas[position].link.is_cut = False
                await self.replicas[position].leadership.release()
            self.replicas[position] = self.start()

    async def step(self):
        choose = self.random.choice
        host, link = choose(HOSTS), choose(self.replicas).link
        node = choose(self.nodes_of(host) or names_of(host))
        actions = [
            *[lambda: self.file(host, choose(names_of(host)))] * 4,
            *[lambda: self.file(host, node, ip_of(choose([host, host, choose(HOSTS)])))] * 3,
            lambda: self.file(host, "localhost"),
            *[lambda: self.add_machine(host)] * 4,
            lambda: self.server.delete(self.machine(host)),
            *[lambda: self.register_node(host)] * 2,
            self.approve_by_hand,
            lambda: setattr(link, "lag", choose([0, 0, 0.1, 3])),
            lambda: setattr(link, "is_cut", choose([False, False, True])),
            lambda: link.fail(choose([(), (), MACHINES])),
            link.expire_watches,
            self.replace_a_replica,
        ]
        if started := choose(actions)():
            await started
        await asyncio.sleep(choose([0, 0, 0.01, 0.3, 1, 3]))

    def calm_down(self):
        self.is_calm = True
        for replica in self.replicas:
            replica.link.lag, replica.link.is_cut, replica.link.failing = 0, False, ()
        for host in HOSTS:
            self.add_machine(host)

    def good_but_pending(self):
        """A join is good while its host has no Node and no other name. So is a node's own address, on one name."""
        admitted, pending = self.admitted(self.server.objects[CSRS].values()), []
        for name, (csr, host, node, ip) in self.requests.items():
            nodes, is_only_name = self.nodes_of(host), admitted[host].keys() <= {node}
            fits = nodes == [node] and ip == ip_of(host) if ip else not nodes and self.is_in_window(csr, host)
            if (node == "localhost" or (is_only_name and fits)) and not self.server.verdict(csr):
                pending.append(name)
        return pending

    def is_in_window(self, csr, host):
        """A request from before its Machine was made is not that Machine's."""
        asked, made = (self.server.current(obj)["metadata"]["creationTimestamp"] for obj in (csr, self.machine(host)))
        return asked >= made

    def wrongly_held_or_free(self):
        """A join that is still pending is held exactly if its host has a Node, since all Nodes here are Ready."""
        joins = ((self.server.current(csr), host) for csr, host, _, ip in self.requests.values() if not ip)
        pending = ((csr, host) for csr, host in joins if not verdict_of(csr))
        return [csr["metadata"]["name"] for csr, host in pending if is_held(csr) != bool(self.nodes_of(host))]

    def unlogged(self):
        records = (line for replica in self.replicas + self.dead for line in replica.log)
        logged = {line.get("uid") for line in records if line["event"] in ("decision", "settled")}
        approved = (csr for csr in self.server.objects[CSRS].values() if (verdict_of(csr) or "-")[0] == "Approved")
        return [csr["metadata"]["name"] for csr in approved if csr["metadata"]["uid"] not in logged]
