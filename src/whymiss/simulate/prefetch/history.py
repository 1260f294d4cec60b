"""A prefetcher's table: fully associative and LRU. history.pxd has the functions that use it."""

from __future__ import annotations

import cython
from cython import cast, pointer
from cython.cimports.whymiss.simulate.native import highest_bit, p_u16, p_u64, u16, u64
from cython.cimports.whymiss.simulate.prefetch.history import Run

from whymiss.simulate.containers import Buffer

BUCKETS_PER_ENTRY = 64  # so that a search seldom meets another key, and its branches are foreseen
MOST_BUCKETS = 8192


class History:
    """Each entry has a key, which is 0 while it is empty, and a run.

    Keys in one aligned `grain` share a bucket, so that a key moves within it at no cost.
    """

    def __init__(self, size: u64, grain: u64 = 1) -> None:
        self.size: u64 = size
        self.mask: u64 = -grain
        self.clock: u64 = 0
        self.hand: u64 = 0
        bits: u64 = highest_bit(min(size * BUCKETS_PER_ENTRY, MOST_BUCKETS))
        self.shift: u64 = 64 - bits
        entry_size = cython.sizeof(Run) + 2 * cython.sizeof(u64) + 2 * cython.sizeof(u16)
        self.memory: Buffer = Buffer(size * entry_size + (cython.sizeof(u16) << bits))
        self.used: p_u64 = cast(p_u64, self.memory.data)
        self.keys: p_u64 = self.used + size
        self.runs: pointer[Run] = cast(pointer[Run], self.keys + size)
        # A link is an entry + 1, or 0 at the end of a bucket's chain.
        self.links: p_u16 = cast(p_u16, self.runs + size)
        self.homes: p_u16 = self.links + size  # each entry's bucket
        self.buckets: p_u16 = self.homes + size
