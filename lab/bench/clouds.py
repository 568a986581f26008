"""A burst with each cloud as the only source, and how soon a new instance is noticed."""

import time
from collections.abc import Callable, Mapping
from functools import partial
from operator import truediv
from statistics import median
from typing import Any

from lab import ec2, hetzner, proxmox
from lab.bench import timing
from lab.bench.big_cluster import ip_of, make
from lab.bench.floors import Floor
from lab.bench.results import Results, spread
from lab.objects import Json
from lab.plane import ControlPlane
from lab.vcenter import Simulator

# The simulators share the two cores, and take far longer over a sweep than we do.
HOSTS = 200
_SOURCES = ("aws/", "vsphere/", "proxmox/", "hetzner/")


def _measure(
    results: Results,
    plane: ControlPlane,
    cloud: str,
    hosts: Mapping[str, str],
    newcomer: tuple[str, Callable[[], Any]],
    rounds: int,
    budget: int = 20,
    **daemon: Any,
) -> None:
    def requests() -> list[Json]:
        return [make.serving(name, name, ip) for name, ip in hosts.items() for _ in range(timing.BURST // len(hosts))]

    plane.plant(make.node(name) for name in (*hosts, newcomer[0]))
    floors, bursts, calls = [], [], []
    for _ in range(rounds):
        floors.append(Floor(plane).burst(requests()))
        with timing.ours(plane, **daemon) as approver:
            (source,) = {line for line in approver.metrics().split('"') if line.startswith(_SOURCES)}
            approver.reaches("csr_approver_source_up", 1, source=source)
            bursts.append(timing.burst(plane.api, approver, requests()).seconds)
            calls.append(approver.metric("csr_approver_source_calls_total", source=source))
            memory = approver.memory_mb()
    results.note(
        f"Burst with {cloud}",
        f"{spread(bursts)}, {median(map(truediv, bursts, floors)):.2f} times the floor, {memory:.0f} MB",
    )
    results.check(f"Calls to {cloud}, from start-up to the end of the burst", max(calls), budget)

    with timing.ours(plane, **daemon) as approver:
        plane.api.add(early := make.serving(newcomer[0], newcomer[0]))
        approver.decided(early, "wait", "NoHost")
        time.sleep(6)
        results.check(
            f"New in {cloud} until approved", timing.time_until_approved(plane.api, [early], newcomer[1]), 10, "s"
        )


def measure(results: Results, rounds: int) -> None:
    with ControlPlane() as plane, ec2.Moto(plane.folder) as moto:
        hosts = {one["PrivateDnsName"]: one["PrivateIpAddress"] for one in moto.launch(count=HOSTS)}
        newcomer = "ip-10-0-9-9.us-east-2.compute.internal", partial(moto.launch, "10.0.9.9")
        _measure(results, plane, "EC2", hosts, newcomer, rounds, settings={"aws": [ec2.SETTINGS]}, env=moto.env)
    with ControlPlane() as plane, Simulator(plane.folder, HOSTS + 2) as vcenter:
        hosts = {f"vm-{number}": ip_of(number) for number in range(HOSTS)}
        for number, (name, ip) in enumerate(hosts.items()):
            vcenter.boot(number, name, ip)
        newcomer = "newcomer", partial(vcenter.boot, HOSTS, "newcomer", ip_of(HOSTS))
        settings = {"vsphere": [vcenter.settings(networks=["10.0.0.0/8"])]}
        _measure(results, plane, "vSphere", hosts, newcomer, rounds, settings=settings)
    with ControlPlane() as plane, proxmox.Cluster(plane.folder) as pve:
        hosts = {f"vm-{number}": ip_of(number) for number in range(500)}
        for name, ip in hosts.items():
            pve.add(name, reported=ip)
        newcomer = "newcomer", partial(pve.add, "newcomer")
        _measure(results, plane, "Proxmox", hosts, newcomer, rounds, 2400, settings={"proxmox": [pve.settings()]})
    with ControlPlane() as plane, hetzner.Project(plane.folder) as project:
        hosts = {f"vm-{number}": ip_of(number) for number in range(50)}
        for name, ip in list(hosts.items()):
            project.add(name, ip)
        newcomer = "newcomer", partial(project.add, "newcomer", ip_of(50))
        _measure(results, plane, "Hetzner", hosts, newcomer, rounds, 12, settings={"hetzner": [project.settings()]})
