"""The ways to learn which pages each thread of a running program waits for."""

import numpy as np

from whymiss.placement.observations import Array

MOST_SIGHTINGS = 4096  # in one look
MEMORY_BOUND = 0.5  # the share of a thread's time that it waits, where the source cannot tell

SIGHTING = np.dtype(
    [
        ("process", np.int64),
        ("thread", np.int64),
        ("address", np.uint64),
        ("share", np.float64),  # of its thread's time, that it stands for
        ("latency", np.float64),  # cycles; 0 unless the hardware gives it
    ]
)


class Source:
    """This one sees nothing."""

    name = "none"
    helper = 0  # a process of whymiss's own among those that are balanced

    def take(self) -> Array:
        """SIGHTINGs since the last call."""
        return np.zeros(0, SIGHTING)

    def helper_seconds(self) -> float:
        """Its CPU time so far."""
        return 0

    def close(self) -> None:
        pass
