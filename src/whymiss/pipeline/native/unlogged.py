# cython: infer_types=True
"""Estimates the blocks that a flood of allocations kept out of the log, from a sample of them."""

from __future__ import annotations

import cython
from cython import NULL, cast, pointer, sizeof
from cython.cimports.whymiss.pipeline.native.unlogged import Sighting
from cython.cimports.whymiss.simulate.containers import peek
from cython.cimports.whymiss.simulate.native import u64

from whymiss.interpose import layout
from whymiss.simulate.containers import Buffer, Sparse
from whymiss.simulate.objects import Census

OTHERS = cython.declare(u64, layout.THINNING - 1)  # for which a block of the sample stands
ENOUGH = cython.declare(
    cython.const[u64], 8
)  # fewer live ones may be temporaries, caught in passing
PAGE = cython.declare(cython.const[u64], 4096)
FARTHEST = cython.declare(cython.const[u64], 1024)  # pages to a neighbour
GRAIN = cython.declare(cython.const[u64], 16)
MOST_GRAINS = cython.declare(cython.const[u64], 256)  # of one block
SIGHTINGS = cython.declare(cython.const[u64], 1 << 14)
LATELY = cython.declare(cython.const[u64], 10_000_000)  # nanoseconds


class Unlogged:
    """Allocators give a site's blocks the same addresses again, or addresses side by side."""

    def __init__(self, logged: Census, parent: Unlogged | None = None) -> None:
        self.logged: Census = logged
        self.sampled: Census = Census(logged.objects, None if parent is None else parent.sampled)
        self.live: dict[int, tuple[int, int]] = {} if parent is None else dict(parent.live)
        self.by_page: Sparse = Sparse(sizeof(Sighting)) if parent is None else parent.by_page.copy()
        self.recent: Buffer = Buffer() if parent is None else parent.recent.copy()
        self.has_any: cython.bint = parent is not None and parent.has_any

    def allocate(self, start: u64, size: u64, object: u64, time: u64) -> None:
        """Takes in a block of the sample."""
        self.has_any = True
        self.recent.reserve(SIGHTINGS * sizeof(Sighting))
        self.live[start] = object, size
        seen = cast(pointer[Sighting], self.by_page.cell(start // PAGE))
        seen.start, seen.size, seen.object, seen.time = start, size, object, time
        first = start // GRAIN
        for grain in range(first, min((start + size + GRAIN - 1) // GRAIN, first + MOST_GRAINS)):
            self.sighting(grain)[0] = seen[0]
        self.sampled.add(object, size)
        live = self.sampled.of(object)
        unseen: u64 = OTHERS * live.bytes if cast(u64, live.blocks) >= ENOUGH else 0
        self.logged.objects.note(object, self.logged.of(object).bytes + unseen, OTHERS)

    def free(self, start: u64) -> None:
        """Does nothing unless a block of the sample starts there."""
        if self.has_any and start in self.live:
            object, size = self.live.pop(start)
            self.sampled.subtract(object, size)
            seen = cast(pointer[Sighting], self.by_page.cell(start // PAGE))
            if seen.start == start:
                seen.object = 0

    def guess(self, address: u64, time: u64) -> u64:
        """The object of a block that was there just now, or else of the nearest live one."""
        if not self.has_any:
            return 0
        seen = self.sighting(address // GRAIN)
        if address - seen.start < seen.size and time - seen.time < LATELY:
            return seen.object
        page = address // PAGE
        for distance in range(min(FARTHEST, page)):
            object: u64 = self.in_page(page - distance) or self.in_page(page + distance)
            if object:
                return object
        return 0

    def in_page(self, page: u64) -> u64:
        seen = cast(pointer[Sighting], peek(self.by_page, page))
        return seen.object if seen != NULL else 0

    def sighting(self, grain: u64) -> pointer[Sighting]:
        return cast(pointer[Sighting], self.recent.data) + grain % SIGHTINGS
