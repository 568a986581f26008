"""Does the daemon have a right?"""

from dataclasses import replace

from approver.commands.doctor.check import Check, Status
from approver.commands.reading.session import Session
from approver.kube.access import Rule, refused_verbs
from approver.kube.client import Client


def check_right(session: Session, client: Client, rule: Rule, severity: Status = Status.FAIL) -> Check:
    what = " ".join(filter(None, (rule.resource, rule.name, rule.namespace and f"in {rule.namespace}")))
    refused = session.run(refused_verbs(client, rule))
    # The server also takes a grant for all of a signer's domain, which a review does not look for.
    if refused and rule.resource == "signers":
        refused = session.run(refused_verbs(client, replace(rule, name="kubernetes.io/*")))
    if refused:
        return Check(
            severity, f"May not {', '.join(refused)} {what}. Add this rule:", str(replace(rule, verbs=refused))
        )
    return Check(Status.OK, f"May {', '.join(rule.verbs)} {what}")
