"""A histogram of the strides between all accesses."""

import numpy as np

from whymiss.probes import Events, probe

WIDEST = 4096  # bytes
histogram = np.zeros(2 * WIDEST + 1, np.int64)


@probe("accesses")
def strides(events: Events) -> None:
    steps = np.diff(events.address, prepend=0).clip(-WIDEST, WIDEST)
    histogram[:] += np.bincount(steps + WIDEST, minlength=len(histogram))
