# cython: infer_types=True
"""Runs the accesses that are not plain: gathers, masks, strings, streams and prefetches."""

from __future__ import annotations

import cython
from cython import cast, pointer
from cython.cimports.whymiss.simulate.native import (
    ADDRESS_LIMIT,
    KINDS,
    LANES,
    MASKED,
    PACKED,
    PREFETCH,
    STRING,
    Record,
    count_bits,
    highest_bit,
    i64,
    lowest_bit,
    rarely,
    status,
    u64,
)

from whymiss.simulate.accessor import Accessor
from whymiss.simulate.ledger import Ledger
from whymiss.simulate.tapper import Tapper


class Groups:
    def __init__(self, accessor: Accessor) -> None:
        self.accessor: Accessor = accessor
        self.ledger: Ledger = accessor.ledger
        self.tapper: Tapper = cast(Tapper, None)  # unless probes listen

    def run(self, record: pointer[Record]) -> status:
        """One access, or a prefix with all of its own."""
        kind = record.tag % KINDS
        if kind == LANES:
            return self.run_lanes(record)
        if kind in (MASKED, PACKED):
            return self.run_masked(record)
        if kind == STRING:
            return self.run_string(record)
        return self.access(record.tag, record.value, self.accessor.size_of(record))

    def run_lanes(self, prefix: pointer[Record]) -> status:
        lanes: u64 = min(prefix.tag // KINDS, 64)
        for lane in range(lanes):
            if prefix.value >> lane & 1:
                access = prefix + 1 + lane
                if rarely(self.tapper is not None):
                    self.tapper.tap.lane, self.tapper.tap.has_details = lane + 1, True
                self.access(access.tag, access.value, self.accessor.size_of(access))
        return 0

    def access(self, tag: u64, address: u64, size: u64) -> status:
        """Any one access, without the short path."""
        kind, site = tag % KINDS, tag // KINDS & self.ledger.site_mask
        if kind > PREFETCH:
            raise ValueError("a prefix is not followed by accesses")
        address %= ADDRESS_LIMIT
        self.accessor.bind(site, kind, address)
        is_drawn: cython.bint = False
        if self.accessor.sampler is not None and kind != PREFETCH:
            self.accessor.sampler.grouped.left -= 1
            is_drawn = self.accessor.sampler.grouped.left < 0
        if rarely(is_drawn):
            self.accessor.begin_sample(site, kind, address)
        if rarely(self.tapper is not None):
            self.tapper.simulate(site, kind, address, size)
        else:
            self.accessor.simulate(site, kind, address, size)
        slot = self.ledger.slots + site
        slot.count += 1
        self.accessor.count(slot.weight)
        if rarely(is_drawn):
            self.accessor.end_sample(self.accessor.sampler.grouped.odds)
            self.accessor.sampler.draw(cython.address(self.accessor.sampler.grouped), 1)
        return 0

    def run_masked(self, prefix: pointer[Record]) -> status:
        access, element = prefix + 1, prefix.tag // KINDS or 1
        lanes = self.accessor.size_of(access) // element
        mask = prefix.value if lanes >= 64 else prefix.value & (cast(u64, 1) << lanes) - 1
        if not mask:
            return 0
        if prefix.tag % KINDS == PACKED:
            return self.access(access.tag, access.value, count_bits(mask) * element)
        first, last = lowest_bit(mask), highest_bit(mask)
        return self.access(access.tag, access.value + first * element, (last - first + 1) * element)

    def run_string(self, prefix: pointer[Record]) -> status:
        """One access for each line of each string, a line of each in turn."""
        moved: i64 = prefix.value - prefix[1].value
        length: u64 = max(moved, -moved)
        line_size = self.accessor.core.line_size
        if not 0 < length < ADDRESS_LIMIT:
            return 0
        step: u64
        operand: u64
        for step in range(length // line_size + 2):
            for operand in range(prefix.tag // KINDS):
                access = prefix + 1 + operand
                start = access.value
                if moved > 0:
                    line = (start & -line_size) + step * line_size
                else:
                    start += self.accessor.size_of(access) - length
                    line = (start + length - 1 & -line_size) - step * line_size
                low, high = max(line, start), min(line + line_size, start + length)
                if low < high:
                    self.access(access.tag, low, high - low)
        return 0
