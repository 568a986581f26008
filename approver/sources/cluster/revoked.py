"""The nodes that `csr-approver revoke` has listed."""

from dataclasses import replace

from approver.kube import revoked
from approver.model.inventory import Family
from approver.model.sources import Listed, Source
from approver.sources.interface import ListInOneObject, paths

FEED = ListInOneObject(
    # The API server enforces the list whether or not we may read it.
    Source(Family.REVOKED, Family.REVOKED, "the list of revoked nodes", may_be_forbidden=True),
    # Servers before 1.30 do not serve it, which only discovery can tell from a fault.
    replace(revoked.POLICY, custom=True, version=""),
    lambda _: None,
    fields=paths("spec.matchConditions"),
    parse=lambda policy, _: Listed(Family.REVOKED, revoked.read(policy)),
)
