# cython: infer_types=True
"""Counts by phase and address that keep their sums, and give up detail, when they grow too many."""

from __future__ import annotations

import cython
import numpy as np
from cython import cast, pointer, sizeof
from cython.cimports.whymiss.simulate.histogram import NO_PHASE, SHIFT_MASK, Bin, bin_for, slot_for
from cython.cimports.whymiss.simulate.native import p_u64, status, u64
from numpy.typing import NDArray

from whymiss.simulate.containers import Buffer

UNLIMITED = 1 << 62
FOLDS = cython.declare(cython.const[u64], 0)  # the values of a series
BINS = cython.declare(cython.const[u64], 1)


class Bins:
    """A hash table of pairs of words. Past its limit, new keys lose their phase.

    Bins move when one is inserted.
    """

    def __init__(self, limit: u64 = UNLIMITED, shift: u64 = 64 - 8) -> None:
        self.limit: u64 = limit
        self.count: u64 = 0
        self.shift: u64 = shift
        self.memory: Buffer = Buffer(capacity(shift) * sizeof(Bin))
        self.memory.use_huge_pages()
        self.slots: pointer[Bin] = cast(pointer[Bin], self.memory.data)

    def insert(self, when: u64, who: u64, where: u64) -> pointer[Bin]:
        if self.count > capacity(self.shift) // 4 * 3:
            self.resize(self.shift - 1)
        if self.count >= self.limit:
            when |= NO_PHASE
        slot = slot_for(self, when, who, where)
        self.count += not slot.when
        slot.when, slot.who, slot.where = when, who, where
        return slot

    def resize(self, shift: u64) -> status:
        larger: Bins = Bins(self.limit, shift)
        for index in range(capacity(self.shift)):
            old = self.slots + index
            if old.when:
                slot_for(larger, old.when, old.who, old.where)[0] = old[0]
        self.memory, self.slots, self.shift = larger.memory, larger.slots, shift
        return 0

    def read(self) -> NDArray[np.int64]:
        """Five rows: when, who, where and the two values."""
        table = np.empty((5, self.count), np.int64)
        start: u64 = table.ctypes.data
        words = cast(p_u64, start)
        for index in range(capacity(self.shift)):
            if self.slots[index].when:
                for field in range(cast(u64, 5)):
                    words[field * self.count] = cast(p_u64, self.slots + index)[field]
                words += 1
        return table


class Histogram:
    """Reads and writes by address, in series that each have a bin size of their own.

    A series is a bin of `series`, whose `who` ends in the shift of the size that it starts with.
    When there are too many bins, the series that have the most double their size, so a small
    variable keeps its detail beside a large one.
    """

    def __init__(self, limit: u64, series_limit: u64) -> None:
        self.limit: u64 = limit  # of bins beyond one for each series
        self.series: Bins = Bins(series_limit)
        self.bins: Bins = Bins()

    def shift(self, series: pointer[Bin]) -> u64:
        return (series.who & SHIFT_MASK) + series.values[FOLDS]

    def add(self, series: pointer[Bin], address: u64, reads: u64, writes: u64) -> status:
        self.count(series, address, reads, writes)
        if self.bins.count > self.series.count + self.limit:
            while self.bins.count > self.series.count + self.limit // 4 * 3:
                self.fold()
        return 0

    def count(self, series: pointer[Bin], address: u64, reads: u64, writes: u64) -> status:
        shift, before = self.shift(series), self.bins.count
        # Bins have 64 bytes or more, so the start has room for the shift.
        found = bin_for(self.bins, series.when, series.who, address >> shift << shift | shift)
        found.values[0] += reads
        found.values[1] += writes
        series.values[BINS] += self.bins.count - before
        return 0

    def fold(self) -> status:
        most: u64 = 0
        for index in range(capacity(self.series.shift)):
            most = max(most, self.series.slots[index].values[BINS])
        for index in range(capacity(self.series.shift)):
            series = self.series.slots + index
            series.values[FOLDS] += series.values[BINS] > most // 2
            series.values[BINS] = 0
        old: Bins = self.bins
        self.bins = Bins(UNLIMITED, old.shift)
        for index in range(capacity(old.shift)):
            each = old.slots + index
            if each.when:
                series = slot_for(self.series, each.when, each.who, 0)
                self.count(series, each.where, each.values[0], each.values[1])
        return 0

    def read(self) -> NDArray[np.int64]:
        """As Bins.read(). `where` is a bin's start plus the shift of its size."""
        return self.bins.read()


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def capacity(shift: u64) -> u64:
    return cast(u64, 1) << (64 - shift)
