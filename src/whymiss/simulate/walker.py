# cython: infer_types=True
"""A core's page walker: which entries of the page tables it reads after a miss in the last TLB.

The tables of each level lie one after the other in a part of the address space that no program can
use. So each is a page with a frame of its own, and its lines are cached like any others.
"""

from __future__ import annotations

import cython
from cython import cast
from cython.cimports.whymiss.simulate.native import ADDRESS_LIMIT, p_u64, u64
from cython.cimports.whymiss.simulate.walker import CACHED

from whymiss.machine import description
from whymiss.simulate.paging import SMALL_PAGE

TABLES = 0xFF << 40
ENTRY_SIZE = cython.declare(cython.const[u64], 8)


class Walker:
    """Level 0 is the lowest. Like x86's, it caches the entries that lead to other tables."""

    def __init__(self, machine: description.Machine) -> None:
        page_size = max(machine.page_size, SMALL_PAGE)
        self.page_shift: u64 = page_size.bit_length() - 1
        self.table_shift: u64 = self.page_shift - 3  # the bits that a table resolves
        self.entries: p_u64  # the keys of those that the last walk read, from the top down
        self.cached: p_u64
        self.starts: p_u64
        self.levels: u64 = 0
        start, entries = TABLES, int(ADDRESS_LIMIT) // page_size
        while entries > 1:
            self.starts[self.levels] = start
            start += max(entries * ENTRY_SIZE, page_size)
            entries //= page_size // ENTRY_SIZE
            self.levels += 1

    def walk(self, key: u64, shift: u64) -> u64:
        """For a page of 2 ** shift bytes. Says how many entries it has read."""
        leaf: u64 = shift > self.page_shift
        level: u64 = leaf + 1
        while level < self.levels:
            region: u64 = key >> self.page_shift + level * self.table_shift
            slot = self.cached + level * cast(u64, CACHED) + region % CACHED
            if slot[0] == region:
                break
            slot[0] = region
            level += 1
        address: u64 = key % ADDRESS_LIMIT
        for index in range(level - leaf):
            each: u64 = level - 1 - index
            number: u64 = address >> self.page_shift + each * self.table_shift
            self.entries[index] = key - address + self.starts[each] + number * ENTRY_SIZE
        return level - leaf
