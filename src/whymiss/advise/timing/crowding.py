"""Slows down the intervals that together would ask more of a node's memory than it gives.

The time model shares bandwidth among the threads of one loop. Only a timeline knows which other
loops ran at the same time.
"""

import numpy as np

from whymiss.advise.timing.shape import Floats, Indices
from whymiss.simulate.results import Columns


def crowding(
    intervals: Columns, seconds: Floats, nodes: Indices, remote_homes: Floats, bandwidth: float
) -> Floats:
    """For each interval, the factor by which its busiest moment exceeds a node's bandwidth."""
    start, end = intervals["start"], np.maximum(intervals["end"], intervals["start"] + 1)
    traffic = intervals["read_bytes"] + intervals["written_bytes"]
    rate = np.divide(traffic, seconds, np.zeros(len(seconds)), where=seconds > 0)
    rate *= intervals["cycles"] / (end - start)  # the rest is waits and other phases
    remote = (intervals["remote_bytes"] / intervals["read_bytes"].clip(1))[:, None]
    homes = (1 - remote) * np.eye(len(remote_homes))[nodes] + remote * remote_homes[nodes]

    # Each process has a clock of its own, so they are laid end to end.
    process = np.unique(intervals["process"], return_inverse=True)[1]
    edges = np.column_stack([start, end]) + (process * (end.max() + 1))[:, None]
    moments, spans = np.unique(edges.ravel(), return_inverse=True)
    factors = np.ones(len(seconds))
    for shares in homes.T:
        changes = np.outer(rate * shares, [1, -1]).ravel()
        load = np.bincount(spans, changes, len(moments)).cumsum() / bandwidth
        if load.max() > 1:
            peaks = np.maximum.reduceat(load, spans)[::2]
            factors = np.maximum(factors, peaks * (shares * rate > 0))
    return factors
