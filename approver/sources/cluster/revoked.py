"""The nodes that `csr-approver revoke` has listed."""

from dataclasses import replace

from approver.kube import revoked
from approver.model.inventory import Family
from approver.model.sources import Listed, Source
from approver.sources.interface import ListInOneObject, paths

FEED = ListInOneObject(
    Source(Family.REVOKED, Family.REVOKED, "the list of revoked nodes"),
    # Servers before 1.30 do not serve it, which only discovery can tell from a fault.
    replace(revoked.POLICY, custom=True, version=""),
    lambda _: None,
    fields=paths("spec.matchConditions"),
    parse=lambda policy, _: Listed(Family.REVOKED, revoked.read(policy)),
)
