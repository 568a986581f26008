"""Machines of OpenShift's Machine API and of Cluster API, and the objects that complete them."""

from approver.sources.machines.entry import DEFAULT_API, FLEET_API, UNSCOPED, MachineApi, missing_from_dump, records
from approver.sources.machines.reading import cluster_of

__all__ = ["DEFAULT_API", "FLEET_API", "UNSCOPED", "MachineApi", "cluster_of", "missing_from_dump", "records"]
