"""The rules. Nothing here does I/O or reads a clock."""

from approver.policy.decision import decide

__all__ = ["decide"]
