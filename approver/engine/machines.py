"""Complete a Machine from the objects that it refers to: its infrastructure machine, its pool and its KubeadmConfig."""

from collections.abc import Callable
from dataclasses import replace

from approver.model.inventory import BootstrapTokens, InfrastructureMachine, Item, MachinePool, Place, Record
from approver.model.sources import Source


def depends_on_others(machine: Record) -> bool:
    return bool(machine.infrastructure_at or machine.pool_at or machine.bootstrap_config)


def completed(machine: Record, source: Source, item_at: Callable[[Place | None], Item | None]) -> Record:
    if isinstance(infrastructure := item_at(machine.infrastructure_at), InfrastructureMachine):
        machine = replace(machine, provider_id=machine.provider_id or infrastructure.provider_id)
        if not (machine.names or machine.aliases or machine.ips):
            machine = replace(
                machine, names=infrastructure.names, aliases=infrastructure.aliases, ips=infrastructure.ips
            )
    if isinstance(config := item_at(machine.bootstrap_config), BootstrapTokens) and config.node_name:
        machine = replace(machine, provisional=tuple(sorted({*machine.provisional, config.node_name})))
    # This comes after reading the name. A pool's Machines share one KubeadmConfig, so a node name in it is no single
    # Machine's.
    if isinstance(pool := item_at(machine.pool_at), MachinePool):
        machine = replace(machine, bootstrap_config=pool.config)
    platform = next((platform.family for platform in source.guest_platforms if platform.has(machine)), "")
    return replace(machine, platform=platform) if platform else machine
