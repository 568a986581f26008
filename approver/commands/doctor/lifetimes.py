"""How long do kubelets' certificates really last? A kubelet asks for no lifetime, so policy.maxLifetime sets none."""

from collections.abc import Iterator
from dataclasses import replace

from approver.commands.doctor.check import Check, Status
from approver.commands.doctor.cluster import Cluster
from approver.commands.reading.survey import Survey
from approver.engine.kubelets import published_authority
from approver.kube import guard
from approver.kube.fields import text
from approver.kube.resources import MUTATING_POLICIES
from approver.model.request import CLIENT_SIGNER, SERVING_SIGNER
from approver.model.times import format_duration, format_time
from approver.telling.review.history import order_of
from approver.telling.review.live_certificates import RENEWED_BY

_KINDS = {"serving": SERVING_SIGNER, "client": CLIENT_SIGNER}
_BACKDATED_SECONDS = 300
"""The signer starts a certificate this long ago, and ends a long one as much earlier."""
_CA_WARNING_SECONDS = 90 * 86400
_LONG_SECONDS = 8 * 3600


def check_lifetimes(cluster: Cluster) -> Iterator[Check]:
    survey, policy = cluster.survey, cluster.survey.settings.policy
    installed = cluster.objects(replace(MUTATING_POLICIES, labels=guard.SELECTOR))
    for kind, signer in _KINDS.items():
        stated = (text(obj, "metadata", "annotations", f"csr-approver/{kind}-seconds") for obj in installed)
        seen, limit = _newest_lifetime(survey, signer), min(map(int, filter(str.isdecimal, stated)), default=None)
        if seen or limit:
            lasts = format_duration(seen, parts=2) if seen else f"at most {format_duration(limit or 0, parts=2)}"
            yield Check(Status.OK, f"{kind.capitalize()} certificates last {lasts}", is_headline=True)
        else:
            message = f"No {kind} certificate was signed within the hour. They last for --cluster-signing-duration"
            yield Check(Status.OK, f"{message}, by default a year")
        if limit and signer == CLIENT_SIGNER:
            outage = format_duration(limit * (1 - RENEWED_BY), parts=2)
            message = f"An API outage of over {outage} can lock running nodes out, and kubelets need rotateCertificates"
            yield Check(Status.OK, message, is_headline=True)
        longest = min(filter(None, (seen, limit)), default=None)
        if "max_lifetime" in policy.model_fields_set and (longest is None or longest > policy.max_lifetime):
            yield Check(
                Status.WARN,
                f"policy.maxLifetime has no effect on {kind} certificates, since a kubelet asks for no lifetime",
                f"Set the chart's certificates.{kind}Lifetime, or the signer's --cluster-signing-duration.",
            )


def _newest_lifetime(survey: Survey, signer: str) -> float | None:
    signed = (request for request in survey.requests.values() if request.signer == signer and request.signed)
    if not ((newest := max(signed, key=order_of, default=None)) and (issued := survey.issued(newest))):
        return None
    span = issued.not_after - issued.certificate.not_valid_before_utc.timestamp()
    return span if span >= _LONG_SECONDS else span - _BACKDATED_SECONDS


def check_authority(cluster: Cluster) -> Iterator[Check]:
    expires = cluster.session.run(published_authority(cluster.caller)).expires
    message = f"The cluster's CA expires at {format_time(expires)}, and no certificate outlasts it"
    is_soon = expires - cluster.survey.now < _CA_WARNING_SECONDS
    yield Check(Status.WARN, message, "Rotate it: docs/operations.md") if is_soon else Check(Status.OK, message)
