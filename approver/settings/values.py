"""The released import path of `approver.sections.values`."""

from approver.sections.values import Domain, Duration, File, Glob, Network, Pattern, Text, Time, matcher, shaped

__all__ = ["Domain", "Duration", "File", "Glob", "Network", "Pattern", "Text", "Time", "matcher", "shaped"]
