"""Carries out a policy's moves through the kernel, or only pretends to."""

import errno
from collections import deque
from collections.abc import Callable, Iterator, Mapping

import numpy as np

from whymiss.kernel.pages import move_pages, page_homes
from whymiss.placement.census import FAST_ENOUGH
from whymiss.placement.moves import PageMove, ThreadMove
from whymiss.placement.observations import PAGE, Array, Key, Layout, Observation
from whymiss.placement.pins import Pins
from whymiss.placement.regions import Regions

BATCH = 32 << 20  # bytes in one call, between which whymiss can be stopped
REMEMBERED = 1024  # moves of pages in a dry run
GONE = errno.ESRCH, errno.EINVAL  # move_pages gives the second for a process that is exiting


class Mover:
    """Its methods raise OSError if the kernel refuses."""

    def __init__(self, layout: Layout, pins: Pins, is_stopping: Callable[[], bool]) -> None:
        self._layout, self._pins, self._is_stopping = layout, pins, is_stopping

    def amend(self, observation: Observation) -> Observation:
        """To what it would be, had all moves been made."""
        return observation

    def move_thread(self, move: ThreadMove, speeds: Mapping[int, float]) -> None:
        """The kernel stays free to choose among the node's CPUs that are as fast."""
        nodes, least = self._layout.nodes, FAST_ENOUGH * speeds.get(move.target, 1)
        room = [c for c in nodes if nodes[c] == nodes[move.target] and speeds.get(c, 1) >= least]
        self._pins.move(move.process, move.thread, move.target, room)

    def move_pages(self, move: PageMove, regions: Regions) -> int:
        """Says how many bytes changed their place."""
        moved = 0
        for pages, nodes in _batches(move, regions):
            if self._is_stopping():
                break
            moved += self._move_batch(move.process, pages, nodes) * PAGE
        return moved

    def _move_batch(self, pid: int, pages: Array, nodes: Array) -> int:
        return move_pages(pid, pages, nodes)


class Pretender(Mover):
    """Shows the policy its own moves as made, or it would ask for each again and again."""

    def __init__(self, layout: Layout, pins: Pins, is_stopping: Callable[[], bool]) -> None:
        super().__init__(layout, pins, is_stopping)
        self._cpus: dict[Key, int] = {}
        self._moves: deque[PageMove] = deque(maxlen=REMEMBERED)

    def amend(self, observation: Observation) -> Observation:
        tasks = [t._replace(cpu=self._cpus.get(t.key, t.cpu)) for t in observation.tasks]
        uses = observation.uses
        for move in self._moves:
            rows = move.covers(uses["process"], uses["address"]) & uses["is_movable"]
            uses["home"][rows] = _dealt(move, uses["address"][rows], uses["size"][rows])
        return observation._replace(tasks=tasks)

    def move_thread(self, move: ThreadMove, speeds: Mapping[int, float]) -> None:
        self._cpus[move.process, move.thread] = move.target

    def move_pages(self, move: PageMove, regions: Regions) -> int:
        self._moves.append(move)
        return super().move_pages(move, regions)

    def _move_batch(self, pid: int, pages: Array, nodes: Array) -> int:
        homes = page_homes(pid, pages)
        return int(np.count_nonzero((homes >= 0) & (homes != nodes)))


def _batches(move: PageMove, regions: Regions) -> Iterator[tuple[Array, Array]]:
    """Every small page is named, since a mapping with huge pages may have small ones too."""
    for wanted in move.ranges:
        for part, page_size in regions.movable(wanted):
            for start in part[::BATCH]:
                pages = np.arange(start, min(start + BATCH, part.stop), PAGE, dtype=np.uint64)
                yield pages, _dealt(move, pages, page_size)


def _dealt(move: PageMove, addresses: Array, page_sizes: Array | int) -> Array:
    turns = (addresses // page_sizes).astype(np.int64)
    return np.array(move.nodes, np.int32).take(turns % len(move.nodes))
