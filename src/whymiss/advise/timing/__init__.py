"""Predicts how long a run takes from its counts, and so what a change of those counts gains."""

from whymiss.advise.timing.estimate import gain, seconds
from whymiss.advise.timing.workload import WORK, Workload

__all__ = ["WORK", "Workload", "gain", "seconds"]
