"""Compares two profiles."""

from pathlib import Path

from whymiss.api.arguments import Name
from whymiss.report.diff.changes import Diff, compare_profiles


def diff(before: Name, after: Name, *, machine: str | None = None) -> Diff:
    """What changed, on each machine that both have or on the one that is named."""
    return compare_profiles(Path(before), Path(after), machine)
