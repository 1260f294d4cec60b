# cython: infer_types=True
"""Finds the page-table entry that held each request's frame when the request was made.

To time its changes, HMTT's kernel module reads a reserved address for each, called a tag.
"""

from __future__ import annotations

import cython
import numpy as np
from cython import cast
from cython.cimports.whymiss.simulate.containers import look_up
from cython.cimports.whymiss.simulate.native import i64, p_u8, p_u64, status, u64
from numpy.typing import NDArray

from whymiss.simulate.containers import Table
from whymiss.trace.bus.page_table import PAGE_SHIFT, PageTableTrace

UNMAPPED, TAG = -1, -2  # in place of an entry

# The tags have 64 turns of 1 MiB. In a turn, each kind has a page, whose upper half is an echo.
TAGS = cython.declare(cython.const[u64], 25792 << 20)
TURN = cython.declare(cython.const[u64], 1 << 20)
SET_TAG = cython.declare(cython.const[u64], 0)
FREE_TAG = cython.declare(cython.const[u64], 1)
DUMP_TAG = cython.declare(cython.const[u64], 2)
END_TAG = cython.declare(cython.const[u64], 3)


class OutOfStep(ValueError):
    """A tag says that a page was mapped, and the next entry frees one."""


class ReverseMap:
    def __init__(self, trace: PageTableTrace) -> None:
        self.trace: PageTableTrace = trace  # owns the arrays
        self.is_set: p_u8 = cast(p_u8, cast(u64, trace.is_set.ctypes.data))
        self.frames: p_u64 = cast(p_u64, cast(u64, trace.frames.ctypes.data))
        self.count: u64 = len(trace.frames)
        self.shift: u64 = PAGE_SHIFT
        self.holders: Table = Table()  # by frame + 1: entry + 2, or 1 for none
        self.next: u64 = 0
        self.has_tags: cython.bint = trace.dumped is not None
        self.has_begun: cython.bint = False
        self.has_ended: cython.bint = False
        self.contested: u64 = 0  # frames that several pages had, at unknown times
        if trace.dumped is None:
            self._map_throughout()
        for _ in range(trace.dumped or 0):
            self.apply()

    @property
    def unapplied(self) -> int:
        return self.count - self.next

    def _map_throughout(self) -> None:
        trace, entries = self.trace, np.flatnonzero(self.trace.is_set)
        holdings = np.rec.fromarrays([trace.frames, trace.pids, trace.pages])
        entries = entries[np.unique(holdings[entries], return_index=True)[1]]
        frames, firsts, holders = np.unique(
            trace.frames[entries], return_index=True, return_counts=True
        )
        for frame, entry in zip(frames[holders == 1], entries[firsts[holders == 1]], strict=True):
            self.holders.put(int(frame) + 1, int(entry) + 2)
        self.contested, self.next = int((holders > 1).sum()), self.count

    def entries_of(self, addresses: NDArray[np.uint64]) -> NDArray[np.int64]:
        """Of the next requests, in order."""
        given, found = np.ascontiguousarray(addresses), np.empty(len(addresses), np.int64)
        source = cast(p_u64, cast(u64, given.ctypes.data))
        target = cast(p_u64, cast(u64, found.ctypes.data))
        for index in range(cast(u64, len(given))):
            address: u64 = source[index]
            if self.has_tags and TAGS <= address < TAGS + 64 * TURN:
                self.follow(address)
                target[index] = cast(i64, TAG)
            else:
                target[index] = max(look_up(self.holders, (address >> self.shift) + 1), 1) - 2
        return found

    def follow(self, address: u64) -> status:
        if address >> (self.shift - 1) & 1:
            return 0
        kind: u64 = address % TURN >> self.shift
        self.has_begun |= kind == DUMP_TAG
        self.has_ended |= kind == END_TAG and self.has_begun
        if not self.has_begun or self.has_ended or self.next == self.count:
            return 0
        # The module reads the tag also for frees that it then does not record.
        if kind == (SET_TAG if self.is_set[self.next] else FREE_TAG):
            self.apply()
        elif kind == SET_TAG:
            raise OutOfStep
        return 0

    def apply(self) -> status:
        entry: u64 = self.next
        self.next += 1
        return self.holders.put(self.frames[entry] + 1, entry + 2 if self.is_set[entry] else 1)
