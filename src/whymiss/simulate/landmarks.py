# cython: infer_types=True
"""The extents and large heap blocks that were found lately, for sites that move among them."""

from __future__ import annotations

import cython
from cython import cast, pointer, sizeof
from cython.cimports.whymiss.simulate.landmarks import HINTS, LANDMARKS, coarse_hint, fine_hint
from cython.cimports.whymiss.simulate.native import GOLDEN, Location, p_u16, p_u64, u16, u64

from whymiss.simulate.containers import Buffer


class Landmarks:
    """Their addresses are less their guards, so they go stale as a site's own range does."""

    def __init__(self, guards: Buffer) -> None:
        self.guard_memory: Buffer = guards
        self.guards: p_u64 = cast(p_u64, guards.data)
        self.memory: Buffer = Buffer(LANDMARKS * sizeof(Location) + HINTS * sizeof(u16))
        self.places: pointer[Location] = cast(pointer[Location], self.memory.data)
        self.hints: p_u16 = cast(p_u16, self.places + LANDMARKS)

    def remember(self, address: u64, found: pointer[Location]) -> None:
        index: u64 = (found.start * GOLDEN >> 32) % LANDMARKS
        self.hints[coarse_hint(address)] = self.hints[fine_hint(address)] = index
        place, guard = cython.address(self.places[index]), self.guards[found.guard]
        place[0] = found[0]
        place.start -= guard
        place.end -= guard
        place.base -= guard
