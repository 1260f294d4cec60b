# cython: infer_types=True
"""Estimates the blocks that a flood of allocations kept out of the log, from a sample of them."""

from __future__ import annotations

import cython
from cython import cast, pointer, sizeof
from cython.cimports.whymiss.pipeline.native.unlogged import Sighting
from cython.cimports.whymiss.simulate.native import u64

from whymiss.interpose import layout
from whymiss.simulate.containers import Buffer
from whymiss.simulate.objects import Census

THINNING = cython.declare(u64, layout.THINNING)
ENOUGH = cython.declare(cython.const[u64], 8)  # fewer live blocks may be temporaries
AREA = cython.declare(cython.const[u64], 64 << 20)  # as a heap of one of glibc's arenas
REACH = cython.declare(cython.const[u64], 4)  # mean gaps between the blocks of the sample
GRAIN = cython.declare(cython.const[u64], 16)
MOST_GRAINS = cython.declare(cython.const[u64], 256)  # of one block
SIGHTINGS = cython.declare(cython.const[u64], 1 << 14)
LATELY = cython.declare(cython.const[u64], 10_000_000)  # nanoseconds


class Spread:
    """Where in an area the sample of one site's live blocks lies."""

    def __init__(self, start: u64) -> None:
        self.low: u64 = start
        self.high: u64 = start
        self.blocks: u64 = 0
        self.reach: u64 = 0  # beyond those ends

    def copy(self) -> Spread:
        twin: Spread = Spread(self.low)
        twin.high, twin.blocks, twin.reach = self.high, self.blocks, self.reach
        return twin

    def add(self, start: u64, size: u64) -> None:
        self.low, self.high = min(self.low, start), max(self.high, start + size)
        self.blocks += 1
        if self.blocks == 1:  # the rest could be anywhere
            self.reach = AREA
        else:
            self.reach = REACH * max((self.high - self.low) // (self.blocks - 1), THINNING * size)

    def covers(self, address: u64) -> cython.bint:
        return self.low <= address + self.reach and address < self.high + self.reach


class Unlogged:
    """Allocators give a site's blocks the same addresses again, or addresses close together."""

    def __init__(self, logged: Census, parent: Unlogged | None = None) -> None:
        self.logged: Census = logged
        self.sampled: Census = Census(logged.objects, None if parent is None else parent.sampled)
        self.live: dict[int, tuple[int, int]] = {} if parent is None else dict(parent.live)
        self.sites: dict[frozenset[int], int] = {} if parent is None else parent.sites
        self.spreads: dict[int, dict[int, Spread]] = {}  # by area and site
        self.recent: Buffer = Buffer() if parent is None else parent.recent.copy()
        self.has_any: cython.bint = parent is not None and parent.has_any
        for area, spreads in ({} if parent is None else parent.spreads).items():
            self.spreads[area] = {site: cast(Spread, each).copy() for site, each in spreads.items()}

    def allocate(self, start: u64, size: u64, object: u64, time: u64) -> None:
        """Takes in a block of the sample."""
        self.free(start)  # in case that was lost
        site, spreads = self.site_of(object), self.spreads.setdefault(start // AREA, {})
        self.live[start] = site, size
        if site not in spreads:
            spreads[site] = Spread(start)
        cast(Spread, spreads[site]).add(start, size)
        self.recent.reserve(SIGHTINGS * sizeof(Sighting))
        self.has_any = True
        first = start // GRAIN
        for grain in range(first, min((start + size + GRAIN - 1) // GRAIN, first + MOST_GRAINS)):
            seen = self.sighting(grain)
            if not is_current(seen, max(grain * GRAIN, start), time):
                seen.rival = 0
            elif seen.site != site:
                seen.rival = seen.site
            seen.start, seen.size, seen.site, seen.time = start, size, site, time
        self.sampled.add(site, size)
        live = self.sampled.of(site)
        unseen: u64 = (THINNING - 1) * live.bytes if cast(u64, live.blocks) >= ENOUGH else 0
        self.logged.objects.note(site, self.logged.of(site).bytes + unseen, THINNING - 1)

    def free(self, start: u64) -> None:
        """Does nothing unless a block of the sample starts there."""
        if self.live and start in self.live:
            site, size = self.live.pop(start)
            self.sampled.subtract(site, size)
            spreads = self.spreads[start // AREA]
            spread = cast(Spread, spreads[site])
            spread.blocks -= 1
            if not spread.blocks:
                del spreads[site]

    def suspects(self, address: u64, time: u64) -> tuple[int, ...]:
        """The objects that had a block there just now, or else that have blocks around it."""
        if not self.has_any:
            return ()
        seen = self.sighting(address // GRAIN)
        if is_current(seen, address, time):
            return tuple([site for site in (seen.site, seen.rival) if site])
        spreads = self.spreads.get(address // AREA, {})
        return tuple([site for site, each in spreads.items() if cast(Spread, each).covers(address)])

    def site_of(self, object: u64) -> u64:
        """One object stands for the thousands that recursion makes of the same calls."""
        return self.sites.setdefault(frozenset(self.logged.objects.origins[object].calls), object)

    def sighting(self, grain: u64) -> pointer[Sighting]:
        return cast(pointer[Sighting], self.recent.data) + grain % SIGHTINGS


@cython.cfunc
@cython.exceptval(check=False)
def is_current(seen: pointer[Sighting], address: u64, time: u64) -> cython.bint:
    return address - seen.start < seen.size and time - seen.time < LATELY
