"""What a check is given, and what it returns."""

from typing import NamedTuple

from approver.model.decision import Evidence, Finding, Reason
from approver.model.request import Content, Kind, Request
from approver.policy.hosts.assembly import Host, Hosts
from approver.policy.inquiry import Inquiry

Objection = tuple[str, str]
"""What is wrong, and what to do about it. The check's row in the table gives the reason code."""


class Shortfall(NamedTuple):
    """Why the kubelet gave no proof."""

    text: str
    hint: str = ""
    """With a hint, `text` is a sentence that says all. Without, it is a clause to add to why nothing else vouches."""


class Case:
    """A request that is ours to judge. Each kind adds what its own checks read."""

    def __init__(self, inquiry: Inquiry, request: Request, kind: Kind) -> None:
        self.inquiry = inquiry
        self.policy = inquiry.policy
        self.request = request
        self.kind = kind
        self.name = request.node or ""
        self.content = request.content or Content(())
        self.hosts = Hosts(inquiry)
        self.candidates: list[Host] = []
        """The hosts that could be the node's."""
        self.evidence: list[Evidence] = []
        self.vetoed: set[str] = set()
        self.grounds: Finding | None = None
        """The reason to approve, which counts only if no check objects."""
        self.findings: list[Finding] = []
        self.checked: list[Reason] = []

    def would_be_vetoed(self) -> bool:
        """Say whether someone else's claim to a SAN beats the grounds that were found so far."""
        return False
