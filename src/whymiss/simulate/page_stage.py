# cython: infer_types=True
"""A TLB of the express engine, which serves a batch of misses at a time."""

from __future__ import annotations

import cython
from cython import cast, pointer, sizeof
from cython.cimports.whymiss.simulate.lanes import (
    lane_of,
    lanes_for,
    matching_lanes,
    shift_in,
)
from cython.cimports.whymiss.simulate.native import (
    DELAY,
    Miss,
    Totals,
    fold,
    lowest_bit,
    p_u32,
    p_u64,
    u32,
    u64,
)

from whymiss.machine import description
from whymiss.simulate.containers import Buffer


class PageStage:
    """A TLB level. The first has no lanes: its core holds its pages."""

    def __init__(
        self, level: int, machine: description.Machine, below: PageStage | None, column: int
    ) -> None:
        spec = machine.tlbs[level - 1]
        self.below: PageStage | None = below
        self.column: u64 = column
        self.miss_latency: u64 = spec.miss_latency
        self.ways: u64 = spec.ways
        self.set_mask: u64 = spec.entries // spec.ways - 1
        self.stride: u64 = lanes_for(spec.ways)
        self.memory: Buffer = Buffer((self.set_mask + 1) * self.stride * sizeof(u32))

    def serve(
        self, misses: pointer[Miss], end: pointer[Miss], costs: p_u64, totals: pointer[Totals]
    ) -> pointer[Miss]:
        in_use, last = (cast(u64, 1) << self.ways) - 1, cast(u64, 1) << self.ways - 1
        sets, set_mask, stride = cast(p_u32, self.memory.data), self.set_mask, self.stride
        miss = output = misses
        while miss != end:  # without a branch on the outcome, which is often a toss-up
            lanes: p_u32 = sets + (miss.key >> miss.kind & set_mask) * stride
            lane: u32 = lane_of(fold(miss.key))
            matches = matching_lanes(lanes, lane, in_use)
            shift_in(lanes, lane, lowest_bit(matches | last))
            missed: cython.bint = not matches
            output[0] = miss[0]
            output += missed
            miss += 1
        return self.charge(misses, output, costs, totals)

    def charge(
        self, misses: pointer[Miss], end: pointer[Miss], costs: p_u64, totals: pointer[Totals]
    ) -> pointer[Miss]:
        """Leaves those that have missed every level, and returns their end."""
        counted: u64 = 0
        column, latency = self.column, self.miss_latency
        for index in range(end - misses):
            row = costs + misses[index].row
            row[column] += 1
            row[DELAY] += latency
            counted += row != costs  # row 0 is for prefetches
        totals.delay += counted * latency
        if self.below is not None:
            return self.below.serve(misses, end, costs, totals)
        totals.tlb_misses += counted
        return end
