"""Defaults that once gave a wrong result."""

from tests.world import World, make

IP = "192.0.2.1"


def test_a_tenants_machine_admits_nobody():
    assert World(make.machine("m", "w1", namespace="tenant")).outcome(make.bootstrap("w1")) == "wait NoHost"


def test_a_tenants_machine_holds_nobody_up():
    world = World(make.joined("w1", IP), make.machine("m", "w1", IP, namespace="tenant"))
    assert world.outcome(make.serving("w1", IP)) == "approve HostVerified"
