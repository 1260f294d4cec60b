"""Decides how hard zstd works on a recording's events.

A thorough pass over irregular records costs as much as all the rest of recording, for a trace of
under half the size. So it is kept for those that are cheap to compress and those that are large.
"""

SMALL = 4 << 20  # bytes of trace that say too little of the program
SPARSE, DENSE = 0.02, 0.9  # bytes of trace for each access


class Effort:
    """Thorough, then light, then thorough for good: each change empties zstd's window."""

    def __init__(self, is_room_limited: bool) -> None:
        self._thresholds = [] if is_room_limited else [SPARSE, DENSE]

    def is_light(self, size: int, accesses: int) -> bool:
        """For the next chunk, given the trace so far."""
        while self._thresholds and size > SMALL + self._thresholds[0] * accesses:
            del self._thresholds[0]
        return self._thresholds == [DENSE]
