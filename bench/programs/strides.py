"""A histogram of the strides between all accesses."""

import numpy as np

from whymiss.probes import Events, probe

WIDEST = 4096  # bytes
histogram = np.zeros(WIDEST + 1, np.int64)


@probe("accesses")
def strides(events: Events) -> None:
    steps = np.minimum(np.abs(np.diff(events.address)), WIDEST)
    histogram[:] += np.bincount(steps, minlength=len(histogram))
