"""Which kubelets never ask for a serving certificate? They make their own, which no approver can change."""

from collections.abc import Iterator

from approver.commands.certificates import Examiner
from approver.commands.doctor.check import Check, Status
from approver.commands.doctor.cluster import Cluster
from approver.errors import SourceError
from approver.model.certificates import Status as CertificateStatus
from approver.model.request import NODE_PREFIX, SERVING_SIGNER
from approver.model.text import listing

_REMEDY = """\
kubeadm: add `serverTLSBootstrap: true` to /var/lib/kubelet/config.yaml and restart the kubelet.
         For later nodes, add it to the ConfigMap kube-system/kubelet-config too.
Talos:   set it under `config` of the KubeletConfig document, or in older configs under machine.kubelet.extraConfig."""


def check_kubelets(cluster: Cluster) -> Iterator[Check]:
    # Requests are cleaned up an hour after they are signed, so having none proves nothing.
    survey = cluster.survey
    asking = {request.username for request in survey.requests.values() if request.signer == SERVING_SIGNER}
    quiet = [node for node in survey.index.nodes() if NODE_PREFIX + node.name not in asking]
    found = cluster.session.run(Examiner(lambda _: None).examine(survey, quiet))
    if never := sorted(one.node for one in found if one.status is CertificateStatus.SELF_SIGNED):
        yield Check(Status.WARN, f"These kubelets do not ask for a serving certificate: {', '.join(never)}", _REMEDY)
    showing_none = (CertificateStatus.UNREACHABLE, CertificateStatus.NO_CERTIFICATE)
    if unknown := sorted(one.node for one in found if one.status in showing_none):
        raise SourceError(f"these have no serving request, and show this computer no certificate: {listing(unknown)}")
    if not never:
        yield Check(Status.OK, "Every kubelet asks for its serving certificate, or has been given one")
