"""What a policy asks for, and the log of what came of it."""

from typing import NamedTuple

import numpy as np

from whymiss.placement.observations import Array


class PageMove(NamedTuple):
    """With several nodes, the pages go to each in turn, by their addresses."""

    process: int
    ranges: tuple[range, ...]  # in order, and apart
    nodes: tuple[int, ...]
    reason: str

    def covers(self, processes: Array, addresses: Array) -> Array:
        edges = [edge for each in self.ranges for edge in (each.start, each.stop)]
        is_inside = np.searchsorted(edges, addresses, "right") % 2 == 1
        return np.asarray(is_inside & (processes == self.process))


class ThreadMove(NamedTuple):
    process: int
    thread: int
    source: int  # CPUs
    target: int
    reason: str


Move = PageMove | ThreadMove


class Moved(NamedTuple):
    """A row of the table `moves`. What does not apply to its kind is None."""

    time: float
    kind: str  # "pages" or "thread"
    process: int
    reason: str
    to_nodes: list[int]
    thread: int | None = None
    from_cpu: int | None = None
    to_cpu: int | None = None
    low: int | None = None
    high: int | None = None
    bytes: int | None = None

    @classmethod
    def pages(cls, time: float, move: PageMove, size: int) -> "Moved":
        """`size` is how much was not in its place already."""
        low, high = move.ranges[0].start, move.ranges[-1].stop
        common = cls(time, "pages", move.process, move.reason, list(move.nodes))
        return common._replace(low=low, high=high, bytes=size)

    @classmethod
    def of_thread(cls, time: float, move: ThreadMove, node: int) -> "Moved":
        process, thread, source, target, reason = move
        return cls(time, "thread", process, reason, [node], thread, source, target)
